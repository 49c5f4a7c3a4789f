// Convolutions and pools along an axis that is too long: each piece of the result reads its own
// stretch of the input, which overlaps the next. No rounding changes.
#include "passes/split/sliding.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "ir/ops/sliding_window.h"
#include "passes/split/cures.h"

namespace milane::passes::split {
namespace {

/// The place after the last tap of the last window.
int64_t endOf(const SlidingAxis& axis) { return axis.position(axis.output - 1, axis.taps - 1) + 1; }

}  // namespace

SlidingOp::SlidingOp(const Operation& op)
    : op(&op), x(op.operand("x")), weight(op.operand("weight")), bias(op.operand("bias")) {
  const StaticCall call(op);
  const Ints input = spatialSizes(x->shape());
  axes = weight ? slideWindow(call, input, spatialSizes(weight->shape()))
                : slideWindow(call, input, call.integers("kernel_sizes"), call.flag("ceil_mode"));
}

bool SlidingOp::isRegular() const {
  const bool countsPadding =
      op->is(Op::avg_pool) && !StaticCall(*op).flag("exclude_padding_from_average");
  return llvm::all_of(axes, [&](const SlidingAxis& axis) {
    return axis.padBefore < axis.span() && axis.position(axis.output - 1, 0) < axis.input &&
           (!countsPadding || endOf(axis) <= axis.input + axis.padAfter);
  });
}

Value* SlidingOp::build(Cutter& cutter) const {
  Cuts box = boxOf(x->shape());
  Shape taps, strides, dilations, pad;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const SlidingAxis& axis = axes[i];
    const int64_t input = x->shape()[i + 2];
    const int64_t first = std::max<int64_t>(-axis.padBefore, 0);
    const int64_t end = endOf(axis);
    // A tail too short for another window is not worth a slice.
    const bool staysWhole =
        first == 0 && input < end + axis.stride && input <= cutter.limits().extent;
    if (!staysWhole) box[i + 2] = {first, std::min(end, input) - first};
    pad.insert(pad.end(), {axis.padBefore + first, std::max<int64_t>(end - input, 0)});
    taps.push_back(axis.taps);
    strides.push_back(axis.stride);
    dilations.push_back(axis.dilation);
  }
  std::vector<NamedArgument> arguments{{"x", cutter.take(x, box)},
                                       {"strides", strides},
                                       {"pad_type", std::ranges::max(pad) > 0 ? "custom" : "valid"},
                                       {"pad", pad}};
  if (weight) {
    arguments.insert(arguments.end(),
                     {{"weight", weight}, {"bias", bias}, {"dilations", dilations}});
  } else {
    arguments.insert(arguments.end(), {{"kernel_sizes", taps}, {"ceil_mode", false}});
  }
  return cutter.recreate(*op, std::move(arguments));
}

Values cutSliding(Operation& op, int64_t axis, Cutter& cutter) {
  SlidingOp piece(op);
  const SlidingAxis whole = piece.axes[axis - 2];
  const int64_t extent = cutter.limits().extent;
  const auto isWithinPiece = [&](const SlidingAxis& a) { return a.span() <= extent; };
  if (!piece.isRegular() || !llvm::all_of(piece.axes, isWithinPiece)) return {};
  const int64_t length = (extent - whole.span()) / whole.stride + 1;
  if (ceilDiv(whole.output, length) > mostPieces) return {};
  Values pieces;
  for (const Cut& run : runsOf(whole.output, length)) {
    piece.axes[axis - 2].padBefore = -whole.position(run.first, 0);
    piece.axes[axis - 2].output = run.count;
    pieces.push_back(piece.build(cutter));
  }
  return {cutter.join(pieces, axis)};
}

/// Here the windows lie on the result, one for each place of `x`.
Values cutTransposedConv(Operation& op, int64_t axis, Cutter& cutter) {
  Value* x = op.operand("x");
  const Sliding axes = spreadWindow(StaticCall(op), spatialSizes(x->shape()),
                                    spatialSizes(op.operand("weight")->shape()));
  const SlidingAxis& whole = axes[axis - 2];
  const int64_t length = cutter.limits().extent - whole.span() + 1;
  if (length < 1 || ceilDiv(whole.input, length) > mostPieces) return {};
  Shape pad;
  for (const SlidingAxis& each : axes) pad.insert(pad.end(), {each.padBefore, each.padAfter});
  Shape shape = op.result()->shape();
  Values pieces;
  for (const Cut& run : runsOf(whole.input, length)) {
    // The windows that reach the run, from one that starts no later than it does.
    const int64_t start = run.first + whole.padBefore;
    const int64_t last = std::min((start + run.count - 1) / whole.stride, whole.output - 1);
    const int64_t reaching = ceilDiv(std::max<int64_t>(start - whole.span() + 1, 0), whole.stride);
    const int64_t first = std::min({reaching, start / whole.stride, last});
    pad[2 * (axis - 2)] = start - first * whole.stride;
    pad[2 * (axis - 2) + 1] =
        std::max<int64_t>(last * whole.stride + whole.span() - start - run.count, 0);
    shape[axis] = run.count;
    pieces.push_back(cutter.recreate(op, {{"x", cutter.take(x, axis, {first, last - first + 1})},
                                          {"pad_type", "custom"},
                                          {"pad", pad},
                                          {"output_shape", shape}}));
  }
  return {cutter.join(pieces, axis)};
}

}  // namespace milane::passes::split
