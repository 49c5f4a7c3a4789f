// Attention, spelled out. The ANE is reported to ignore the mask of the fused op.
#include <cmath>

#include "ir/tensor/half.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/expression.h"

namespace milane::passes {
namespace {

/// scaled_dot_product_attention(q, k, v, mask) -> softmax((q / sqrt(features)) k' + mask) v.
///
/// The scale comes first, so that the product stays small. A bool mask selects `maskedScore`, so a
/// query that may see no key gives finite numbers where it gave NaN. Each step is rounded.
bool spellOutAttention(Operation& op, Rewriter& rewriter) {
  if (!hasAneOperands(op)) return false;
  Value* query = op.operand("query");
  const Expression scaled = Expression(query) * (1 / std::sqrt(query->shape().back()));
  Expression scores(Op::matmul, {{"x", scaled}, {"y", op.operand("key")}}, {{"transpose_y", true}});
  if (Value* mask = op.operand("attn_mask"); mask && mask->dtype() == boolean) {
    scores = select(mask, scores, maskedScore);
  } else if (mask) {
    scores = scores + rewriter.cast(mask, query->dtype());
  }
  const Expression weights = unary(Op::softmax, scores, {{"axis", -1}});
  return replaceBy(op, binary(Op::matmul, weights, op.operand("value")), rewriter);
}

}  // namespace

std::span<const Pattern> attentionPatterns() {
  static constexpr Pattern patterns[] = {
      {"spell-out-attention", Op::scaled_dot_product_attention, spellOutAttention}};
  return patterns;
}

}  // namespace milane::passes
