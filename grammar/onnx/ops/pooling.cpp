// The largest element, the mean or the norm of each window.
#include <algorithm>
#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "grammar/onnx/operators.h"
#include "grammar/onnx/ops/window.h"
#include "support/limits.h"

namespace milane::grammar::onnx {
namespace {

class Pool {
 public:
  Pool(const Node& node, const Term& x)
      : node_(node),
        x_(x),
        window_(node, x, node.integers("kernel_shape")),
        overhang_(window_.rank()) {
    isDilated_ = window_.dilations != Shape(window_.rank(), 1);
    const bool roundsUp = node.flag("ceil_mode") && !window_.isSame();
    const bool isKnown = isStatic(Ints(x.shape()).subspan(2));
    leavesRoundingToMil_ = roundsUp && !isKnown && !isDilated_;
    for (int64_t axis = 0; axis < window_.rank(); ++axis) {
      // MIL would keep a window that starts beyond the input, and wants equal pads.
      leavesRoundingToMil_ &= window_.strides[axis] <= window_.taps[axis] &&
                              window_.pads[2 * axis] == window_.pads[2 * axis + 1];
    }
    if (isDilated_ || isKnown) window_.settle(x);
    for (int64_t axis = 0; roundsUp && !leavesRoundingToMil_ && axis < window_.rank(); ++axis) {
      const int64_t stride = window_.strides[axis];
      const int64_t start = x.fixedExtent(axis + 2) + window_.pads[2 * axis];
      const int64_t slack = start + window_.pads[2 * axis + 1] - window_.span(axis);
      const int64_t last = (slack + stride - 1) / stride * stride;
      // A window that would start in the padding after the end is left out.
      if (last < start) overhang_[axis] = std::max<int64_t>(last - slack, 0);
    }
  }

  Term largest() const {
    if (!isDilated_) return native(Op::max_pool, x_, widened(window_.pads));
    return combined(Op::maximum, taps(x_, widened(window_.pads), -INFINITY));
  }

  /// Where in `x`, flattened, the first largest element of each window is.
  Term placesOfLargest(const Term& largest, bool isColumnMajor) const {
    if (!isStatic(x_.shape()) || elementCount(x_.shape()) > 1 << 24)
      node_.refuse("the indices of a pool over unknown sizes, or over 16 million elements");
    Shape perm = iota(x_.rank());
    if (isColumnMajor) std::reverse(perm.begin() + 2, perm.end());
    const Term numbers = countTo(x_.emitter().integers({elementCount(x_.shape())})).cast(fp32);
    const Terms places = taps(numbers.reshape(permuted(x_.shape(), perm)).transpose(perm),
                              widened(window_.pads), -1);
    const Terms values = taps(x_, widened(window_.pads), -INFINITY);
    Term found = places.back();
    for (auto i = std::ssize(values) - 1; i-- > 0;)
      found = select(both(equal(values[i], largest), atMost(0, places[i])), places[i], found);
    return found.cast(int32);
  }

  Term mean(bool countsPadding) const {
    const bool overhangs = overhang_ != Shape(window_.rank());
    if (!isDilated_ && !(countsPadding && overhangs))
      return native(Op::avg_pool, x_, widened(window_.pads),
                    {{"exclude_padding_from_average", !countsPadding}});
    const Shape onlyOverhang = widened(Shape(2 * window_.rank()));
    if (!isDilated_) {
      return native(Op::avg_pool, x_.apply(Op::pad, {{"pad", window_.pads}}), onlyOverhang,
                    {{"exclude_padding_from_average", true}});
    }
    const Term ones = x_.emitter().fill(x_.sizes(2, x_.rank()), x_.dtype(), 1).unsqueeze({0, 1});
    const Term counted =
        ones.apply(Op::pad, {{"pad", window_.pads}, {"constant_val", countsPadding ? 1.0 : 0.0}});
    return sum() / combined(Op::add, taps(counted, onlyOverhang, 0));
  }

