#include "ir/kernels/reduction.h"

#include <cmath>
#include <functional>

#include "ir/kernels/map.h"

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

Tensor standardised(const Tensor& x, Ints axes, double epsilon) {
  const Tensor deviation = centred(x.to(fp32), axes);
  const Tensor variance = meanOfTerms<float>(deviation, axes, [](double d) { return d * d; });
  const Tensor spread =
      mapElements<double>(variance, [=](double v) { return std::sqrt(v + epsilon); });
  return zipElements<float>(deviation, spread, x.shape(), std::divides());
}

}  // namespace milane::ir
