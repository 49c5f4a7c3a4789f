#include "target/sim/numbers.h"

#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/vectors.h"
#include "support/parallel.h"

namespace milane::target::sim {
namespace {

using namespace ir;

template <class In, class Out, class Function>
Tensor mapped(const Tensor& x, DType dtype, Function function) {
  RawBuffer result(dtype, x.shape(), Unfilled{});
  const auto* in = reinterpret_cast<const In*>(x.bytes().data());
  auto* out = reinterpret_cast<Out*>(result.bytes());
  parallelRanges(x.size(), elementsPerTask, [&](int64_t first, int64_t last) {
    vectorised([=](auto) { std::transform(in + first, in + last, out + first, function); });
  });
  return result.finish();
}

}  // namespace

Tensor readAll(const Tensor& x) {
  return mapped<Bits, float>(x.to(fp16), fp32, [](Bits bits) { return read(bits); });
}

Tensor roundAll(const Tensor& x) {
  const auto round = [](auto value) { return round16(value); };
  return x.dtype() == fp32 ? mapped<float, Bits>(x, fp16, round)
                           : mapped<double, Bits>(x, fp16, round);
}

}  // namespace milane::target::sim
