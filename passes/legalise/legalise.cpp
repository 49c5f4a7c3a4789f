#include "passes/legalise/legalise.h"

#include <vector>

#include <llvm/ADT/STLExtras.h>

#include "ir/clone.h"
#include "passes/ane/support.h"
#include "passes/simplify/simplify.h"
#include "target/limits.h"

namespace milane::passes {
namespace {

Patterns opPatterns(Chip chip) {
  return joined({attentionPatterns(), functionPatterns(chip), gatherPatterns(), imagePatterns(chip),
                 logicPatterns(), longNormPatterns(chip), maskPatterns(), overflowPatterns(),
                 paddingPatterns(chip), recurrentPatterns(), scanPatterns(), scatterPatterns()});
}

/// Flattening makes indices constant, which lets lists go, which may settle more indices.
void rewriteControlFlow(Function& function, PassContext& context) {
  flattenControlFlow(function, context);
  do {
    simplify(function, context);
  } while (applyPatterns(function, listPatterns(), context));
  applyPatterns(function, opPatterns(context.target), context);
}

bool makesList(const Operation& op) {
  return llvm::any_of(op.results(), [](const Value& v) { return v.type.kind() == TypeKind::list; });
}

int64_t countCpuOps(const Function& function, Chip chip) {
  return llvm::count_if(function.body, [&](const Operation& op) {
    return !isStoredConstant(&op) && !suitsAneInHalf(op, chip);
  });
}

/// Tries it on a copy. A loop with a CPU op in it is better left whole than cut once in each trip,
/// and so is one that keeps a list.
bool gainsFromFlattening(const Function& function, const PassContext& context) {
  const auto isControlFlow = [](const Operation& op) {
    return op.blockCount() > 0 || makesList(op);
  };
  if (llvm::none_of(function.body, isControlFlow)) return false;

  Module scratch;
  Function& copy = scratch.addFunction(function.name, function.opset, function.location);
  ValueMap copies;
  for (const Value& input : function.body.params()) {
    copies[&input] = copy.body.addParam(input.name, input.type, input.location);
  }
  for (const Operation& op : function.body) copy.body.append(clone(op, copies));
  for (const Operand& output : function.body.outputs()) {
    copy.body.addOutput(output.param, copies.lookup(output.value()));
  }
  try {
    PassContext trial = context;
    trial.onPattern = {};
    rewriteControlFlow(copy, trial);
  } catch (const Error&) {
    return false;  // Some trip is ill-typed, which the run will report.
  }
  return llvm::none_of(copy.body, makesList) &&
         countCpuOps(copy, context.target) < countCpuOps(function, context.target);
}

}  // namespace

bool hasAneType(const Value& value) {
  return value.type.isTensor() && (floats | boolean).contains(value.dtype()) &&
         value.rank() <= target::Limits::rank && elementCount(value.shape()) > 0;
}

bool hasAneOperands(const Operation& op) {
  if (op.parent()->parent() || op.opset || op.pin) return false;
  const auto isUsable = [&](const Operand& operand) {
    const Value& value = *operand.value();
    if (op.def()->param(operand.param)->role == Role::data && !isInteger(value.dtype())) {
      return hasAneType(value);
    }
    const bool isWeight = isFloat(value.dtype()) && value.rank() > 0;
    return isWeight ? hasAneType(value) : value.constant() != nullptr;
  };
  return llvm::all_of(op.results(), hasAneType) && llvm::all_of(op.operands(), isUsable);
}

Patterns legalisePatterns() {
  return joined({opPatterns(Chip::h13), opPatterns(Chip::h18), listPatterns()});
}

bool legalise(Function& function, PassContext& context) {
  const bool hasRewritten = applyPatterns(function, opPatterns(context.target), context);
  if (!gainsFromFlattening(function, context)) return hasRewritten;
  rewriteControlFlow(function, context);
  return true;
}

}  // namespace milane::passes
