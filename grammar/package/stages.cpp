#include "grammar/package/stages.h"

#include <map>
#include <set>

#include "formats/coreml/pipeline.h"
#include "ir/clone.h"
#include "ir/names.h"
#include "ir/op_builder.h"
#include "ir/verify/verifier.h"
#include "support/diagnostics.h"

namespace milane::grammar {
namespace {

using namespace ir;

/// Stages are wired by name, and Core ML converts between their types.
class Joiner {
 public:
  explicit Joiner(Function& whole) : whole_(whole) {}

  void append(const Function& stage) {
    OpBuilder builder(whole_.opset, whole_.body.terminator());
    ValueMap copies;
    for (const Value& input : stage.body.params()) {
      builder.location = input.location;
      copies[&input] = take(input, builder);
    }
    for (const Operation& op : stage.body) {
      Operation& copy = whole_.body.append(clone(op, copies));
      if (stage.opset != whole_.opset && !copy.opset && !copy.is(Op::const_))
        copy.opset = stage.opset;
    }
    for (const Operand& output : stage.body.outputs()) {
      given_[output.param] = copies.lookup(output.value());
      untaken_.insert(output.param);
    }
  }

  /// The outputs are those of `wanted` that a stage gave, and all that no later stage took.
  void finish(const proto::Description& wanted) {
    for (const proto::Feature& feature : wanted.outputs()) {
      if (given_.contains(feature.name())) untaken_.insert(feature.name());
    }
    for (const std::string& name : untaken_) whole_.body.addOutput(name, given_.at(name));
    settleNames(whole_);
  }

 private:
  Value* take(const Value& input, OpBuilder& builder) {
    Value*& value = given_[input.name];
    if (!value) value = whole_.body.addParam(input.name, input.type, input.location);
    untaken_.erase(input.name);
    if (!compatible(value->shape(), input.shape()) || value->type.kind() != input.type.kind()) {
      fail(input.location, Code::shapeMismatch,
           "this stage takes '{}' as {}, but the pipeline gives it {}", input.name, input.type,
           value->type);
    }
    return builder.cast(value, input.dtype());
  }

  Function& whole_;
  std::map<std::string, Value*> given_;
  std::set<std::string> untaken_;
};

}  // namespace

void joinStages(Module& module, proto::Model& pipeline, Diagnostics& diagnostics) {
  int stretches = 0;
  bool isInside = false;
  for (const auto& [name, stage] : formats::stagesOf(pipeline)) {
    stretches += stage->has_program() && !isInside;
    isInside = stage->has_program();
    if (isInside) continue;
    diagnostics.add(makeDiagnostic(
        Severity::note, Location::inFile(module.origin.path), Code::otherStage,
        fmt::format("the stage {} is no ML Program, so milane neither checks nor runs it; a "
                    "package that it writes keeps it",
                    name)));
  }
  if (stretches != 1 || module.functions.size() < 2 || !module.isVerified) return;

  const auto joined = std::make_shared<Module>();
  joined->version = module.version;
  joined->location = module.location;
  joined->origin.files = module.origin.files;
  const Function& first = *module.functions.front();
  Function& whole = joined->addFunction("main", first.opset, first.location);
  whole.attributes = first.attributes;
  for (const auto& stage : module.functions) whole.opset = std::max(whole.opset, stage->opset);
  Joiner joiner(whole);
  for (const auto& stage : module.functions) joiner.append(*stage);
  proto::Description description;
  if (!description.ParseFromString(pipeline.description()))
    fail(module.location, Code::badPackage, "the description of the pipeline is damaged");
  joiner.finish(description);
  verify(*joined);
  module.joined = joined;
}

}  // namespace milane::grammar
