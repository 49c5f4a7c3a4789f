// Functions that are too deep, too heavy or too slight as a whole.
#include <algorithm>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/walk.h"
#include "passes/rules/rule.h"

namespace milane::passes::rules {
namespace {

using namespace ir;

constexpr int64_t longestChain = 380;
constexpr int64_t mostWeightBytes = int64_t{1} << 31;

bool isComputed(const Operation& op, const Context& context) {
  return op.resultCount() == 0 || !context.isConstant(*op.result());
}

Answer isDeep(const Function& function, const Context& context) {
  llvm::DenseMap<const Operation*, int64_t> depths;
  int64_t deepest = 0;
  for (const Operation& op : function.body) {
    if (!isComputed(op, context)) continue;
    int64_t before = 0;
    for (const Value* value : valuesUsedBy(op)) {
      before = std::max(before, depths.lookup(value->producer()));
    }
    deepest = std::max(deepest, depths[&op] = before + 1);
  }
  if (deepest <= longestChain) return {};
  return Problem{fmt::format("function '{}' has a chain of {} ops", function.name, deepest),
                 longestChain};
}

Answer isHeavy(const Function& function, const Context&) {
  int64_t bytes = 0;
  for (const Operation& op : function.body) {
    if (!op.is(Op::const_) || !isStatic(op.result()->shape())) continue;
    const Value& constant = *op.result();
    bytes = addSizes(bytes,
                     multiplySizes(elementCount(constant.shape()), bitWidth(constant.dtype())) / 8);
  }
  if (bytes <= mostWeightBytes) return {};
  return Problem{fmt::format("function '{}' has {} bytes of constants", function.name, bytes),
                 mostWeightBytes};
}

/// The one op that is computed, apart from those that convert ports; null if there is no such op.
const Operation* loneOp(const Function& function, const Context& context) {
  const Operation* lone = nullptr;
  for (const Operation& op : function.body) {
    const bool convertsPort =
        op.is(Op::tensor_buffer_to_tensor) || op.is(Op::tensor_to_tensor_buffer);
    if (convertsPort || !isComputed(op, context)) continue;
    if (lone) return nullptr;
    lone = &op;
  }
  return lone;
}

Answer onlyCopies(const Function& function, const Context& context) {
  static constexpr Op copies[] = {Op::identity, Op::reshape, Op::slice_by_index, Op::slice_by_size,
                                  Op::tile};
  const Operation* op = loneOp(function, context);
  if (!op || !llvm::is_contained(copies, op->kind())) return {};
  return Problem{fmt::format("function '{}' is a lone '{}', which is sometimes refused",
                             function.name, op->name())};
}

Answer onlyRanks(const Function& function, const Context& context) {
  const Operation* op = loneOp(function, context);
  if (!op || !op->is(Op::topk)) return {};
  return Problem{fmt::format("function '{}' is a lone 'topk'", function.name)};
}

}  // namespace

Rules programRules() {
  return {
      {.code = "ane-chain-depth",
       .topic = Topic::size,
       .severities = warningOn(Chip::h16, Chip::h18),
       .meaning = "More than 380 ops follow one another.",
       .condition = isDeep,
       .confidence = Confidence::disputed,
       .evidence = "The compiler died at 387 layers for h18, yet took 512 for h16, and 512 "
                   "elementwise ones for h18 (the M6 study). maderix met a limit of 384 on an M4. "
                   "Apple merges some ops into one layer, so ops overstate the depth.",
       .rewrite = "does not cut a step for its depth",
       .advice = "compile the model in parts"},
      {.code = "ane-program-size",
       .topic = Topic::size,
       .severities = alwaysWarning,
       .meaning = "A function's constants take more than 2 GiB.",
       .condition = isHeavy,
       .confidence = Confidence::oneSource,
       .evidence = "ANEForge gives about 2 GB for a program, and no exact boundary.",
       .rewrite = "does not cut a step for its weights",
       .advice = "compress the weights, or compile the model in parts"},
      {.code = "ane-lone-topk",
       .topic = Topic::op,
       .severities = errorOn(Chip::h16, Chip::h16),
       .meaning = "A function is nothing but one `topk`.",
       .condition = onlyRanks,
       .confidence = Confidence::oneSource,
       .evidence = "Such a program failed to compile for h16, although the op passes the validator "
                   "(the M6 study)."},
      {.code = "ane-lone-copy",
       .topic = Topic::op,
       .severities = alwaysWarning,
       .meaning = "A function is nothing but one `identity`, `reshape`, slice or `tile`.",
       .condition = onlyCopies,
       .confidence = Confidence::disputed,
       .evidence = "ironmill saw the last three refused and ANEForge the first. But ANEForge ran "
                   "those three, and mil-hwx-compiler compiled a lone slice.",
       .rewrite = "adds no work to such a step",
       .advice = "do the copy on the host"},
  };
}

}  // namespace milane::passes::rules
