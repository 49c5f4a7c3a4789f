#include "target/sim/activations.h"

#include <cmath>
#include <mutex>
#include <optional>
#include <vector>

#include "ir/tensor/elements.h"
#include "support/parallel.h"
#include "target/sim/tables.h"

namespace milane::target::sim {
namespace {

/// The table's value at `x`, which its clamps have let pass.
double interpolated(const Table& table, double x) {
  const double place = (x - table.first) / table.step;
  const bool hasTails = table.first < 0;
  if (hasTails && (place <= 0 || place >= 32)) {
    const auto [slope, offset] = x < 0 ? table.left : table.right;
    return written(written(read(slope) * x) + read(offset));
  }
  // It starts from the knot that is nearer to zero.
  const auto near = static_cast<int>(x < 0 ? std::ceil(place) : std::floor(place));
  const double a = read(table.knots[near]);
  const double b = read(table.knots[x < 0 ? near - 1 : near + 1]);
  return written(a + written(std::abs(place - near) * (b - a)));
}

/// `inside()`, unless one of the table's clamps takes `x`.
template <class Inside>
double clamped(const Table& table, double x, Inside inside) {
  if (x <= read(table.low.limit)) return read(table.low.result);
  if (x >= read(table.high.limit)) return read(table.high.result);
  return written(inside());
}

double direct(const Table& table, double x) {
  return clamped(table, x, [&] { return interpolated(table, x); });
}

double powerOfTwo(double x) {
  return clamped(exp2Table, x, [&] {
    const double whole = std::floor(x);
    return std::ldexp(interpolated(exp2Table, x - whole), static_cast<int>(whole));
  });
}

double exponential(double x) { return powerOfTwo(written(x * 1.4423828125)); }

double logarithm(double x) {
  if (x < 0) return 0;
  int exponent = 0;
  const double mantissa = std::frexp(x, &exponent);
  const auto inside = [&] { return interpolated(log2Table, mantissa) + exponent; };
  return written(clamped(log2Table, x, inside) * 0.693359375);
}

double reciprocal(double x) {
  int exponent = 0;
  const double mantissa = std::frexp(std::abs(x), &exponent);
  const auto inside = [&] { return std::ldexp(interpolated(inverseTable, mantissa), -exponent); };
  return std::copysign(clamped(inverseTable, std::abs(x), inside), x);
}

/// `sign` is that of the power: 1 for the root, and -1 for its reciprocal.
double root(const Table& table, double x, int sign) {
  if (x < 0) return 0;
  int exponent = 0;
  std::frexp(x, &exponent);
  const int half = exponent >> 1;
  return clamped(table, x, [&] {
    return std::ldexp(interpolated(table, std::ldexp(x, -2 * half)), sign * half);
  });
}

double valueOf(Activation function, double x) {
  constexpr double softplusLimit = 10.4;
  switch (function) {
    case Activation::sigmoid: return direct(sigmoidTable, x);
    case Activation::silu: return direct(siluTable, x);
    case Activation::gelu: return direct(geluTable, x);
    case Activation::sigmoidGelu: return x * direct(sigmoidTable, written(written(1.702) * x));
    case Activation::tanh: return std::copysign(direct(tanhTable, std::abs(x)), x);
    case Activation::exp2: return powerOfTwo(x);
    case Activation::exp: return exponential(x);
    case Activation::log: return logarithm(x);
    case Activation::inverse: return reciprocal(x);
    case Activation::sqrt: return root(sqrtTable, x, 1);
    case Activation::rsqrt: return root(rsqrtTable, x, -1);
    case Activation::softplus: return x > softplusLimit ? 0 : std::log1p(std::exp(x));
    case Activation::softsign: break;
  }
  return x * reciprocal(written(1 + std::abs(x)));
}

/// The result for each of the 65,536 inputs, worked out when it is first needed.
const std::vector<Bits>& resultsOf(Activation function) {
  struct Results {
    std::once_flag isMade;
    std::vector<Bits> bits;
  };
  static std::array<Results, static_cast<std::size_t>(Activation::softsign) + 1> all;
  Results& results = all[static_cast<std::size_t>(function)];
  std::call_once(results.isMade, [&] {
    for (int bits = 0; bits < 1 << 16; ++bits) {
      results.bits.push_back(round16(valueOf(function, read(static_cast<Bits>(bits)))));
    }
  });
  return results.bits;
}

}  // namespace

Tensor activated(Activation function, const Tensor& x) {
  const Bits* results = resultsOf(function).data();
  ir::RawBuffer result(fp16, x.shape(), ir::Unfilled{});
  const Bits* in = bitsOf(x);
  auto* out = reinterpret_cast<Bits*>(result.bytes());
  parallelRanges(x.size(), elementsPerTask, [&](std::int64_t first, std::int64_t last) {
    std::transform(in + first, in + last, out + first, [&](Bits bits) { return results[bits]; });
  });
  return result.finish();
}

}  // namespace milane::target::sim
