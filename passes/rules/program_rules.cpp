// Functions that are too deep, too heavy or too slight as a whole.
#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/depth.h"
#include "passes/rules/rule.h"
#include "support/diagnostics.h"
#include "target/limits.h"

namespace milane::passes::rules {
namespace {

using namespace ir;

using target::longestChain;
constexpr int64_t mostWeightBytes = int64_t{1} << 31;

bool isComputed(const Operation& op, const Context& context) {
  return op.resultCount() == 0 || !context.isConstant(*op.result());
}

Answer isDeep(const Function& function, const Context& context) {
  const int64_t deepest =
      depthOf(function.body, [&](const Operation& op) { return isComputed(op, context); });
  if (deepest <= longestChain) return {};
  return Problem{fmt::format("a chain of {} ops runs through this function", deepest),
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

Answer hasManyPorts(const Function& function, const Context&) {
  const auto inputs = static_cast<int64_t>(function.body.paramCount());
  const int64_t outputs = llvm::size(function.body.outputs());
  if (std::max(inputs, outputs) <= target::mostPorts) return {};
  return Problem{
      fmt::format("function '{}' has {}", function.name,
                  inputs > outputs ? countOf(inputs, "input") : countOf(outputs, "output")),
      target::mostPorts};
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
       .cure = Cure::sometimes,
       .rewrite = "halves a step if Apple's compiler refuses it"},
      {.code = "ane-program-size",
       .topic = Topic::size,
       .severities = alwaysWarning,
       .meaning = "A function's constants take more than 2 GiB.",
       .condition = isHeavy,
       .confidence = Confidence::oneSource,
       .evidence = "ANEForge gives about 2 GB for a program, and no exact boundary.",
       .cure = Cure::sometimes,
       .rewrite = "cuts a folder's steps to fit, but not a package",
       .advice = "compress the weights, or compile the model in parts"},
      {.code = "ane-port-count",
       .topic = Topic::size,
       .severities = alwaysWarning,
       .meaning = "A function has more than 255 inputs, or more than 255 outputs.",
       .condition = hasManyPorts,
       .confidence = Confidence::oneSource,
       .evidence = "The driver's request had room for 255 surfaces each way in 2022 (weightBufs). "
                   "Today's limit may differ.",
       .cure = Cure::sometimes,
       .rewrite = "cuts a folder's steps to fit, but not a package",
       .advice = "join small ports into one tensor"},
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
