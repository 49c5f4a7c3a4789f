#include "formats/coreml/pipeline.h"

#include <algorithm>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "support/diagnostics.h"

namespace milane::formats {
namespace {

proto::Pipeline* pipelineIn(proto::Model& model) {
  if (model.has_classifier_pipeline())
    return model.mutable_classifier_pipeline()->mutable_pipeline();
  if (model.has_regressor_pipeline()) return model.mutable_regressor_pipeline()->mutable_pipeline();
  return model.has_pipeline() ? model.mutable_pipeline() : nullptr;
}

void addStages(proto::Pipeline& pipeline, const std::string& prefix, std::vector<Stage>& stages) {
  for (int i = 0; i < pipeline.stages_size(); ++i) {
    const std::string name = prefix + std::to_string(i);
    if (proto::Pipeline* nested = pipelineIn(*pipeline.mutable_stages(i))) {
      addStages(*nested, name + "_", stages);
    } else {
      stages.push_back({name, pipeline.mutable_stages(i)});
    }
  }
}

/// Changes the description of `model`, whose bytes stay the same if `edit` does nothing.
void editDescription(proto::Model& model, llvm::function_ref<void(proto::Description&)> edit) {
  proto::Description description;
  if (!description.ParseFromString(model.description())) return;
  const std::string before = description.SerializeAsString();
  edit(description);
  if (std::string after = description.SerializeAsString(); after != before) {
    model.set_description(std::move(after));
  }
}

/// A port of a pipeline follows that of its stage, if that has changed.
void followStage(Repeated<proto::Feature>& ports, const Repeated<proto::Feature>& before,
                 const Repeated<proto::Feature>& after) {
  const auto named = [](auto& features, const std::string& name) {
    const auto found = std::find_if(features.begin(), features.end(),
                                    [&](const auto& feature) { return feature.name() == name; });
    return found == features.end() ? nullptr : &*found;
  };
  for (const proto::Feature& now : after) {
    const proto::Feature* old = named(before, now.name());
    proto::Feature* port = named(ports, now.name());
    if (port && old && old->SerializeAsString() != now.SerializeAsString()) {
      *port->mutable_type() = now.type();
    }
  }
}

void coverStages(proto::Model& model) {
  proto::Pipeline* pipeline = pipelineIn(model);
  if (!pipeline) return;
  for (proto::Model& stage : *pipeline->mutable_stages()) {
    coverStages(stage);
    model.set_specification(std::max(model.specification(), stage.specification()));
  }
}

}  // namespace

std::vector<Stage> stagesOf(proto::Model& pipeline) {
  std::vector<Stage> stages;
  addStages(*pipelineIn(pipeline), "model", stages);
  return stages;
}

ModelFile flattenPipeline(proto::Model pipeline, const Location& file) {
  ModelFile flat;
  for (const auto& [name, stage] : stagesOf(pipeline)) {
    if (!stage->has_program()) continue;
    proto::Description description;
    if (!description.ParseFromString(stage->description()) ||
        stage->program().functions_size() != 1) {
      fail(file, Code::badPackage, "the stage {} must have a description and one function", name);
    }
    proto::NamedFunction function = std::move(*stage->mutable_program()->mutable_functions(0));
    stage->mutable_program()->clear_functions();
    if (!flat.model.has_program()) *flat.model.mutable_program() = stage->program();
    flat.model.set_specification(std::max(flat.model.specification(), stage->specification()));
    proto::Signature& signature = *flat.description.add_functions() =
        signatureOf(description, function.name());
    signature.set_name(name);
    function.set_name(name);
    *flat.model.mutable_program()->add_functions() = std::move(function);
  }
  flat.pipeline = std::move(pipeline);
  return flat;
}

void refillPipeline(proto::Model& pipeline, const proto::Model& flat) {
  proto::Description all;
  if (!all.ParseFromString(flat.description()))
    fail({}, Code::internal, "the description of the pipeline's stages cannot be read back");
  const auto& functions = flat.program().functions();
  for (const Stage& stage : stagesOf(pipeline)) {
    const auto function = std::find_if(functions.begin(), functions.end(), [&](const auto& named) {
      return named.name() == stage.name;
    });
    if (function == functions.end()) continue;
    (*stage.model->mutable_program()->add_functions() = *function).set_name("main");
    const proto::Signature signature = signatureOf(all, stage.name);
    editDescription(*stage.model, [&](proto::Description& own) {
      editDescription(pipeline, [&](proto::Description& whole) {
        followStage(*whole.mutable_inputs(), own.inputs(), signature.inputs());
        followStage(*whole.mutable_outputs(), own.outputs(), signature.outputs());
      });
      setOnlySignature(own, signature);
    });
  }
  coverStages(pipeline);
}

}  // namespace milane::formats
