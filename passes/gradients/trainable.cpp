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
#include "passes/precision/precision.h"
#include "passes/rewrite/selection.h"
#include "support/diagnostics.h"
#include "target/limits.h"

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

/// Each parameter alone, unless they would leave too few ports. Then those of one type are stacked,
/// from the smallest up, since the program has to copy each out of its stack.
std::vector<std::vector<std::string>> stacksOf(const Parameters& parameters) {
  constexpr std::size_t mostStacks = target::mostPorts - 55;
  std::map<std::tuple<int64_t, DType, Shape>, std::vector<std::string>> alike;
  for (const auto& [name, value] : parameters)
    alike[{elementCount(value->shape()), value->dtype(), value->shape()}].push_back(name);
  std::vector<std::vector<std::string>> stacks;
  std::size_t count = parameters.size();
  for (const auto& [type, names] : alike) {
    if (count > mostStacks && rankOf(std::get<Shape>(type)) < target::Limits::rank) {
      stacks.push_back(names);
      count -= names.size() - 1;
    } else {
      for (const std::string& name : names) stacks.push_back({name});
    }
  }
  return stacks;
}

/// The ANE takes an infinity for a large number, which the next op can cancel or shrink. So each
/// product and each long sum is watched where it is made. Null if there are none.
Value* peakAfter(Value& scale, Block& body, OpBuilder& builder) {
  llvm::DenseSet<const Value*> scaled{&scale};
  Values watched;
  for (Operation& op : body) {
    if (llvm::none_of(op.operands(),
                      [&](const Operand& operand) { return scaled.contains(operand.value()); }))
      continue;
    for (Value& result : op.results()) {
      scaled.insert(&result);
      const bool canGrow = op.isAmong({Op::mul, Op::real_div, Op::reduce_sum, Op::cumsum}) ||
                           op.def()->sums != Sums::none;
      if (canGrow && isFloat(result.dtype()) && elementCount(result.shape()) > 0)
        watched.push_back(&result);
    }
  }
  Values peaks;
  for (Value* value : watched) {
    builder.location = value->location;
    Value* size = builder.create(Op::abs, {{"x", value}});
    if (value->rank() > 0)
      size = builder.create(Op::reduce_max,
                            {{"x", size}, {"axes", iota(value->rank())}, {"keep_dims", true}});
    peaks.push_back(builder.cast(builder.reshape(size, {1}), scale.dtype()));
  }
  if (peaks.empty()) return nullptr;
  return builder.create(Op::reduce_max,
                        {{"x", join(peaks, 0, builder)}, {"axes", Shape{0}}, {"keep_dims", true}});
}

}  // namespace

TrainingProgram makeTrainingProgram(const Function& model, const Value& loss,
                                    const Parameters& parameters, const Location& caller) {
  requireScalarLoss(loss, caller);
  NeededPart part(model, {&loss});
  Block& body = part.copy().body;
  NamePool names;
  for (const Value& input : model.body.params()) names.claim(input.name);
  Parameters needed = parameters;
  std::erase_if(needed, [&](const auto& parameter) { return !part.needs(parameter.second); });
  OpBuilder builder(model.opset, body.terminator());
  std::vector<TrainingProgram::Ports> trained;
  Values inputs;
  for (const std::vector<std::string>& stack : stacksOf(needed)) {
    trained.push_back(
        {stack, names.fresh(stack.front()), names.fresh(stack.front() + "_gradient")});
    const Value& first = *needed.at(stack.front());
    Shape shape = first.shape();
    if (stack.size() > 1) shape.insert(shape.begin(), std::ssize(stack));
    Value* input = body.addParam(trained.back().input, {first.dtype(), shape}, first.location);
    builder.location = first.location;
    for (int64_t i = 0; i < std::ssize(stack); ++i) {
      inputs.push_back(stack.size() == 1
                           ? input
                           : builder.reshape(takeRun(input, 0, {i, 1}, builder), first.shape()));
      part.copies[needed.at(stack[i])] = inputs.back();
    }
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
  body.walk([](Operation& op) {
    if (op.def() && op.def()->effect == Effect::random)
      pin(op, "a checkpoint must be able to repeat its draws");
  });
  builder.location = caller;
  Value* scale = body.addParam(names.fresh("loss_scale"), {loss.dtype(), {1}}, caller);
  const Values gradients = differentiate(part.copy(), *lossPort.value(), inputs,
                                         builder.reshape(scale, loss.shape()), caller);
  auto gradient = gradients.begin();
  for (const TrainingProgram::Ports& ports : trained) {
    Values stack;
    for (std::size_t i = 0; i < ports.parameters.size(); ++i, ++gradient) {
      Shape shape = (*gradient)->shape();
      if (ports.parameters.size() > 1) shape.insert(shape.begin(), 1);
      stack.push_back(builder.reshape(*gradient, shape));
    }
    body.addOutput(ports.gradient, join(stack, 0, builder));
  }
  Value* peak = peakAfter(*scale, body, builder);
  const std::string peakName = peak ? body.addOutput(names.fresh("peak"), peak).param : "";
  return {part.finished(), scale->name, lossPort.param, peakName, std::move(trained)};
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
