#include "passes/analysis/ranges/accumulator.h"

#include <algorithm>
#include <cmath>

#include "ir/operation.h"
#include "ir/ops/sliding_window.h"
#include "ir/tensor/kernels/convolution.h"
#include "ir/tensor/kernels/map.h"
#include "ir/tensor/kernels/matmul.h"
#include "ir/tensor/kernels/strided.h"
#include "passes/analysis/ranges/extent.h"

namespace milane::passes {
namespace {

using namespace ir;
using Bias = std::optional<Tensor>;

Bias biasOf(const Call& call) {
  return call.count("bias") > 0 ? Bias(call.tensor("bias")) : std::nullopt;
}

Shape coordinatesOf(int64_t element, Ints shape) {
  Shape index(shape.size());
  for (int64_t axis = rankOf(shape) - 1; axis >= 0; element /= shape[axis--]) {
    index[axis] = element % shape[axis];
  }
  return index;
}

/// Both operands have rank 2 or more. `totals` is computed if it is not given.
Sums matrixSums(const Tensor& x, bool transposeX, const Tensor& y, bool transposeY,
                const Bias& bias, const Tensor* totals) {
  const auto batchOf = [](const Tensor& t) { return Ints(t.shape()).first(t.shape().size() - 2); };
  const int64_t xWidth = x.shape().back();
  const int64_t yWidth = y.shape().back();
  const int64_t xHeight = x.shape().end()[-2];
  const int64_t yHeight = y.shape().end()[-2];
  const int64_t length = transposeX ? xHeight : xWidth;

  // For each axis of the result, how far a step along it moves in each operand.
  Shape shape = *broadcastShapes(batchOf(x), batchOf(y));
  Shape xSteps = broadcastStrides(batchOf(x), shape);
  Shape ySteps = broadcastStrides(batchOf(y), shape);
  for (int64_t& step : xSteps) step *= xHeight * xWidth;
  for (int64_t& step : ySteps) step *= yHeight * yWidth;
  shape.insert(shape.end(), {transposeX ? xWidth : xHeight, transposeY ? yHeight : yWidth});
  xSteps.insert(xSteps.end(), {transposeX ? 1 : xWidth, 0});
  ySteps.insert(ySteps.end(), {0, transposeY ? yWidth : 1});

  const auto evaluate = [=](const Tensor& a, const Tensor& b, const Bias& start) {
    Tensor product = matmul(a, transposeX, b, transposeY);
    return start ? zipElements<float>(product, *start, shape, std::plus()) : product;
  };
  const auto forEachTerm = [=, xs = Elements<float>(x), ys = Elements<float>(y),
                            starts = Elements<float>(bias.value_or(Tensor()))](int64_t element,
                                                                               Sums::Visit visit) {
    const Shape index = coordinatesOf(element, shape);
    const float* a = xs.data();
    const float* b = ys.data();
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      a += index[axis] * xSteps[axis];
      b += index[axis] * ySteps[axis];
    }
    if (bias) visit(starts[index.back()], 1);
    const int64_t xStep = transposeX ? xWidth : 1;
    const int64_t yStep = transposeY ? 1 : yWidth;
    for (int64_t k = 0; k < length; ++k) visit(a[k * xStep], b[k * yStep]);
  };
  return {x,      y,        bias,       totals ? totals->reshaped(shape) : evaluate(x, y, bias),
          length, evaluate, forEachTerm};
}

/// For each tap that falls on `x` at this place of the result, its place in the kernel and in `x`.
std::vector<std::pair<int64_t, int64_t>> tapsAt(Ints place, const Sliding& axes,
                                                bool isTransposed) {
  std::vector<std::pair<int64_t, int64_t>> taps{{0, 0}};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const SlidingAxis& axis = axes[i];
    const int64_t size = isTransposed ? axis.output : axis.input;
    std::vector<std::pair<int64_t, int64_t>> deeper;
    for (const auto& [inKernel, inX] : taps) {
      for (int64_t tap = 0; tap < axis.taps; ++tap) {
        int64_t at = axis.position(place[i], tap);
        if (isTransposed) {
          const int64_t distance = place[i] - axis.position(0, tap);
          at = distance % axis.stride == 0 ? distance / axis.stride : -1;
        }
        if (at >= 0 && at < size) deeper.emplace_back(inKernel * axis.taps + tap, inX * size + at);
      }
    }
    taps = std::move(deeper);
  }
  return taps;
}

