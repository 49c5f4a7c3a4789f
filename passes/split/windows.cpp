// Convolution kernels and pooling windows that are too large. No weight is padded, since a zero tap
// would turn an infinite input into NaN.
#include <algorithm>
#include <numeric>

#include <llvm/ADT/STLExtras.h>

#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/strided.h"
#include "passes/rewrite/weights.h"
#include "passes/split/cures.h"
#include "passes/split/sliding.h"

namespace milane::passes::split {
namespace {

/// `x` with `before` zeros ahead of it along `axis`, and zeros behind it up to at least `length`.
Value* padded(Value* x, int64_t axis, int64_t before, int64_t length, Cutter& cutter) {
  Shape widths(2 * (x->rank() - axis));
  widths[0] = before;
  widths[1] = std::max<int64_t>(length - before - x->shape()[axis], 0);
  return widths[0] + widths[1] == 0 ? x : cutter.create(Op::pad, {{"x", x}, {"pad", widths}});
}

/// The input of `conv`, with its padding along `axis` written out.
Value* paddedInput(const SlidingOp& conv, int64_t axis, Cutter& cutter) {
  const SlidingAxis& window = conv.axes[axis - 2];
  const int64_t length = (window.output - 1) * window.stride + window.span();
  return padded(conv.x, axis, window.padBefore, length, cutter);
}

/// conv(x, w) -> add(conv(shifted x, `length` taps of w)...).
Values splitKernel(const SlidingOp& conv, int64_t axis, int64_t length, Cutter& cutter) {
  const SlidingAxis& whole = conv.axes[axis - 2];
  const std::vector<Cut> runs = runsOf(whole.taps, length);
  const auto isPossible = [&](const Cut& run) {
    return canTake(*conv.weight, boxOf(conv.weight->shape(), axis, run));
  };
  if (std::ssize(runs) > mostPieces || !llvm::all_of(runs, isPossible)) return {};
  SlidingOp term = conv;
  term.x = paddedInput(conv, axis, cutter);
  Values terms;
  for (const Cut& run : runs) {
    term.weight = cutter.take(conv.weight, axis, run);
    term.axes[axis - 2].taps = run.count;
    term.axes[axis - 2].padBefore = -run.first * whole.dilation;
    terms.push_back(term.build(cutter));
    term.bias = nullptr;
  }
  return {cutter.sum(terms)};
}

/// How `axis` of a tensor is cut into frames, and the places in a frame become channels.
struct Folding {
  Folding(const Shape& shape, int64_t axis, int64_t frames, int64_t places)
      : framed(shape), perm(iota(rankOf(shape) + 1)), folded(shape) {
    framed[axis] = folded[axis] = frames;
    framed.insert(framed.begin() + axis + 1, places);
    std::rotate(perm.begin() + 2, perm.begin() + axis + 1, perm.begin() + axis + 2);
    folded[1] *= places;
  }

