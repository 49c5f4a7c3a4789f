// Attention.
#include "ir/tensor/kernels/attention.h"

#include <cmath>

#include "ir/schema/call.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/map.h"

namespace milane::ir {
namespace {

void checkMask(const Call& call, Ints scores) {
  const Shape& mask = call.shape("attn_mask");
  const auto stretches = [](int64_t from, int64_t to) { return from == 1 || compatible(from, to); };
  if (mask.size() <= scores.size() &&
      std::ranges::equal(mask, scores.last(mask.size()), stretches)) {
    return;
  }
  call.fail("attn_mask", Code::shapeMismatch,
            "'attn_mask' of shape {} must broadcast to {}, which is [batch..., queries, keys]",
            shapeText(mask), shapeText(scores));
}

/// Checks that `param` is like `other`, apart from the axis `free`, which counts from the end.
void requireLike(const Call& call, std::string_view param, std::string_view other, int64_t free) {
  Shape expected = call.shape(other);
  expected.end()[free] = unknownSize;
  if (compatible(call.shape(param), expected)) return;
  call.requireShape(param, expected,
                    fmt::format("for '{}' of shape {}", other, shapeText(call.shape(other))));
}

Type inferAttention(const Call& call) {
  requireLike(call, "key", "query", -2);
  requireLike(call, "value", "key", -1);
  Shape shape = call.shape("query");
  shape.back() = call.shape("key").end()[-2];
  if (call.has("attn_mask")) checkMask(call, shape);
  shape.back() = call.shape("value").back();
  return {call.dtype("query"), shape};
}

Tensor additiveMask(const Tensor& mask) {
  if (mask.dtype() != boolean) return mask;
  return mapElements<bool>(mask, [](bool takesPart) { return takesPart ? 0 : -INFINITY; });
}

Tensor evaluateAttention(const Call& call) {
  const float root = std::sqrt(static_cast<float>(call.shape("query").back()));
  const Tensor query = mapElements<float>(call.tensor("query"), [=](float q) { return q / root; });
  std::optional<Tensor> mask;
  if (call.has("attn_mask")) mask = additiveMask(call.tensor("attn_mask"));
  return attend(query, call.tensor("key"), call.tensor("value"), mask);
}

int64_t workOfAttention(const Call& call) {
  const Ints query = call.shape("query");
  const int64_t scores =
      multiplySizes(elementCount(query.first(query.size() - 1)), call.shape("key").end()[-2]);
  return multiplySizes(scores, addSizes(query.back(), call.shape("value").back()));
}

}  // namespace

void declareAttention(OpTable& ops) {
  ops.declare(Op::scaled_dot_product_attention,
              "`softmax(query * transpose(key) / sqrt(features) + attn_mask) * value`, over the "
              "last two axes. A bool mask adds 0 where it is true and minus infinity elsewhere, so "
              "a query that may see no key gives NaN.",
              Opset::ios18)
      .where(T, floats)
      .where(U, floats | boolean)
      .param(input("query", T).rankAtLeast(3))
      .param(input("key", T).rankAtLeast(3))
      .param(input("value", T).rankAtLeast(3))
      .param(input("attn_mask", U).rankAtLeast(1).optional())
      .infer(inferAttention)
      .evaluate(evaluateAttention)
      .sums(Sums::matrix)
      .work(workOfAttention);
}

}  // namespace milane::ir