Sums convolutionSums(const Call& call, const Tensor& totals, bool isTransposed) {
  const Tensor& x = call.tensor("x");
  const Tensor& weight = call.tensor("weight");
  const Bias bias = biasOf(call);
  const Ints image = spatialSizes(x.shape());
  const Ints kernel = spatialSizes(weight.shape());
  const Sliding axes =
      isTransposed ? spreadWindow(call, image, kernel) : slideWindow(call, image, kernel);
  const int64_t groups = call.integer("groups");
  const int64_t inputs = x.shape()[1] / groups;
  const int64_t outputs = totals.shape()[1] / groups;
  const int64_t imageSize = elementCount(image);
  const int64_t kernelSize = elementCount(kernel);

  const auto evaluate = [=](const Tensor& a, const Tensor& b, const Bias& start) {
    return (isTransposed ? convolveTransposed : convolve)(a, b, start, axes, groups);
  };
  const auto forEachTerm = [=, xs = Elements<float>(x), weights = Elements<float>(weight),
                            starts = Elements<float>(bias.value_or(Tensor()))](int64_t element,
                                                                               Sums::Visit visit) {
    const Shape index = coordinatesOf(element, totals.shape());
    const int64_t output = index[1];
    const auto taps = tapsAt(spatialSizes(index), axes, isTransposed);
    if (bias) visit(starts[output], 1);
    for (int64_t i = 0; i < inputs; ++i) {
      const int64_t channel = output / outputs * inputs + i;
      const int64_t filter =
          isTransposed ? channel * outputs + output % outputs : output * inputs + i;
      const int64_t plane = index[0] * groups * inputs + channel;
      for (const auto& [inKernel, inX] : taps) {
        visit(xs[plane * imageSize + inX], weights[filter * kernelSize + inKernel]);
      }
    }
  };
  return {x, weight, bias, totals, inputs * kernelSize, evaluate, forEachTerm};
}

Tensor magnitudesOf(const Tensor& tensor) {
  return mapElements<float>(tensor, [](float value) { return std::abs(value); });
}

/// The sums that pass the ceiling in the worst order, which takes all the terms of one sign first,
/// each with how far it then gets. The furthest comes first.
std::vector<std::pair<double, int64_t>> suspectsAmong(const Sums& sums) {
  const double start = sums.bias ? extentOf(*sums.bias).largest : 0;
  const double product = extentOf(sums.x).largest * extentOf(sums.weight).largest;
  if (start + static_cast<double>(sums.length) * product < sumOverflow) return {};

  // Positive terms P and negative terms -Q give P + Q here, and P - Q in the total.
  const Elements<float> spans(
      sums.evaluate(magnitudesOf(sums.x), magnitudesOf(sums.weight),
                    sums.bias ? Bias(magnitudesOf(*sums.bias)) : std::nullopt));
  const Elements<float> totals(sums.totals);
  std::vector<std::pair<double, int64_t>> suspects;
  for (int64_t i = 0; i < totals.size(); ++i) {
    const double bound = (static_cast<double>(spans[i]) + std::abs(totals[i])) / 2;
    if (bound >= sumOverflow) suspects.emplace_back(bound, i);
  }
  std::ranges::sort(suspects, std::greater());
  return suspects;
}

