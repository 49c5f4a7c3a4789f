// Ops whose settings make them copy their operand. No rounding changes.
#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "passes/rewrite/match.h"
#include "passes/simplify/simplify.h"

namespace milane::passes {
namespace {

struct NeutralSetting {
  Op op;
  std::string_view param;
  double value;
};

/// An op does nothing if all of its rows hold.
constexpr NeutralSetting neutralSettings[] = {
    {Op::crop, "crop_height", 0},
    {Op::crop, "crop_width", 0},
    {Op::depth_to_space, "block_size", 1},
    {Op::leaky_relu, "alpha", 1},
    {Op::linear_activation, "alpha", 1},
    {Op::linear_activation, "beta", 0},
    {Op::pad, "pad", 0},
    {Op::pixel_shuffle, "upscale_factor", 1},
    {Op::pixel_unshuffle, "downscale_factor", 1},
    {Op::space_to_depth, "block_size", 1},
    {Op::tile, "reps", 1},
    {Op::upsample_bilinear, "scale_factor_height", 1},
    {Op::upsample_bilinear, "scale_factor_width", 1},
    {Op::upsample_nearest_neighbor, "scale_factor_height", 1},
    {Op::upsample_nearest_neighbor, "scale_factor_width", 1},
};

/// op(x, neutral settings) -> x.
bool dropNeutralOp(Operation& op, Rewriter& rewriter) {
  const auto rows = std::ranges::equal_range(neutralSettings, op.kind(), {}, &NeutralSetting::op);
  if (rows.empty()) return false;
  const StaticCall call(op);
  const auto holds = [&](const NeutralSetting& row) {
    const Value* given = op.operand(row.param);
    return given ? uniformValue(*given) == row.value
                 : call.has(row.param) && call.real(row.param) == row.value;
  };
  return llvm::all_of(rows, holds) && rewriter.replace(op, op.operand("x"));
}

/// resize(x) -> x, if it has that shape already. "OFFSET_CORNERS" samples between pixels even then.
bool dropResize(Operation& op, Rewriter& rewriter) {
  if (!op.is(Op::resize) && !op.is(Op::resize_bilinear) && !op.is(Op::resize_nearest_neighbor))
    return false;
  Value* x = op.operand("x");
  const Value* mode = op.operand("sampling_mode");
  if (mode && (!mode->constant() || stringsOf(*mode->constant())[0] == "OFFSET_CORNERS")) {
    return false;
  }
  const Shape& shape = x->shape();
  const bool isSettled = op.is(Op::resize) ? isStatic(shape) : isStatic(Ints(shape).last(2));
  return isSettled && shape == op.result()->shape() && rewriter.replace(op, x);
}

}  // namespace

std::span<const Pattern> noOpPatterns() {
  static_assert(std::ranges::is_sorted(neutralSettings, {}, &NeutralSetting::op));
  static constexpr Pattern patterns[] = {
      {"drop-neutral-op", anyOp, dropNeutralOp},
      {"drop-resize", anyOp, dropResize},
  };
  return patterns;
}

}  // namespace milane::passes
