#include "formats/coreml/model_file.h"

#include <algorithm>

#include "formats/coreml/pipeline.h"
#include "support/diagnostics.h"
#include "support/files/mapped_file.h"
#include "support/limits.h"

namespace milane::formats {

ModelFile ModelFile::read(const std::filesystem::path& file) {
  const Location at = Location::inFile(file.string());
  const auto refuse = [&](std::string_view found, std::string_view fix, Code code = Code::notMil) {
    Diagnostic error = makeError(at, code, "expected an ML Program, found {}", found);
    error.fix = fix;
    fail(std::move(error));
  };
  const MappedFile contents = MappedFile::open(file);
  if (contents.isGitLfsPointer()) refuse("a Git LFS pointer", "fetch the file with `git lfs pull`");
  if (contents.bytes.empty()) refuse("an empty file", "", Code::badPackage);
  if (std::ssize(contents.bytes) > limits::textBytes) {
    fail(at, Code::limitExceeded, "the file has {} bytes, above the limit of {}",
         contents.bytes.size(), limits::textBytes);
  }
  ModelFile result;
  if (!result.model.ParseFromArray(contents.bytes.data(),
                                   static_cast<int>(contents.bytes.size())) ||
      !result.description.ParseFromString(result.model.description())) {
    refuse("data that is no Core ML model, is cut short, or nests more than 100 messages deep",
           "if the file was cut short, copy it again", Code::badPackage);
  }
  switch (result.model.kind_case()) {
    case proto::Model::kProgram: break;
    case proto::Model::kNetwork:
    case proto::Model::kClassifierNetwork:
    case proto::Model::kRegressorNetwork:
      refuse("a model in Core ML's older neural network format",
             "convert the model again with convert_to=\"mlprogram\"");
      break;
    case proto::Model::kPipeline:
    case proto::Model::kClassifierPipeline:
    case proto::Model::kRegressorPipeline:
      result = flattenPipeline(std::move(result.model), at);
      if (!result.model.has_program()) {
        refuse("a pipeline in which no stage is one",
               "convert the model again with convert_to=\"mlprogram\"");
      }
      break;
    default:
      refuse("another kind of Core ML model, such as a tree ensemble or a linear model",
             "only a neural network converted with convert_to=\"mlprogram\" holds MIL");
  }
  return result;
}

proto::Signature signatureOf(const proto::Description& description, std::string_view name) {
  for (const proto::Signature& signature : description.functions()) {
    if (signature.name() == name) return signature;
  }
  proto::Signature signature;
  signature.set_name(std::string(name));
  if (!description.functions().empty() || name != "main") return signature;
  *signature.mutable_inputs() = description.inputs();
  *signature.mutable_outputs() = description.outputs();
  *signature.mutable_states() = description.states();
  signature.set_predicted_label(description.predicted_label());
  signature.set_predicted_probabilities(description.predicted_probabilities());
  return signature;
}

void setOnlySignature(proto::Description& description, const proto::Signature& signature) {
  *description.mutable_inputs() = signature.inputs();
  *description.mutable_outputs() = signature.outputs();
  *description.mutable_states() = signature.states();
  description.set_predicted_label(signature.predicted_label());
  description.set_predicted_probabilities(signature.predicted_probabilities());
}

const proto::Block* bodyOf(const proto::Function& function) {
  for (const proto::Body& body : function.bodies()) {
    if (body.opset() == function.opset()) return &body.block();
  }
  return nullptr;
}

Classification Classification::in(const proto::Block& body) {
  for (const proto::Operation& op : body.ops()) {
    if (op.type() != "classify") continue;
    for (const proto::Argument& argument : op.arguments()) {
      if (argument.param() != "probabilities" || argument.passed().items_size() != 1) continue;
      return {&op, argument.passed().items(0).name()};
    }
  }
  return {};
}

bool Classification::gives(std::string_view name) const {
  return op && std::any_of(op->results().begin(), op->results().end(),
                           [&](const proto::Declaration& result) { return result.name() == name; });
}

}  // namespace milane::formats
