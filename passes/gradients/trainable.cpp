#include "passes/gradients/trainable.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/clone.h"
#include "ir/names.h"
#include "ir/op_builder.h"
#include "ir/tensor/elements.h"
#include "ir/walk.h"
#include "passes/gradients/differentiate.h"
#include "passes/pass_manager.h"
#include "support/diagnostics.h"

namespace milane::passes {
namespace {

/// A copy of the part of a function that some of its values need.
class NeededPart {
 public:
  ValueMap copies;

  /// Copies the inputs.
  NeededPart(const Function& source, llvm::ArrayRef<const Value*> roots)
      : source_(source), needed_(roots.begin(), roots.end()) {
    Block& body = module_->addFunction(source.name, source.opset, source.location).body;
    module_->location = source.location;
    for (const Operation& op : llvm::reverse(source.body)) {
      if (!isNeeded(op)) continue;
      for (const Value* used : valuesUsedBy(op)) needed_.insert(used);
    }
    for (const Value& input : source.body.params()) {
      if (needs(&input)) copies[&input] = body.addParam(input.name, input.type, input.location);
    }
  }

  Function& copy() const { return *module_->functions.front(); }
  bool needs(const Value* value) const { return needed_.contains(value); }

  /// Leaves out those whose result is in `copies` already.
  void copyOps() {
    for (const Operation& op : source_.body) {
      if (isNeeded(op) && (op.resultCount() == 0 || copies.count(op.result()) == 0)) {
        copy().body.append(clone(op, copies));
      }
    }
  }

  Program finished() {
    finish(*module_);
    return Program(std::move(module_));
  }

 private:
  bool isNeeded(const Operation& op) const {
    const auto isState = [](const Value* value) { return value->type.kind() == TypeKind::state; };
    return llvm::any_of(op.results(), [&](const Value& result) { return needs(&result); }) ||
           (!op.is(Op::read_state) && llvm::any_of(valuesUsedBy(op), isState));
  }

  std::unique_ptr<Module> module_ = std::make_unique<Module>();
  const Function& source_;
  llvm::DenseSet<const Value*> needed_;
};

Tensor weightFor(const std::string& name, const Value& parameter, const Tensors& weights,
                 const Location& caller) {
  const auto found = weights.find(name);
  if (found == weights.end()) {
    std::vector<std::string_view> names;
    names.reserve(weights.size());
    for (const auto& entry : weights) names.push_back(entry.first);
    Diagnostic error =
        makeError(caller, Code::unknownWeight, "there is no weight for the parameter '{}'", name);
    error.fix = didYouMean(name, names);
    fail(std::move(error));
  }
  const Tensor& weight = found->second;
  if (!isFloat(weight.dtype()) || weight.shape() != parameter.shape()) {
    fail(caller, Code::badTensor, "the parameter '{}' is {}, but its weight is {}", name,
         parameter.type, Type::of(weight));
  }
  if (const auto misfit = firstMisfit(weight, parameter.dtype())) {
    fail(caller, Code::badTensor, "the parameter '{}' is {}, which cannot hold {}", name,
         parameter.dtype(), *misfit);
  }
  return weight.to(parameter.dtype());
}

}  // namespace

TrainingProgram makeTrainingProgram(const Function& model, const Value& loss,
                                    const Parameters& parameters, const Location& caller) {
  requireScalarLoss(loss, caller);
  NeededPart part(model, {&loss});
  Block& body = part.copy().body;
  NamePool names;
  for (const Value& input : model.body.params()) names.claim(input.name);
  std::vector<TrainingProgram::Ports> trained;
  Values inputs;
  for (const auto& [name, value] : parameters) {
    if (!part.needs(value)) continue;
    trained.push_back({name, names.fresh(name), names.fresh(name + "_gradient")});
    inputs.push_back(body.addParam(trained.back().input, value->type, value->location));
    part.copies[value] = inputs.back();
  }
  if (trained.empty()) {
    Diagnostic error = makeError(caller, Code::graphMisuse,
                                 "the loss uses no parameter, so nothing can be trained");
    error.fix = "declare the weights with Graph::parameter";
    fail(std::move(error));
  }
  part.copyOps();

  // As an output, the loss is followed if its op is expanded.
  const Operand& lossPort = body.addOutput(names.fresh("loss"), part.copies[&loss]);
  expandWeightedOps(part.copy(), inputs);
  OpBuilder builder(model.opset, body.terminator());
  builder.location = caller;
  Value* scale = body.addParam(names.fresh("loss_scale"), {loss.dtype(), {1}}, caller);
  const Values gradients = differentiate(part.copy(), *lossPort.value(), inputs,
                                         builder.reshape(scale, loss.shape()), caller);
  for (std::size_t i = 0; i < trained.size(); ++i)
    body.addOutput(trained[i].gradient, gradients[i]);
  return {part.finished(), scale->name, lossPort.param, std::move(trained)};
}

Program makeBakedProgram(const Function& model, const Parameters& parameters,
                         const Tensors& weights, const Location& caller) {
  std::vector<const Value*> outputs;
  for (const Operand& output : model.body.outputs()) outputs.push_back(output.value());
  if (outputs.empty()) {
    fail(caller, Code::graphMisuse, "the graph has no output; name one with Graph::output");
  }
  NeededPart part(model, outputs);
  OpBuilder builder(model.opset, part.copy().body.terminator());
  for (const auto& [name, value] : parameters) {
    if (!part.needs(value)) continue;
    builder.location = value->location;
    part.copies[value] = builder.constant(weightFor(name, *value, weights, caller), name);
  }
  part.copyOps();
  for (const Operand& output : model.body.outputs()) {
    part.copy().body.addOutput(output.param, part.copies[output.value()]).location =
        output.location;
  }
  return part.finished();
}

}  // namespace milane::passes
