#include "tools/reduce/edits.h"

#include <llvm/ADT/DenseSet.h>

#include "ir/names.h"
#include "ir/op_builder.h"
#include "ir/tensor/elements.h"
#include "ir/walk.h"
#include "passes/ane/support.h"
#include "passes/rewrite/match.h"
#include "passes/rewrite/rewriter.h"

namespace milane::tools {
namespace {

using namespace ir;

template <class Subject>
using Subjects = std::vector<std::pair<Function*, Subject*>>;

template <class Subject>
Subjects<Subject> at(const Subjects<Subject>& all, Places places) {
  return {all.begin() + places.first, all.begin() + places.end};
}

Subjects<Operation> opsWhere(const Module& module, llvm::function_ref<bool(Operation&)> suits) {
  Subjects<Operation> ops;
  for (const auto& function : module.functions) {
    function->body.walk([&](Operation& op) {
      if (suits(op)) ops.emplace_back(function.get(), &op);
    });
  }
  return ops;
}

Subjects<Operation> allOps(const Module& module) {
  return opsWhere(module, [](Operation& op) { return !op.is(Op::const_); });
}

/// Without it, its loop might never end.
bool countsTurns(const Operation& op) {
  const Operation* owner = op.parent()->parent();
  return owner && owner->is(Op::while_loop) && op.resultCount() == 1 &&
         !isFloat(op.result()->dtype()) && elementCount(op.result()->shape()) == 1;
}

/// Floats that are no setting, and not yet zeros.
Subjects<Operation> weightsOf(const Module& module) {
  return opsWhere(module, [](Operation& op) {
    const Tensor* tensor = op.is(Op::const_) ? op.result()->constant() : nullptr;
    return tensor && isFloat(tensor->dtype()) && tensor->size() > longestInline &&
           passes::uniformValue(*op.result()) != 0;
  });
}

Subjects<Operand> allOutputs(const Module& module) {
  Subjects<Operand> outputs;
  for (const auto& function : module.functions) {
    for (Operand& output : function->body.outputs()) outputs.emplace_back(function.get(), &output);
  }
  return outputs;
}

Subjects<Value> idleInputsOf(const Module& module) {
  Subjects<Value> inputs;
  for (const auto& function : module.functions) {
    for (Value& input : function->body.params()) {
      if (input.isUnused()) inputs.emplace_back(function.get(), &input);
    }
  }
  return inputs;
}

/// Names for new ports.
class PortNames {
 public:
  explicit PortNames(const Module& module) {
    for (const auto& function : module.functions) {
      for (const Value& input : function->body.params()) names_.claim(input.name);
      for (const Operand& output : function->body.outputs()) names_.claim(output.param);
    }
  }
  std::string operator()(const Value& value) { return names_.fresh(value.name); }

 private:
  NamePool names_;
};

void sweep(Module& module) {
  for (const auto& function : module.functions) passes::removeDeadCode(*function);
}

void dropFunctions(Module& module, Places places) {
  auto& functions = module.functions;
  functions.erase(functions.begin() + places.first, functions.begin() + places.end);
}

void dropOutputs(Module& module, Places places) {
  std::vector<std::pair<Function*, std::string>> names;
  for (const auto& [function, output] : at(allOutputs(module), places)) {
    names.emplace_back(function, output->param);
  }
  for (const auto& [function, name] : names) function->body.terminator().removeOperand(name);
  sweep(module);
}

void dropIdleInputs(Module& module, Places places) {
  for (const auto& [function, input] : at(idleInputsOf(module), places)) {
    function->body.removeParam(*input);
  }
}

/// What stands in for the results of an op that is taken out.
enum class StandIn {
  input,    ///< A new input. What only the op used becomes an output.
  operand,  ///< One of its operands, of the same type. The ports stay as they are.
  zeros,    ///< The ports stay as they are.
};

Value* standInFor(Value& result, StandIn kind, Function& function, PortNames& names) {
  Operation& op = *result.producer();
  if (kind == StandIn::operand) {
    const Values used = valuesUsedBy(op);
    const auto* same = llvm::find_if(used, [&](Value* each) { return each->type == result.type; });
    return same == used.end() ? nullptr : *same;
  }
  if (!result.type.isTensor()) return nullptr;
  if (kind == StandIn::input) return function.body.addParam(names(result), result.type);
  constexpr int64_t mostZeros = 1 << 24;
  if (!isStatic(result.shape()) || elementCount(result.shape()) > mostZeros) return nullptr;
  return OpBuilder(function.opset, op).constant(Tensor::zeros(result.dtype(), result.shape()));
}

template <StandIn kind>
void dropOps(Module& module, Places places) {
  PortNames names(module);
  const Subjects<Operation> chosen = at(allOps(module), places);
  llvm::DenseSet<const Operation*> doomed;
  for (const auto& [function, op] : chosen) doomed.insert(op);
  for (const auto& [function, op] : llvm::reverse(chosen)) {
    if (countsTurns(*op)) continue;
    bool isFree = true;
    for (Value& result : op->results()) {
      if (kind == StandIn::input) {
        std::vector<std::string> outputs;
        for (const Operand& use : result.uses()) {
          if (&use.user() == &function->body.terminator()) outputs.push_back(use.param);
        }
        for (const std::string& name : outputs) function->body.terminator().removeOperand(name);
      }
      if (result.isUnused()) continue;
      Value* standIn = standInFor(result, kind, *function, names);
      if (standIn) result.replaceAllUsesWith(standIn);
      isFree &= standIn != nullptr;
    }
    if (!isFree) continue;
    const Values used = valuesUsedBy(*op);
    op->parent()->remove(*op);
    for (Value* value : used) {
      const Operation* source = value->producer();
      if (kind == StandIn::input && value->isUnused() && value->type.isTensor() && source &&
          source->parent() == &function->body && !passes::isStoredConstant(source) &&
          !doomed.contains(source)) {
        function->body.addOutput(names(*value), value);
      }
    }
  }
  sweep(module);
  if (kind != StandIn::input) return;
  dropIdleInputs(module, {0, std::ssize(idleInputsOf(module))});
}

void zeroWeights(Module& module, Places places) {
  for (const auto& [function, op] : at(weightsOf(module), places)) {
    const Value& weight = *op->result();
    op->attributes = {{"val", Literal::of(Tensor::zeros(weight.dtype(), weight.shape()))}};
  }
}

template <auto subjectsOf>
int64_t subjectCount(const Module& module) {
  return std::ssize(subjectsOf(module));
}

}  // namespace

ProgramSize sizeOf(const Module& module) {
  ProgramSize size{std::ssize(module.functions), std::ssize(allOps(module)),
                   std::ssize(allOutputs(module))};
  for (const auto& function : module.functions)
    size.ports += static_cast<int64_t>(function->body.paramCount());
  for (const auto& [function, op] : weightsOf(module)) {
    size.elements += elementCount(op->result()->shape());
  }
  return size;
}

std::span<const Edit> allEdits() {
  static constexpr Edit edits[] = {
      {[](const Module& module) -> int64_t { return std::ssize(module.functions); }, dropFunctions},
      {subjectCount<allOutputs>, dropOutputs},
      {subjectCount<allOps>, dropOps<StandIn::input>},
      {subjectCount<allOps>, dropOps<StandIn::operand>},
      {subjectCount<allOps>, dropOps<StandIn::zeros>},
      {subjectCount<idleInputsOf>, dropIdleInputs},
      {subjectCount<weightsOf>, zeroWeights}};
  return edits;
}

}  // namespace milane::tools
