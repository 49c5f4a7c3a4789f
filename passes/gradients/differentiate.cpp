#include "passes/gradients/differentiate.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/tensor/elements.h"
#include "ir/walk.h"
#include "passes/gradients/axes.h"
#include "passes/gradients/rule.h"

namespace milane::passes {
namespace gradients {
namespace {

[[noreturn]] void refuseOp(const Operation& op, const std::string& reason, std::string fix = {}) {
  Diagnostic error = makeError(op.location, Code::notDifferentiable, "{}: {}", op.name(), reason);
  error.fix = std::move(fix);
  fail(std::move(error));
}

/// The values that change smoothly with the parameters.
class Varying {
 public:
  explicit Varying(llvm::ArrayRef<Value*> parameters)
      : values_(parameters.begin(), parameters.end()) {}

  bool has(const Value* value) const {
    return values_.contains(value) && elementCount(value->shape()) != 0;
  }
  bool feeds(const Operation& op) const {
    return llvm::any_of(valuesUsedBy(op), [&](const Value* value) { return has(value); });
  }

  /// Give it ops in program order. Indices and truth values end a path. Quantised numbers and
  /// states do not, so that a path through them is an error and not a gradient of zero.
  void follow(const Operation& op) {
    if (!feeds(op)) return;
    for (const Value& result : op.results()) {
      if (isFloat(result.dtype()) || op.is(Op::quantize)) values_.insert(&result);
    }
    for (const Value* used : valuesUsedBy(op)) {
      if (used->type.kind() == TypeKind::state) values_.insert(used);
    }
  }

 private:
  llvm::DenseSet<const Value*> values_;
};

/// The op's rule. Throws Error unless it covers every operand that varies.
const Rule& checkedRule(const Operation& op, const Varying& varying) {
  const Rule* rule = ruleFor(op);
  if (!rule) {
    refuseOp(op, "the loss depends on a parameter through this op, which has no gradient",
             "write it with ops that have one; docs/training.md lists them");
  }
  const auto requireSizes = [&](const Value& value) {
    if (isStatic(value.shape())) return;
    refuseOp(op, fmt::format("a gradient needs known sizes, but a tensor here has shape {}",
                             shapeText(value.shape())));
  };
  for (const Operand& operand : op.operands()) {
    requireSizes(*operand.value());
    if (varying.has(operand.value()) && !llvm::is_contained(rule->params, operand.param)) {
      refuseOp(op, fmt::format("'{}' depends on a parameter, but there is a gradient only for {}",
                               operand.param, listOf(rule->params, "and")));
    }
  }
  for (const Value& result : op.results()) requireSizes(result);
  return *rule;
}

/// Remembers its ops, in order.
class RecordingBuilder : public OpBuilder {
 public:
  using OpBuilder::OpBuilder;
  std::vector<Operation*> made;

 private:
  void inserted(Operation& op) override { made.push_back(&op); }
};

class ReverseSweep {
 public:
  ReverseSweep(Function& function, llvm::ArrayRef<Value*> parameters)
      : body_(function.body), builder_(function.opset, body_.terminator()), varying_(parameters) {}
  ReverseSweep(const ReverseSweep&) = delete;

  /// Removes each new op that no answer needs: all of them, after an error.
  ~ReverseSweep() {
    const auto isNeeded = [&](const Value& value) {
      return !value.isUnused() || llvm::is_contained(answers_, &value);
    };
    for (Operation* op : llvm::reverse(builder_.made)) {
      if (llvm::none_of(op->results(), isNeeded)) body_.remove(*op);
    }
  }

  Values run(Value& loss, llvm::ArrayRef<Value*> parameters, Value* seed, const Location& caller) {
    std::vector<Operation*> forward;
    for (Operation& op : body_) forward.push_back(&op);
    builder_.location = caller;
    if (!seed) seed = builder_.constant(scalarTensor(loss.dtype(), 1).reshaped(loss.shape()));
    sweep(forward, loss, seed);

    builder_.location = caller;
    Values answers;
    for (Value* parameter : parameters) {
      Value* gradient = gradients_.lookup(parameter);
      answers.push_back(gradient ? gradient : zeros(builder_, parameter->type));
    }
    return answers_ = answers;
  }