  Term sum() const {
    if (isDilated_) return combined(Op::add, taps(x_, widened(window_.pads), 0));
    if (leavesRoundingToMil_) node_.refuse("'ceil_mode' over unknown sizes");
    const auto count = static_cast<double>(elementCount(window_.taps));
    return native(Op::avg_pool, x_, widened(window_.pads)) * count;
  }

 private:
  /// With room for the windows that `ceil_mode` lets overhang.
  Shape widened(Shape pads) const {
    for (int64_t axis = 0; axis < window_.rank(); ++axis) pads[2 * axis + 1] += overhang_[axis];
    return pads;
  }

  Term native(Op op, const Term& x, const Shape& pads, Arguments arguments = {}) const {
    SlidingWindow window = window_;
    window.pads = pads;
    llvm::append_range(arguments, window.arguments());
    arguments.insert(arguments.end(),
                     {{"kernel_sizes", window.taps}, {"ceil_mode", leavesRoundingToMil_}});
    return x.apply(op, arguments);
  }

  /// For each place in the kernel, what every window has there.
  Terms taps(const Term& x, const Shape& pads, double border) const {
    constexpr int64_t mostTaps = 1024;
    if (elementCount(window_.taps) > mostTaps) node_.refuse("such a pool with over 1,024 taps");
    Terms parts{x.apply(Op::pad, {{"pad", pads}, {"constant_val", border}})};
    for (int64_t axis = 0; axis < window_.rank(); ++axis) {
      Terms finer;
      for (const Term& part : parts) {
        for (int64_t tap = 0; tap < window_.taps[axis]; ++tap) {
          const int64_t first = tap * window_.dilations[axis],
                        left = window_.span(axis) - 1 - first;
          finer.push_back(
              part.slice(axis + 2, first, left == 0 ? INT32_MAX : -left, window_.strides[axis]));
        }
      }
      parts = std::move(finer);
    }
    return parts;
  }

  static Term combined(Op op, const Terms& parts) {
    Term result = parts.front();
    for (const Term& part : llvm::drop_begin(parts)) result = binary(op, result, part);
    return result;
  }

  const Node& node_;
  Term x_;
  SlidingWindow window_;
  Shape overhang_;
  bool isDilated_ = false, leavesRoundingToMil_ = false;
};

Results maxPool(const Node& node) {
  const Term x = node[0];
  const Pool pool(node, isFloat(x.dtype()) ? x : x.cast(fp32));
  const Term largest = pool.largest();
  const bool isColumnMajor = node.flag("storage_order");
  return {largest.cast(x.dtype()),
          node.wants(1) ? pool.placesOfLargest(largest, isColumnMajor) : Term()};
}

Shape spatialAxesOf(const Node& node) {
  node.requireRank(0, 3, limits::rank);
  const Shape all = iota(node[0].rank());
  return {all.begin() + 2, all.end()};
}

template <bool isGlobal>
Results normPool(const Node& node) {
  const auto p = static_cast<double>(node.count("p", 2));
  const Term powers = binary(Op::pow, node[0].apply(Op::abs), p);
  const Term sums =
      isGlobal ? powers.reduce(Op::reduce_sum, spatialAxesOf(node)) : Pool(node, powers).sum();
  return binary(Op::pow, sums, 1 / p);
}

}  // namespace

Operators poolingOperators() {
  static constexpr Operator all[] = {
      {"AveragePool",
       [](const Node& n) -> Results { return Pool(n, n[0]).mean(n.flag("count_include_pad")); },
       "Up to 3 spatial axes"},
      {"GlobalAveragePool",
       [](const Node& n) -> Results { return n[0].reduce(Op::reduce_mean, spatialAxesOf(n)); }},
      {"GlobalLpPool", normPool<true>},
      {"GlobalMaxPool",
       [](const Node& n) -> Results { return n[0].reduce(Op::reduce_max, spatialAxesOf(n)); }},
      {"LpPool", normPool<false>, "Up to 3 spatial axes"},
      {"MaxPool", maxPool, "Up to 3 spatial axes"},
  };
  return all;
}

}  // namespace milane::grammar::onnx
