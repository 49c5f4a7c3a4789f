// Mask constants that leave no room in fp16: adding a score of -16 to -65504 gives -inf.
#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/tensor/elements.h"
#include "ir/tensor/half.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/match.h"

namespace milane::passes {
namespace {

constexpr float highestSentinel = -60000;

/// Every path from `value` ends in a softmax within `reach` ops, which only add, move or convert.
bool onlyFeedsSoftmax(const Value& value, int reach = 6) {
  return reach > 0 && llvm::all_of(value.uses(), [&](const Operand& use) {
           const Operation& user = use.user();
           if (!user.def()) return false;
           if (user.is(Op::softmax)) return true;
           const bool carries = user.is(Op::add) || user.is(Op::cast) || user.def()->movesElements;
           return carries && llvm::all_of(user.results(), [&](const Value& result) {
                    return isFloat(result.dtype()) && onlyFeedsSoftmax(result, reach - 1);
                  });
         });
}

/// `mask` with `maskedScore` for each value that stands for minus infinity. Nothing if it has none,
/// or has others so low that their order could matter. A finite value beyond fp16's range stays
/// for the `fp16` pass, which gives it the same score and warns.
std::optional<Tensor> withHeadroom(const Tensor& mask) {
  std::vector<float> scores = mask.values<float>();
  bool hasChanged = false;
  for (float& score : scores) {
    if (!(score < maskedScore / 2)) continue;
    if (score > highestSentinel) return std::nullopt;
    if (std::isfinite(score) && score < lowestValue(fp16)) continue;
    score = maskedScore;
    hasChanged = true;
  }
  if (!hasChanged) return std::nullopt;
  return Tensor(mask.shape(), scores).to(mask.dtype());
}

/// softmax(x + mask), softmax(select(c, x, mask)) -> the same with -40000 wherever the constant
/// `mask` has -60000 or less. Nothing but softmaxes may see the result. Only a row that is masked
/// entirely changes: it is finite, where it may have been NaN.
bool raiseMask(Operation& op, Rewriter& rewriter) {
  if (!isFloat(op.result()->dtype()) || !hasAneOperands(op)) return false;
  for (const Operand& operand : op.operands()) {
    const Value& value = *operand.value();
    if (!value.constant() || !onlyFeedsSoftmax(*op.result())) continue;
    if (std::optional<Tensor> raised = withHeadroom(*value.constant())) {
      rewriter.setOperand(op, operand.param, rewriter.constant(*std::move(raised), value.name));
      return true;
    }
  }
  return false;
}

/// softmax(x + m * c) -> softmax(x + maximum(m * c, -40000)), for a constant `c` from -65504 to
/// -60000, as in `(1 - keep) * -65504`. The same conditions and effect as above.
bool clampScaledMask(Operation& op, Rewriter& rewriter) {
  const auto isSentinel = [](const Operand& operand) {
    const double factor = uniformValue(*operand.value()).value_or(0);
    return factor <= highestSentinel && factor >= lowestValue(fp16);
  };
  if (!isFloat(op.result()->dtype()) || llvm::none_of(op.operands(), isSentinel)) return false;
  if (!hasAneOperands(op) || !onlyFeedsSoftmax(*op.result())) return false;
  Value* product = rewriter.create(Op::mul, {{"x", op.operand("x")}, {"y", op.operand("y")}});
  return rewriter.replace(
      op, rewriter.create(Op::maximum, {{"x", product}, {"y", double{maskedScore}}}));
}

}  // namespace

std::span<const Pattern> maskPatterns() {
  static constexpr Pattern patterns[] = {
      {"raise-added-mask", Op::add, raiseMask},
      {"clamp-scaled-mask", Op::mul, clampScaledMask},
      {"raise-selected-mask", Op::select, raiseMask},
  };
  return patterns;
}

}  // namespace milane::passes
