// Ops around a `conv` that its own settings can express. Each result sums the same products, so at
// most their order changes.
#include <algorithm>

#include "ir/eval/known_values.h"
#include "ir/ops/sliding_window.h"
#include "passes/fuse/fuse.h"
#include "passes/fuse/layers.h"
#include "passes/rewrite/match.h"
#include "passes/rewrite/weights.h"

namespace milane::passes {
namespace {

/// The zeros that `conv` puts before and after each spatial axis, unless they depend on a size that
/// is not known.
std::optional<Shape> paddingOf(const Operation& conv) {
  const StaticCall call(conv);
  const Ints sizes = spatialSizes(call.shape("x"));
  const Ints taps = spatialSizes(call.shape("weight"));
  if (call.text("pad_type").starts_with("same") && !(isStatic(sizes) && isStatic(taps))) return {};
  Shape padding;
  for (const SlidingAxis& axis : slideWindow(call, sizes, taps)) {
    padding.insert(padding.end(), {axis.padBefore, axis.padAfter});
  }
  return padding;
}

/// conv(pad(x)) -> conv(x) with more padding of its own, also with a transpose between the two. The
/// border holds zeros and is on spatial axes only, and nothing but convolutions uses it.
bool absorbPad(Operation& pad, Rewriter& rewriter) {
  if (!hasKnownSettings(pad)) return false;
  const StaticCall call(pad);
  if (call.text("mode") != "constant" || call.real("constant_val") != 0) return false;
  Value* padded = pad.result();
  Shape perm = iota(padded->rank());
  if (const auto order = permOf(padded->uses().front().user()); order && padded->hasOneUse()) {
    perm = *order;
    padded = padded->uses().front().user().result();
  }
  Shape given = call.integers("pad");
  given.insert(given.begin(), 2 * perm.size() - given.size(), 0);
  Shape border;
  for (int64_t axis : perm) border.insert(border.end(), {given[2 * axis], given[2 * axis + 1]});

  std::vector<std::pair<Operation*, Shape>> convs;
  for (const Operand& use : padded->uses()) {
    Operation& conv = use.user();
    if (!conv.is(Op::conv) || use.param != "x" || !hasKnownSettings(conv)) return false;
    std::optional<Shape> padding = paddingOf(conv);
    if (!padding || std::count(border.begin(), border.begin() + 4, 0) != 4) return false;
    std::transform(padding->begin(), padding->end(), border.begin() + 4, padding->begin(),
                   std::plus());
    convs.emplace_back(&conv, *padding);
  }
  if (convs.empty()) return false;
  Value* x = rewriter.transpose(pad.operand("x"), perm);
  for (const auto& [conv, padding] : convs) {
    rewriter.moveBefore(*conv);
    rewriter.replace(
        *conv, rebuild(rewriter, *conv, {{"x", x}, {"pad_type", "custom"}, {"pad", padding}}));
  }
  return true;
}

/// batch_to_space(conv(space_to_batch(x))) -> conv(x), dilated by the block that both have. The
/// convolution has a constant weight and no stride, and the crops take no more than was padded.
bool fuseDilation(Operation& op, Rewriter& rewriter) {
  const Operation* conv = privateProducer(op, op.operand("x"), Op::conv);
  const Operation* cut =
      conv ? privateProducer(op, conv->operand("x"), Op::space_to_batch) : nullptr;
  if (!cut || !hasKnownSettings(op) || !isStored(*conv->operand("weight"))) return false;
  const Shape block = StaticCall(op).integers("block_shape");
  std::optional<Shape> padding = paddingOf(*conv);
  if (!padding || StaticCall(*cut).integers("block_shape") != block) return false;
  if (StaticCall(*conv).integers("strides") != Shape{1, 1}) return false;

  const Shape added = StaticCall(*cut).integers("paddings");
  const Shape cropped = StaticCall(op).integers("crops");
  for (int i = 0; i < 4; ++i) (*padding)[i] = (*padding)[i] * block[i / 2] + added[i] - cropped[i];
  if (std::ranges::min(*padding) < 0) return false;
  const Shape own = StaticCall(*conv).integers("dilations");
  return rewriter.replace(op, rebuild(rewriter, *conv,
                                      {{"x", cut->operand("x")},
                                       {"dilations", Shape{own[0] * block[0], own[1] * block[1]}},
                                       {"pad_type", "custom"},
                                       {"pad", *padding}}));
}

Shape without(Shape list, int64_t index) {
  list.erase(list.begin() + index);
  return list;
}

/// `perm`, for tensors that lack its entry `axis`.
Shape orderWithout(Shape perm, int64_t axis) {
  std::erase(perm, axis);
  for (int64_t& entry : perm) entry -= entry > axis ? 1 : 0;
  return perm;
}

/// The regrouping `op` goes between `wide` and `narrow`, which only lacks the unit `axis`.
bool differByUnit(const Operation& op, const Value& wide, const Value& narrow, int64_t axis) {
  const bool keepsSizes = op.is(Op::squeeze) || op.is(Op::expand_dims) ||
                          std::ranges::count(narrow.shape(), unknownSize) <= 1;
  return keepsSizes && wide.shape()[axis] == 1 && without(wide.shape(), axis) == narrow.shape();
}

/// Steps `value` back over a transpose that has no other use, if there is one, and gives the order.
Shape skipTranspose(const Operation& user, Value*& value) {
  const Operation* transpose = privateProducer(user, value, Op::transpose);
  if (!transpose) return iota(value->rank());
  value = transpose->operand("x");
  return *permOf(*transpose);
}

/// squeeze(conv(expand_dims(x))) -> conv(x), of rank 3, also with a transpose on either side of the
/// convolution. Along the added axis it has one tap and no padding, and a constant weight has no
/// other use.
bool fuseConv1d(Operation& op, Rewriter& rewriter) {
  Value* squeezed = regrouped(&op);
  if (!squeezed || squeezed->rank() != 4 || op.result()->rank() != 3) return false;
  Value* convolved = squeezed;
  const Shape after = skipTranspose(op, convolved);
  const Operation* conv = privateProducer(op, convolved, Op::conv);
  if (!conv) return false;
  Value* expanded = conv->operand("x");
  const Shape before = skipTranspose(op, expanded);
  Value* x = regrouped(expanded->producer());
  Value* weight = conv->operand("weight");
  if (!x || (isFixedBeforeRun(*weight) && !(canRearrange(*weight) && weight->hasOneUse())))
    return false;

  const StaticCall call(*conv);
  for (const int64_t unit : {0, 1}) {
    const int64_t axis = 2 + unit;
    if (weight->shape()[axis] != 1 || elementCount(weight->shape()) <= 0) continue;
    if (!differByUnit(*expanded->producer(), *expanded, *x, before[axis])) continue;
    if (!differByUnit(op, *squeezed, *op.result(), undoing(after)[axis])) continue;
    const Shape pad = call.text("pad_type") == "custom" ? call.integers("pad") : Shape(4);
    if (pad[2 * unit] != 0 || pad[2 * unit + 1] != 0) continue;
    // A plain weight stays plain, so that a scale or bias can follow at once.
    const Shape taps = without(weight->shape(), axis);
    Value* kernel = weight->constant()
                        ? rewriter.constant(weight->constant()->reshaped(taps), weight->name)
                        : rewriter.reshape(weight, taps);
    Value* y = rebuild(rewriter, *conv,
                       {{"x", rewriter.transpose(x, orderWithout(before, before[axis]))},
                        {"weight", kernel},
                        {"strides", without(call.integers("strides"), unit)},
                        {"dilations", without(call.integers("dilations"), unit)},
                        {"pad", without(without(pad, 2 * unit), 2 * unit)}});
    return rewriter.replace(op, rewriter.transpose(y, orderWithout(after, axis)));
  }
  return false;
}

}  // namespace

std::span<const Pattern> convolutionPatterns() {
  static constexpr Pattern patterns[] = {
      {"absorb-pad", Op::pad, absorbPad},
      {"fuse-dilation", Op::batch_to_space, fuseDilation},
      {"fuse-conv1d", anyOp, fuseConv1d},
  };
  return patterns;
}

}  // namespace milane::passes
