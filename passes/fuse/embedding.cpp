// A table look-up, spelled as a product.
#include "ir/eval/known_values.h"
#include "passes/fuse/fuse.h"
#include "passes/fuse/layers.h"

namespace milane::passes {
namespace {

/// matmul(one_hot(indices), table) -> gather(table, indices), if the vectors are rows of 1 and 0
/// with no other user, and the table is a stored matrix. `one_hot` demands that each index is in
/// range. No rounding changes, but an infinity in one row no longer makes NaN of the others.
bool fuseEmbedding(Operation& op, Rewriter& rewriter) {
  const Operation* oneHot = op.operand("x")->producer(Op::one_hot);
  Value* table = op.operand("y");
  if (!oneHot || !oneHot->result()->hasOneUse() || !hasKnownSettings(op)) return false;
  if (!isStored(*table) || table->rank() != 2 || table->dtype() != op.result()->dtype())
    return false;
  if (!hasKnownSettings(*oneHot, "indices") || oneHot->result()->rank() < 2) return false;
  const StaticCall product(op);
  if (product.flag("transpose_x") || product.flag("transpose_y")) return false;
  const StaticCall call(*oneHot);
  const int64_t rank = oneHot->result()->rank();
  if (!call.isKnown("on_value") || !call.isKnown("off_value")) return false;
  if (call.axis("axis", rank) != rank - 1 || call.real("on_value") != 1 ||
      call.real("off_value") != 0) {
    return false;
  }
  return rewriter.replace(
      op, rewriter.create(Op::gather,
                          {{"x", table}, {"indices", oneHot->operand("indices")}, {"axis", 0}}));
}

}  // namespace

std::span<const Pattern> embeddingPatterns() {
  static constexpr Pattern patterns[] = {{"fuse-embedding", Op::matmul, fuseEmbedding}};
  return patterns;
}

}  // namespace milane::passes
