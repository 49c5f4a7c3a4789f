#include "ir/tensor/kernels/reduction.h"

#include <cmath>
#include <functional>

#include "ir/tensor/kernels/map.h"

namespace milane::ir {
namespace {

template <class In, class Term>
Tensor meanOfTerms(const Tensor& x, Ints axes, Term term) {
  const auto count = static_cast<double>(elementCount(permuted(x.shape(), axes)));
  return mapElements<double>(reduce<In>(x, axes, 0.0, term, std::plus()),
                             [count](double sum) { return sum / count; });
}

/// Subtracts in fp64, so that a large mean does not swamp small deviations from it.
Tensor centred(const Tensor& x, Ints axes) {
  const Elements<float> input(x);
  const Elements<double> means(mean(x, axes));
  Buffer<float> result(x.shape());
  forEachRow(x.shape(), denseStrides(x.shape()), broadcastStrides(means.shape(), x.shape()),
             [&](int64_t at, int64_t atMean, int64_t length, int64_t, int64_t meanStep) {
               const float* in = input.data() + at;
               const double* centre = means.data() + atMean;
               float* out = result.data() + at;
               if (meanStep == 0) {
                 std::transform(in, in + length, out, [c = *centre](float v) { return v - c; });
               } else {
                 std::transform(in, in + length, centre, out, std::minus());
               }
             });
  return result.finish();
}

}  // namespace

Shape collapsed(Shape shape, Ints axes) {
  for (int64_t axis : axes) shape[axis] = 1;
  return shape;
}

Tensor mean(const Tensor& x, Ints axes) {
  const auto itself = [](double value) { return value; };
  return isFloat(x.dtype()) ? meanOfTerms<float>(x, axes, itself)
                            : meanOfTerms<double>(x, axes, itself);
}

Tensor standardisedRows(const Tensor& x, int64_t size, double epsilon, const float* gamma,
                        const float* beta) {
  const Elements<float> input(x);
  Buffer<float> result(x.shape(), Unfilled{});
  parallelItems(x.size() / size, 2 * size, [&](int64_t row) {
    vectorised([=, in = input.data() + row * size, out = result.data() + row * size](auto) {
      const auto meanOf = [size](auto term) {
        return foldInLanes(size, 0.0, term, std::plus()) / static_cast<double>(size);
      };
      const double centre = meanOf([=](int64_t i) { return in[i]; });
      for (int64_t i = 0; i < size; ++i) out[i] = static_cast<float>(in[i] - centre);
      const double variance = meanOf([=](int64_t i) { return double{out[i]} * out[i]; });
      const auto spread = static_cast<float>(std::sqrt(variance + epsilon));
      for (int64_t i = 0; i < size; ++i) out[i] /= spread;
      for (int64_t i = 0; gamma && i < size; ++i) out[i] *= gamma[i];
      for (int64_t i = 0; beta && i < size; ++i) out[i] += beta[i];
    });
  });
  return result.finish();
}

Tensor standardised(const Tensor& x, Ints axes, double epsilon) {
  const auto isAmongLast = [&](int64_t axis) { return axis >= rankOf(x.shape()) - rankOf(axes); };
  if (x.size() > 0 && std::ranges::all_of(axes, isAmongLast)) {
    return standardisedRows(x, elementCount(permuted(x.shape(), axes)), epsilon);
  }
  const Tensor deviation = centred(x.to(fp32), axes);
  const Tensor variance = meanOfTerms<float>(deviation, axes, [](double d) { return d * d; });
  const Tensor spread =
      mapElements<double>(variance, [=](double v) { return std::sqrt(v + epsilon); });
  return zipElements<float>(deviation, spread, x.shape(), std::divides());
}

}  // namespace milane::ir
