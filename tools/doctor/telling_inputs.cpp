#include "tools/doctor/telling_inputs.h"

#include <cmath>
#include <memory>
#include <numeric>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "ir/tensor/shape.h"
#include "tools/doctor/probe_text.h"

namespace milane::probing {
namespace {

constexpr std::int64_t tellingLength = 128;

Tensor halvesWithBits(const Shape& shape, std::vector<std::uint16_t> bits) {
  const auto owner = std::make_shared<const std::vector<std::uint16_t>>(std::move(bits));
  return Tensor::view(fp16, shape, std::as_bytes(std::span(*owner)), owner);
}

/// `noise` is from -2 to 2.
double tellingElement(std::int64_t row, std::int64_t place, double noise) {
  switch (row) {
    // A sum that is rounded on the way loses the ones after the large term, or groups of them.
    case 0: return place == 0 ? 2048 : 1;
    case 1: return place == 0 ? 4096 : 1;
    case 2: return place == tellingLength - 1 ? 4096 : 1;
    // The sum is 0, but passes fp16's range and the range of the products' accumulator.
    case 3: return place < tellingLength / 2 ? 30000 : -30000;
    // Below a step of that accumulator.
    case 4: return 0x1p-20;
    // The squares pass fp16's range.
    case 5: return 300 + noise;
    // No variance, so that epsilon decides.
    case 6: return 3;
    // A variance that is taken as a difference of means cancels.
    case 7: return 100 + noise / 4;
    // The sum is a tie.
    case 8: return place == 0 ? 2048 : place == 1 ? 1 : 0;
    default:
      return std::ldexp(row / 24 % 2 == 0 ? noise : std::abs(noise),
                        static_cast<int>(row % 24) - 16);
  }
}

}  // namespace

Tensor everyHalf() {
  std::vector<std::uint16_t> bits(std::size_t{1} << 16);
  std::iota(bits.begin(), bits.end(), std::uint16_t{0});
  return halvesWithBits({1, 64, 32, 32}, std::move(bits));
}

// The standard fixes what the engine gives, but not what its distributions make of that.
Tensor scatteredHalves(const Shape& shape, std::uint32_t seed, int least, int most) {
  std::mt19937 engine(seed);
  std::vector<std::uint16_t> bits(ir::elementCount(shape));
  for (std::uint16_t& each : bits) {
    const auto random = static_cast<std::uint32_t>(engine());
    const int exponent = least + static_cast<int>(random >> 16) % (most - least + 1);
    each = static_cast<std::uint16_t>((random & 0x83FF) | ((exponent + 15) << 10));
  }
  return halvesWithBits(shape, std::move(bits));
}

Tensor scatteredCodes(const Shape& shape, std::uint32_t seed) {
  std::mt19937 engine(seed);
  return tabulate(
      shape, [&](std::int64_t) { return static_cast<double>(engine() % 255) - 127; }, DType::int8);
}

Tensor tellingRows(int axis) {
  const Shape shape{1, tellingLength, 1, tellingLength};
  const std::vector<double> noise = scatteredHalves(shape, 1, -3, 0).values<double>();
  return tabulate(shape, [&](std::int64_t i) {
    const std::int64_t row = axis == 3 ? i / tellingLength : i % tellingLength;
    const std::int64_t place = axis == 3 ? i % tellingLength : i / tellingLength;
    return tellingElement(row, place, noise[row * tellingLength + place]);
  });
}

}  // namespace milane::probing