  /// The steps are a reshape, a transpose and a reshape.
  Shape framed, perm, folded;
};

/// For a kernel with one input channel, which is folded by making its taps the channels.
View tapsAsChannels(const Shape& weight, int64_t axis) {
  View view = View::whole(weight);
  std::swap(view.order[1], view.order[axis]);
  return view;
}

/// A kernel of k * s taps at stride s -> k taps at stride 1, on s times the channels. A kernel may
/// also be shorter than its stride. It is still one sum.
Value* foldStride(SlidingOp conv, int64_t axis, Cutter& cutter) {
  SlidingAxis& window = conv.axes[axis - 2];
  const int64_t used = std::min(window.taps, window.stride);
  const int64_t taps = window.taps / used;
  const int64_t frames = window.output + taps - 1;
  const int64_t length = frames * window.stride;

  Value* x = cutter.take(padded(conv.x, axis, window.padBefore, length, cutter), axis, {0, length});
  x = cutter.regroup(x, Folding(x->shape(), axis, frames, window.stride).framed);
  const Folding data(conv.x->shape(), axis, frames, used);
  x = cutter.transpose(cutter.take(x, axis + 1, {0, used}), data.perm);
  conv.x = cutter.regroup(x, data.folded);

  if (const Tensor* weight = conv.weight->constant()) {
    const Folding kernel(weight->shape(), axis, taps, used);
    conv.weight = cutter.constant(
        transposed(weight->reshaped(kernel.framed), kernel.perm).reshaped(kernel.folded));
  } else {
    conv.weight = rearrange(*conv.weight, tapsAsChannels(conv.weight->shape(), axis), cutter);
  }
  window = {.input = frames, .output = window.output, .taps = taps};
  return conv.build(cutter);
}

Values shrinkKernel(const SlidingOp& conv, int64_t axis, int64_t limit, Cutter& cutter) {
  const SlidingAxis& window = conv.axes[axis - 2];
  const Value& weight = *conv.weight;
  // Two convolutions move less data than the transpose of a fold.
  if (window.stride > 1 && window.dilation == 1 && window.taps > 2 * limit) {
    // A compressed weight cannot be reshaped, so it folds only a frame at a time.
    const bool foldsByFrames = isWeight(weight) && weight.shape()[1] == 1 &&
                               window.stride > limit &&
                               canRearrange(weight, tapsAsChannels(weight.shape(), axis));
    if (weight.constant() || foldsByFrames) {
      const int64_t foldable =
          weight.constant() ? window.taps - window.taps % window.stride : window.stride;
      if (window.taps <= window.stride || window.taps == foldable) {
        return {foldStride(conv, axis, cutter)};
      }
      return splitKernel(conv, axis, foldable, cutter);
    }
  }
  return splitKernel(conv, axis, ceilDiv(window.taps, ceilDiv(window.taps, limit)), cutter);
}

/// A 3-D convolution -> a sum of 2-D ones, one for each tap in depth, with depth in the batch.
Values flattenDepth(const SlidingOp& conv, Cutter& cutter) {
  constexpr int64_t depthAxis = 2;
  const SlidingAxis& depth = conv.axes[0];
  if (depth.taps > mostPieces) return {};
  std::vector<View> planes(depth.taps, View::whole(conv.weight->shape()));
  for (int64_t tap = 0; tap < depth.taps; ++tap) {
    planes[tap].first[depthAxis] = tap;
    planes[tap].count[depthAxis] = 1;
    planes[tap].order = {0, 1, 3, 4};
    if (!canRearrange(*conv.weight, planes[tap])) return {};
  }
  const Shape swap{0, 2, 1, 3, 4};
  const Shape& in = conv.x->shape();
  Value* images = cutter.transpose(paddedInput(conv, depthAxis, cutter), swap);
  SlidingOp term = conv;
  term.axes.erase(term.axes.begin());
  Values terms;
  for (int64_t tap = 0; tap < depth.taps; ++tap) {
    term.x =
        cutter.regroup(cutter.take(images, 1, {tap * depth.dilation, depth.output, depth.stride}),
                       {in[0] * depth.output, in[1], in[3], in[4]});
    term.weight = rearrange(*conv.weight, planes[tap], cutter);
    terms.push_back(term.build(cutter));
    term.bias = nullptr;
  }
  Value* sum = cutter.regroup(cutter.sum(terms), permuted(conv.op->result()->shape(), swap));
  return {cutter.transpose(sum, swap)};
}

/// max_pool(x) -> max_pool(max_pool(x)), with a first window that only has width. The first takes
/// blocks side by side if the windows consist of such blocks; else it slides by 1.
Values chainPools(SlidingOp pool, Cutter& cutter) {
  const int64_t limit = cutter.limits().poolWidth;
  SlidingOp first = pool;
  for (SlidingAxis& axis : first.axes) axis = {.input = axis.input, .output = axis.input};
  SlidingAxis& near = first.axes.back();
  SlidingAxis& far = pool.axes.back();

  int64_t block = limit;
  const int64_t common = std::gcd(far.taps, std::gcd(far.stride, far.padBefore));
  const bool isGlobal = far.output == 1 && far.taps - far.padBefore >= far.input;
  while (!isGlobal && common % block != 0) --block;
  if (block > 1) {
    near.taps = near.stride = std::min(block, near.input);
    near.output = ceilDiv(near.input, block);
    far.taps = isGlobal ? near.output : far.taps / block;
    far.stride = isGlobal ? 1 : far.stride / block;
    far.padBefore = isGlobal ? 0 : far.padBefore / block;
  } else {
    if (far.taps > mostPieces * (limit - 1)) return {};
    near.taps = limit;
    near.padBefore = std::min(far.padBefore, limit - 1);
    far.taps -= limit - 1;
    far.padBefore -= near.padBefore;
    near.output = std::min(near.input + near.padBefore, far.position(far.output - 1, far.taps));
  }
  pool.x = first.build(cutter);
  return {pool.build(cutter)};
}

/// The axis along which the kernel of a 1-D or 2-D `conv` is too large, and its limit.
std::optional<std::pair<int64_t, int64_t>> largeAxisOf(const Shape& weight,
                                                       const target::Limits& limits) {
  const int64_t last = rankOf(weight) - 1;
  if (weight[last] > limits.kernelWidth) return std::pair(last, limits.kernelWidth);
  if (last > 2 && weight[last - 1] > limits.kernelHeight) {
    return std::pair(last - 1, limits.kernelHeight);
  }
  return std::nullopt;
}

}  // namespace

bool hasLargeWindow(const Operation& op, const target::Limits& limits) {
  if (op.is(Op::max_pool)) {
    const Tensor* sizes = op.operand("kernel_sizes")->constant();
    const int64_t width = sizes ? Elements<int64_t>(*sizes)[sizes->size() - 1] : 0;
    const bool takesWholeRows = width == op.operand("x")->shape().back() && width <= limits.extent;
    return width > limits.poolWidth && !takesWholeRows;
  }
  if (!op.is(Op::conv)) return false;
  const Value& weight = *op.operand("weight");
  return weight.rank() == 5 || largeAxisOf(weight.shape(), limits);
}

Values shrinkWindow(Operation& op, Cutter& cutter) {
  const SlidingOp sliding(op);
  if (!sliding.isRegular()) return {};
  if (!sliding.weight) return chainPools(sliding, cutter);
  if (sliding.axes.size() == 3) return flattenDepth(sliding, cutter);
  const auto [axis, limit] = *largeAxisOf(sliding.weight->shape(), cutter.limits());
  return shrinkKernel(sliding, axis, limit, cutter);
}

}  // namespace milane::passes::split