 private:
  /// Takes `gradient` from `end` back through `ops`.
  void sweep(const std::vector<Operation*>& ops, Value& end, Value* gradient) {
    for (const Operation* op : ops) varying_.follow(*op);
    if (varying_.has(&end)) add(end, gradient);
    for (const Operation* op : llvm::reverse(ops)) {
      Values ofResults;
      for (const Value& result : op->results()) ofResults.push_back(gradients_.lookup(&result));
      const auto isPresent = [](const Value* value) { return value != nullptr; };
      if (llvm::none_of(ofResults, isPresent) || !varying_.feeds(*op)) continue;
      try {
        passThrough(*op, ofResults);
      } catch (const NotKnown&) {
        refuseOp(*op, "a gradient needs its bounds and settings, but only the run knows them");
      }
    }
  }

  void passThrough(const Operation& op, const Values& ofResults) {
    const Rule& rule = checkedRule(op, varying_);
    const StaticCall call(op);
    builder_.location = op.location;
    const Site site{op, call, builder_};
    const auto before = std::ssize(builder_.made);
    if (Value* expanded = rule.expand ? rule.expand(site) : nullptr) {
      return sweep({builder_.made.begin() + before, builder_.made.end()}, *expanded, ofResults[0]);
    }
    if (Value* whole = ofRmsNorm(site, ofResults[0])) return add(*op.operand("x"), whole);
    if (!rule.derive) return;
    for (const std::string_view param : rule.params) {
      const Values operands = op.operandList(param);
      for (int64_t i = 0; i < std::ssize(operands); ++i) {
        if (!varying_.has(operands[i])) continue;
        add(*operands[i], site.build(rule.derive({site, ofResults, param, i})));
      }
    }
  }

  void add(const Value& value, Value* term) {
    term = builder_.cast(fitted(builder_, term, value.shape()), value.dtype());
    Value* sum = accumulated(builder_, gradients_.lookup(&value), term);
    gradients_[&value] = sum;
  }

  Block& body_;
  RecordingBuilder builder_;
  Varying varying_;
  llvm::DenseMap<const Value*, Value*> gradients_;
  Values answers_;
};

bool isFloatTensor(const Value& value) {
  return value.type.isTensor() && floats.contains(value.dtype()) && isStatic(value.shape());
}

}  // namespace
}  // namespace gradients

std::multimap<std::string_view, std::vector<std::string_view>> differentiableOps() {
  std::multimap<std::string_view, std::vector<std::string_view>> ops;
  for (const gradients::Rule& rule : gradients::allRules())
    ops.emplace(toString(rule.op), rule.params);
  return ops;
}

void requireScalarLoss(const Value& loss, const Location& caller) {
  if (gradients::isFloatTensor(loss) && elementCount(loss.shape()) == 1) return;
  Diagnostic error = makeError(caller, Code::notDifferentiable,
                               "the loss must be one fp16 or fp32 number, but is {}", loss.type);
  if (gradients::isFloatTensor(loss)) error.fix = "take its reduce_mean";
  fail(std::move(error));
}

Values differentiate(Function& function, Value& loss, llvm::ArrayRef<Value*> parameters,
                     Value* seed, const Location& caller) {
  requireScalarLoss(loss, caller);
  for (const Value* parameter : parameters) {
    if (gradients::isFloatTensor(*parameter)) continue;
    fail(caller, Code::notDifferentiable,
         "a parameter must be an fp16 or fp32 tensor of known sizes, but one is {}",
         parameter->type);
  }
  return gradients::ReverseSweep(function, parameters).run(loss, parameters, seed, caller);
}

void expandWeightedOps(Function& function, llvm::ArrayRef<Value*> parameters) {
  gradients::Varying varying(parameters);
  std::vector<Operation*> weighted;
  for (Operation& op : function.body) {
    varying.follow(op);
    const auto isVaryingWeight = [&](const Operand& operand) {
      return varying.has(operand.value()) &&
             (operand.param == "weight" || operand.param == "bias" ||
              op.def()->param(operand.param)->isConstant);
    };
    if (!op.def() || llvm::none_of(op.operands(), isVaryingWeight)) continue;
    gradients::checkedRule(op, varying);
    weighted.push_back(&op);
  }
  for (Operation* op : weighted) {
    OpBuilder builder(function.opset, *op);
    builder.location = op->location;
    Value* expanded = gradients::ruleFor(*op)->expand({*op, StaticCall(*op), builder});
    if (expanded->name.empty()) expanded->name = op->result()->name;
    op->result()->replaceAllUsesWith(expanded);
    function.body.remove(*op);
  }
}

}  // namespace milane::passes