/// The accumulator drops a product whose factors' exponents add up to -17 or less.
double inFixedPoint(float a, float b) {
  const double product = static_cast<double>(a) * b;
  if (product == 0) return 0;
  if (std::abs(product) < 0x1p-15 && std::ilogb(a) + std::ilogb(b) <= -17) return 0;
  return std::round(product * 0x1p16) * 0x1p-16;
}

}  // namespace

std::optional<Sums> sumsOf(const Call& call, const Tensor& result) {
  if (!isFloat(result.dtype()) || result.size() == 0) return std::nullopt;
  const Operation& op = call.op();
  if (op.is(Op::conv) || op.is(Op::conv_transpose)) {
    return convolutionSums(call, result, op.is(Op::conv_transpose));
  }
  const auto isVector = [&](std::string_view param) { return call.rank(param) == 1; };
  const auto rowsOf = [&](std::string_view param) {
    const Tensor& x = call.tensor(param);
    return isVector(param) ? x.reshaped({1, x.size()}) : x;
  };
  if (op.is(Op::linear)) {
    return matrixSums(rowsOf("x"), false, call.tensor("weight"), true, biasOf(call), &result);
  }
  if (op.is(Op::matmul)) {
    return matrixSums(rowsOf("x"), !isVector("x") && call.flag("transpose_x"), rowsOf("y"),
                      isVector("y") || call.flag("transpose_y"), std::nullopt, &result);
  }
  if (op.is(Op::einsum)) {
    const Shape order = call.rank("values") == 3 ? Shape{1, 0, 2} : Shape{0, 2, 1, 3};
    const Tensor totals = transposed(result, order);
    return matrixSums(transposed(call.tensor("values", 0), order), false,
                      transposed(call.tensor("values", 1), order), false, std::nullopt, &totals);
  }
  if (op.is(Op::scaled_dot_product_attention)) {
    const float root = std::sqrt(static_cast<float>(call.shape("query").back()));
    return matrixSums(mapElements<float>(call.tensor("query"), [=](float q) { return q / root; }),
                      false, call.tensor("key"), true, std::nullopt, nullptr);
  }
  return std::nullopt;
}

std::optional<SumOverflow> findOverflow(const Sums& sums) {
  using enum SumOverflow::Kind;
  // About a second's work.
  constexpr int64_t mostTerms = int64_t{1} << 28;
  const double largest = extentOf(sums.totals).largest;
  if (largest >= sumOverflow) return SumOverflow{total, largest, largest};

  const Elements<float> totals(sums.totals);
  std::optional<SumOverflow> worst;
  int64_t terms = 0;
  for (const auto& [limit, element] : suspectsAmong(sums)) {
    if (worst && limit <= worst->magnitude) break;
    if (terms > mostTerms) return worst.value_or(SumOverflow{bound, limit, totals[element]});
    terms += sums.length;
    double sum = 0;
    double peak = 0;
    sums.forEachTerm(element, [&](float a, float b) {
      sum += static_cast<double>(a) * b;
      peak = std::max(peak, std::abs(sum));
    });
    if (peak >= (worst ? worst->magnitude : sumOverflow)) worst = {running, peak, totals[element]};
  }
  return worst;
}

double fixedPointError(const Sums& sums) {
  constexpr int64_t mostSamples = 256;
  // A prime above the limit on elements, so its multiples repeat no element and favour no row.
  constexpr int64_t scatter = 1'099'511'628'211;
  const int64_t count = sums.totals.size();
  double signal = 0;
  double noise = 0;
  for (int64_t i = 0; i < std::min(count, mostSamples); ++i) {
    double exact = 0;
    double fixed = 0;
    sums.forEachTerm(i * scatter % count, [&](float a, float b) {
      exact += static_cast<double>(a) * b;
      fixed += inFixedPoint(a, b);
    });
    signal += exact * exact;
    noise += (fixed - exact) * (fixed - exact);
  }
  return signal == 0 ? 0 : std::sqrt(noise / signal);
}

}  // namespace milane::passes
