// Takes the same steps on a deferred tensor and on a plain one, which must give the same bytes.
#include "ir/tensor/deferred.h"

#include <algorithm>
#include <atomic>

#include "harness/checks.h"
#include "harness/random/dice.h"
#include "ir/tensor/elements.h"
#include "support/diagnostics.h"
#include "support/parallel.h"

namespace milane::ir {
namespace {

using test::random::Dice;

Tensor noise(Dice& dice, const Shape& shape, DType dtype) {
  Buffer<double> values(shape);
  std::ranges::generate(values, [&] { return dice.uniform(-100, 100); });
  return values.finish().to(dtype);
}

/// Another shape with as many elements, which may cut across the axes of `shape`.
Shape regrouped(Dice& dice, const Shape& shape) {
  Shape result(dice.between(1, 4), 1);
  int64_t left = elementCount(shape);
  for (int64_t factor = 2; left > 1; ++factor) {
    for (; left % factor == 0; left /= factor) result[dice.below(rankOf(result))] *= factor;
  }
  return result;
}

std::function<Tensor(const Tensor&)> someStep(Dice& dice, const Tensor& like) {
  const Shape& shape = like.shape();
  const int64_t axis = dice.below(rankOf(shape));
  switch (dice.below(isFloat(like.dtype()) ? 5 : 4)) {
    case 0: return [to = regrouped(dice, shape)](const Tensor& x) { return x.reshaped(to); };
    case 1:
      return [perm = dice.shuffled(iota(rankOf(shape)))](const Tensor& x) {
        return transposed(x, perm);
      };
    case 2: {
      const int64_t step = dice.pick({1, 1, 1, 2, -1});
      const int64_t skipped = dice.below((shape[axis] + 3) / 4);
      const int64_t count = (shape[axis] - skipped - 1) / std::abs(step) + 1;
      const Window window =
          Window::whole(shape).slice(axis, step < 0 ? count - 1 : skipped, count, step);
      return [window](const Tensor& x) { return extract(x, window); };
    }
    case 3:
      return [to = dice.pick({fp16, fp16, fp32, DType::int8, DType::int4})](const Tensor& x) {
        return x.to(to);
      };
    default: {
      Shape along(shape.size(), 1);
      along[axis] = shape[axis];
      return [factors = noise(dice, along, DType::fp64)](const Tensor& x) {
        return scaled(x, factors);
      };
    }
  }
}

TEST(Deferred, GivesTheBytesOfTheSameStepsTakenAtOnce) {
  int stillDeferred = 0;
  for (std::uint64_t seed = 1; seed <= 300; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Shape shape{dice.between(1, 6), dice.between(40, 150), dice.between(1, 3),
                      dice.between(40, 90)};
    Tensor plain = noise(dice, shape, dice.pick({fp32, fp32, fp16, DType::int8}));
    Tensor deferred = defer(plain);
    for (int64_t steps = dice.between(1, 5); steps > 0; --steps) {
      const auto step = someStep(dice, plain);
      plain = step(plain);
      deferred = step(deferred);
    }
    ASSERT_EQ(Deferred::of(plain), nullptr);
    ASSERT_EQ(byteCount(deferred), std::ssize(plain.bytes()));
    stillDeferred += Deferred::of(deferred) ? 1 : 0;

    const int64_t first = dice.below(byteCount(plain)) / 4 * 4;
    std::vector<std::byte> scratch(dice.below(byteCount(plain) - first) / 4 * 4);
    ASSERT_TRUE(std::ranges::equal(readBytes(deferred, first, scratch),
                                   plain.bytes().subspan(first, scratch.size())));
    ASSERT_TRUE(deferred == plain);
    ASSERT_TRUE(std::ranges::equal(deferred.bytes(), plain.bytes()));
  }
  EXPECT_GT(stillDeferred, 100);
}

TEST(Deferred, TellsAMereTranspositionFromAnyOtherStep) {
  Dice dice(1);
  const Tensor plain = noise(dice, {512, 512}, fp32);
  const Tensor turned = transposed(defer(plain), Shape{1, 0});
  EXPECT_EQ(untransposed(turned).value_or(Tensor()).bytes().data(), plain.bytes().data());
  const Tensor part = extract(turned, Window::whole(turned.shape()).slice(1, 0, 256));
  for (const Tensor& other :
       {plain, defer(plain), part, turned.to(fp16), turned.reshaped({256, 1024}),
        scaled(turned, scalarTensor(DType::fp64, 2))}) {
    EXPECT_FALSE(untransposed(other));
  }
}

TEST(Deferred, RunsCoverTheElementsThatItTakesAndNoOthers) {
  std::vector<float> values(600UL * 500);
  values[599 * 500 + 250] = 7;
  const Tensor turned = transposed(defer(Tensor({600, 500}, values)), Shape{1, 0});
  const auto holdsSeven = [&](int64_t first, int64_t count) {
    const Tensor part = extract(turned, Window::whole({500, 600}).slice(0, first, count));
    EXPECT_NE(Deferred::of(part), nullptr);
    return anyRun(part, [](std::span<const std::byte> run) {
      const std::span elements(reinterpret_cast<const float*>(run.data()), run.size() / 4);
      return std::ranges::count(elements, 7) > 0;
    });
  };
  EXPECT_TRUE(holdsSeven(0, 251));
  EXPECT_FALSE(holdsSeven(0, 250));
  EXPECT_FALSE(holdsSeven(251, 249));
}

}  // namespace
}  // namespace milane::ir
