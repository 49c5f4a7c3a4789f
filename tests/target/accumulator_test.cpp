// The vectorised accumulator against the five rules, written out plainly.
#include <cmath>
#include <random>

#include "harness/checks.h"
#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/vectors.h"
#include "support/on_exit.h"
#include "target/sim/numbers.h"
#include "target/sim/products.h"

namespace milane::target::sim {
namespace {

int exponentOf(Bits bits) { return std::max((bits >> 10) & 31, 1) - 15; }

Bits plainSum(const Bits* row, const Bits* column, int64_t inner) {
  int64_t sum = 0;
  for (int64_t k = 0; k < inner; ++k) {
    if (exponentOf(row[k]) + exponentOf(column[k]) <= -17) continue;
    sum += std::llround(static_cast<double>(read(row[k])) * read(column[k]) * 65536);
    if (std::abs(sum) >= int64_t{1} << 31) return sum > 0 ? 0x7C00 : 0xFC00;
  }
  return round16(static_cast<double>(sum) / 65536);
}

/// Exponent fields from `least` to `most`. With `edges`, some elements are edge values.
Tensor randomHalves(const Shape& shape, int least, int most, bool edges, std::mt19937& random) {
  constexpr Bits edgeValues[] = {0,      0x8000, 1,      0x3FF,  0x400, 0x7BFF,
                                 0x7C00, 0xFC00, 0x7E00, 0x7FFF, 0x3800};
  ir::RawBuffer buffer(fp16, shape);
  for (Bits& bits : std::span(reinterpret_cast<Bits*>(buffer.bytes()), buffer.size())) {
    // Short fractions make ties.
    const unsigned fraction = random() % 2 == 0 ? 0x83FF : 0x8300;
    bits = (random() & fraction) | (least + random() % (most - least + 1)) << 10;
    if (edges && random() % 64 == 0) bits = edgeValues[random() % std::size(edgeValues)];
  }
  return buffer.finish();
}

TEST(Accumulator, AgreesWithThePlainRulesOnEverySetOfInstructions) {
  const OnExit restore([] { ir::limitVectors(ir::Vectors::avx512); });
  std::mt19937 random(7);
  constexpr std::pair<int, int> exponents[] = {{0, 10}, {4, 16}, {10, 20}, {18, 23}, {0, 30}};
  for (const auto vectors : {ir::Vectors::baseline, ir::Vectors::avx2, ir::Vectors::avx512}) {
    ir::limitVectors(vectors);
    for (int round = 0; round < 20; ++round) {
      const auto [least, most] = exponents[round % 5];
      const int64_t rows = round == 0 ? 261 : 1 + random() % 11;
      const int64_t columns = 1 + random() % 150;
      const int64_t inner = 1 + random() % 40;
      const Tensor x = randomHalves({rows, inner}, least, most, round >= 10, random);
      const Tensor y = randomHalves({columns, inner}, least, most, round >= 10, random);
      const Tensor product = matrixProduct(x, false, y, true);
      for (int64_t i = 0; i < rows * columns; ++i) {
        ASSERT_EQ(bitsOf(product)[i],
                  plainSum(bitsOf(x) + i / columns * inner, bitsOf(y) + i % columns * inner, inner))
            << "round " << round << ", element " << i;
      }
    }
  }
}

TEST(Numbers, EveryFiniteValueSurvivesAndEveryTieGoesAwayFromZero) {
  for (Bits bits = 0; bits < infinityBits; ++bits) {
    const double tie = (static_cast<double>(read(bits)) + read(bits + 1)) / 2;
    ASSERT_EQ(round16(read(bits)), bits);
    ASSERT_EQ(round16(-tie), (bits + 1) | signBit);
    ASSERT_EQ(round16(std::nextafter(tie, 0.0)), bits);
  }
  EXPECT_EQ(read(0x7E00), 98304);
  EXPECT_EQ(round16(-0.0F), 0);
  EXPECT_EQ(round16(NAN), 0);
  EXPECT_EQ(round16(1e300), infinityBits);
}

}  // namespace
}  // namespace milane::target::sim
