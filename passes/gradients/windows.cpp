// Gradients of convolutions and pools.
//
// The ANE is reported to refuse or ignore a convolution's weight unless it is a constant. So a
// convolution expands to one slice for each tap of its kernel, and a `matmul`.
#include <algorithm>
#include <cmath>

#include "ir/ops/sliding_window.h"
#include "passes/gradients/axes.h"
#include "passes/gradients/rule.h"

namespace milane::passes::gradients {
namespace {

/// What one tap reads, over all windows, of an axis that `coveredByWindows` has padded.
Cut placesOfTap(const SlidingAxis& axis, int64_t tap) {
  return {tap * axis.dilation, axis.output, axis.stride};
}

/// How many places lie from the first tap of the first window to the last of the last.
int64_t reachOf(const SlidingAxis& axis) { return (axis.output - 1) * axis.stride + axis.span(); }

Value* coveredByWindows(OpBuilder& builder, Value* x, int64_t number, const SlidingAxis& axis,
                        double filler) {
  const int64_t after = std::max<int64_t>(reachOf(axis) - axis.padBefore - axis.input, 0);
  return bordered(builder, x, number, axis.padBefore, after, filler);
}

/// For each tap of the kernel in row-major order, what it reads: [batch, channels, outputs...].
Values readByTaps(OpBuilder& builder, Value* x, const Sliding& axes) {
  for (int64_t i = 0; i < std::ssize(axes); ++i)
    x = coveredByWindows(builder, x, i + 2, axes[i], 0);
  Values reads{x};
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    Values finer;
    for (Value* read : reads) {
      for (int64_t tap = 0; tap < axes[i].taps; ++tap) {
        finer.push_back(taken(builder, read, i + 2, placesOfTap(axes[i], tap)));
      }
    }
    reads = std::move(finer);
  }
  return reads;
}

/// The transpose of `readByTaps`.
Value* writtenByTaps(OpBuilder& builder, Values writes, const Sliding& axes) {
  for (int64_t i = std::ssize(axes) - 1; i >= 0; --i) {
    const SlidingAxis& axis = axes[i];
    Values sums(writes.size() / axis.taps, nullptr);
    for (int64_t k = 0; k < std::ssize(writes); ++k) {
      Value* term =
          placed(builder, writes[k], i + 2, placesOfTap(axis, k % axis.taps), reachOf(axis));
      sums[k / axis.taps] = accumulated(builder, sums[k / axis.taps], term);
    }
    for (Value*& sum : sums) {
      sum = bordered(builder, sum, i + 2, -axis.padBefore,
                     axis.padBefore + axis.input - reachOf(axis));
    }
    writes = std::move(sums);
  }
  return writes.front();
}

/// `weight`, which is [a, b, kernel...], as [1, groups, a / groups, taps * b].
Value* filterMatrices(const Site& at) {
  const Shape& shape = at.call.shape("weight");
  const int64_t groups = at.call.integer("groups");
  const int64_t taps = elementCount(spatialSizes(shape));
  Value* weight = at.builder.reshape(at.value("weight"), {shape[0], shape[1], taps});
  return at.builder.reshape(at.builder.transpose(weight, {0, 2, 1}),
                            {1, groups, shape[0] / groups, taps * shape[1]});
}

/// An image as [batch, groups, channels / groups, places].
Value* groupMatrices(const Site& at, Value* image) {
  const Shape& shape = image->shape();
  const int64_t groups = at.call.integer("groups");
  return at.builder.reshape(
      image, {shape[0], groups, shape[1] / groups, elementCount(spatialSizes(shape))});
}

Value* withChannelBias(const Site& at, Value* image) {
  if (!at.op.operand("bias")) return image;
  return accumulated(at.builder, image,
                     spanning(at.builder, at.value("bias"), image->shape(), {1}));
}

Value* expandConv(const Site& at) {
  const Sliding axes =
      slideWindow(at.call, spatialSizes(at.call.shape("x")), spatialSizes(at.call.shape("weight")));
  Values reads = readByTaps(at.builder, at.value("x"), axes);
  for (Value*& read : reads) read = groupMatrices(at, read);
  Value* columns = concatenation(at.builder, reads, 2);
  Value* product = at.build(binary(Op::matmul, filterMatrices(at), columns));
  return withChannelBias(at, at.builder.reshape(product, at.op.result()->shape()));
}

Value* expandConvTranspose(const Site& at) {
  const Shape& x = at.call.shape("x");
  const Shape& weight = at.call.shape("weight");
  const Sliding axes = spreadWindow(at.call, spatialSizes(x), spatialSizes(weight));
  Value* columns = at.builder.create(
      Op::matmul,
      {{"x", filterMatrices(at)}, {"y", groupMatrices(at, at.value("x"))}, {"transpose_x", true}});
  const Shape shape = slidShape(x[0], at.op.result()->shape()[1], axes);
  Values writes;
  for (int64_t first = 0; first < columns->shape()[2]; first += weight[1]) {
    writes.push_back(at.builder.reshape(taken(at.builder, columns, 2, {first, weight[1]}), shape));
  }
  return withChannelBias(at, writtenByTaps(at.builder, std::move(writes), axes));
}

Sliding poolWindow(const Site& at) {
  return slideWindow(at.call, spatialSizes(at.call.shape("x")),
                     spatialIntegers(at.call, "kernel_sizes"), at.call.flag("ceil_mode"));
}

/// Folds each window of `x`, one axis at a time from the last.
Value* pooled(const Site& at, Value* x, double filler,
              Expression (*combine)(const Expression&, const Expression&)) {
  const Sliding axes = poolWindow(at);
  for (int64_t i = std::ssize(axes) - 1; i >= 0; --i) {
    Value* whole = coveredByWindows(at.builder, x, i + 2, axes[i], filler);
    for (int64_t tap = 0; tap < axes[i].taps; ++tap) {
      Value* read = taken(at.builder, whole, i + 2, placesOfTap(axes[i], tap));
      x = tap == 0 ? read : at.build(combine(x, read));
    }
  }
  return x;
}

Value* windowSums(const Site& at, Value* x) {
  return pooled(at, x, 0, [](const Expression& a, const Expression& b) { return a + b; });
}

/// The first of equal elements wins.
Value* expandMaxPool(const Site& at) {
  return pooled(at, at.value("x"), -HUGE_VAL, [](const Expression& best, const Expression& next) {
    return select(binary(Op::greater, next, best), next, best);
  });
}

Value* expandAvgPool(const Site& at) {
  Value* result = windowSums(at, at.value("x"));
  int64_t number = 2;
  for (SlidingAxis axis : poolWindow(at)) {
    if (!at.call.flag("exclude_padding_from_average")) {
      axis.input += axis.padBefore + axis.padAfter;
      axis.padBefore = axis.padAfter = 0;
    }
    std::vector<double> shares(axis.output);
    for (int64_t window = 0; window < axis.output; ++window) {
      const IndexRange taps = axis.tapsInside(window);
      shares[window] = 1 / static_cast<double>(std::max<int64_t>(taps.last - taps.first, 1));
    }
    Shape shape(result->rank(), 1);
    shape[number++] = axis.output;
    result = at.builder.create(Op::mul,
                               {{"x", result}, {"y", Tensor(shape, shares).to(result->dtype())}});
  }
  return result;
}

/// A window of zeros passes no gradient, where the root's slope is infinite.
Value* expandL2Pool(const Site& at) {
  const Expression sums = windowSums(at, at.build(unary(Op::square, at.in("x"))));
  const Expression isZero = binary(Op::equal, sums, 0.0);
  return at.build(select(isZero, 0.0, unary(Op::sqrt, select(isZero, 1, sums))));
}

}  // namespace

std::vector<Rule> windowRules() {
  return {
      {Op::conv, {"x", "weight", "bias"}, nullptr, expandConv},
      {Op::conv_transpose, {"x", "weight", "bias"}, nullptr, expandConvTranspose},
      {Op::max_pool, {"x"}, nullptr, expandMaxPool},
      {Op::avg_pool, {"x"}, nullptr, expandAvgPool},
      {Op::l2_pool, {"x"}, nullptr, expandL2Pool},
  };
}

}  // namespace milane::passes::gradients
