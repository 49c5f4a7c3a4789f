// The kernels that are compiled for several sets of vector instructions, on each that this
// processor has, and at sizes that cross their tiles, slabs and tasks.
#include <cmath>
#include <functional>

#include "harness/checks.h"
#include "harness/random/dice.h"
#include "ir/tensor/kernels/activations.h"
#include "ir/tensor/kernels/attention.h"
#include "ir/tensor/kernels/gemm.h"
#include "ir/tensor/kernels/map.h"
#include "ir/tensor/kernels/matmul.h"
#include "ir/tensor/kernels/reduction.h"

namespace milane::test {
namespace {

using namespace ir;

class VectorKernels : public testing::TestWithParam<Vectors> {
 protected:
  void SetUp() override {
    if (GetParam() > bestVectors()) GTEST_SKIP() << "this processor lacks the instructions";
    limitVectors(GetParam());
  }
  void TearDown() override { limitVectors(Vectors::avx512); }

  /// Sums of these are exact in any order.
  std::vector<float> smallIntegers(int64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(dice.below(9)) - 4;
    return values;
  }

  /// Each matrix is wider than its elements, and the result's margin must stay as it is.
  void expectProduct(int64_t rows, int64_t columns, int64_t inner, int variant) {
    const auto viewOf = [](const std::vector<float>& data, int64_t height, int64_t width,
                           bool isTurned) {
      return MatrixView{data.data(), (isTurned ? height : width) + 1, isTurned};
    };
    const auto at = [](MatrixView matrix, int64_t row, int64_t column) {
      return matrix
          .data[matrix.isTransposed ? column * matrix.stride + row : row * matrix.stride + column];
    };
    const std::vector<float> a = smallIntegers((rows + 1) * (inner + 1));
    const std::vector<float> b = smallIntegers((inner + 1) * (columns + 1));
    const MatrixView left = viewOf(a, rows, inner, (variant & 1) != 0);
    const MatrixView right = viewOf(b, inner, columns, (variant & 2) != 0);
    const int64_t stride = columns + 1;
    const std::vector<float> before = smallIntegers((rows + 1) * stride);
    std::vector<float> result = before;
    const Addend addends[] = {
        {}, {before.data(), 1, 0}, {before.data(), 0, 1}, {result.data(), stride, 1}};
    const Addend addend = addends[dice.below(4)];
    multiply({rows, columns, inner, result.data(), stride, addend}, left, right);

    std::vector<float> expected = before;
    for (int64_t i = 0; i < rows * columns; ++i) {
      const int64_t row = i / columns;
      const int64_t column = i % columns;
      float sum = addend.data ? before[row * addend.rowStep + column * addend.columnStep] : 0;
      for (int64_t k = 0; k < inner; ++k) sum += at(left, row, k) * at(right, k, column);
      expected[row * stride + column] = sum;
    }
    ASSERT_TRUE(result == expected)
        << rows << " x " << inner << " x " << columns << ", " << variant;
  }

  /// Over bit patterns at even steps, which include subnormal numbers and NaNs, and the special
  /// ones.
  template <float (*function)(float)>
  static void expectNear(double (*exact)(double), double roundings, float largest = INFINITY) {
    std::vector<float> arguments{0.0F, -0.0F, INFINITY, -INFINITY, 88.72F, 88.73F, -103.9F};
    for (std::uint64_t bits = 0; bits >> 32 == 0; bits += 22'937) {
      arguments.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
    }
    const Elements<float> results(mapFloats<function>(Tensor({std::ssize(arguments)}, arguments)));
    for (int64_t i = 0; i < results.size(); ++i) {
      if (std::isfinite(arguments[i]) && arguments[i] > largest) continue;
      const double wanted = exact(arguments[i]);
      const bool isNear =
          std::abs(results[i] - wanted) <= roundings * (0x1p-24 * std::abs(wanted) + 0x1p-149);
      const bool isRight = std::isnan(wanted)
                               ? std::isnan(results[i])
                               : (isNear || results[i] == static_cast<float>(wanted)) &&
                                     std::signbit(results[i]) == std::signbit(wanted);
      if (!isRight) FAIL() << arguments[i] << " gives " << results[i] << ", not " << wanted;
    }
  }

  random::Dice dice{1};
};

INSTANTIATE_TEST_SUITE_P(Each, VectorKernels,
                         testing::Values(Vectors::baseline, Vectors::avx2, Vectors::avx512));

TEST_P(VectorKernels, ProductsMatchTheirDefinition) {
  for (int variant = 0; variant < 4; ++variant) {
    for (int round = 0; round < 25; ++round) {
      const int64_t rows = dice.below(20);
      const int64_t columns = dice.below(140);
      expectProduct(rows, columns, dice.below(12), variant);
    }
    expectProduct(7, 9, 1100, variant);
    expectProduct(400, 5, 70, variant);
    expectProduct(3, 3400, 20, variant);
    expectProduct(140, 270, 9, variant);
    expectProduct(5, 300, 600, variant);
  }
}

TEST_P(VectorKernels, ARowOfAProductDoesNotDependOnTheOtherRows) {
  const Tensor x = seededTensor(fp32, {40, 700}, 1);
  const Tensor weight = seededTensor(fp32, {30, 700}, 2);
  const auto firstRow = [](const Tensor& t) {
    return extract(t, Window::whole(t.shape()).slice(0, 0, 1));
  };
  EXPECT_EQ(linear(firstRow(x), weight, nullptr), firstRow(linear(x, weight, nullptr)));
}

TEST_P(VectorKernels, ExponentialsAreWithinAFewRoundingsOfLibm) {
  expectNear<exponential>([](double x) { return std::exp(x); }, 2);
  expectNear<hyperbolicTangent>([](double x) { return std::tanh(x); }, 3);
  expectNear<errorFunction>([](double x) { return std::erf(x); }, 4);
  expectNear<complementaryError>([](double x) { return std::erfc(x); }, 8, 2);
  expectNear<complementaryError>([](double x) { return std::erfc(x); }, 80);
}

TEST_P(VectorKernels, GiveTheBytesOfTheBaseline) {
  const Tensor x =
      mapElements<float>(seededTensor(fp32, {3, 70, 77}, 1), [](float v) { return 9 * v; });
  const auto results = [&] {
    return std::vector{mapFloats<sigmoid>(x), mapFloats<errorFunction>(x), softmax(x, 1),
                       softmax(x, 2), standardised(x, Shape{2}, 1e-5)};
  };
  const std::vector<Tensor> found = results();
  limitVectors(Vectors::baseline);
  EXPECT_EQ(found, results());
}

TEST_P(VectorKernels, RowsAndColumnsAgree) {
  const Tensor x = seededTensor(fp32, {300, 170}, 1);
  const Shape swap{1, 0};
  const Tensor turned = transposed(x, swap);
  EXPECT_TRUE(isClose(transposed(softmax(turned, 0), swap), softmax(x, 1), 1e-8));
  EXPECT_TRUE(isClose(transposed(standardised(turned, Shape{0}, 0.1), swap),
                      standardised(x, Shape{1}, 0.1), 1e-6));
}

TEST_P(VectorKernels, AttentionInBlocksIsTheFormula) {
  const Tensor query = seededTensor(fp32, {2, 3, 200, 5}, 1);
  const Tensor key = seededTensor(fp32, {2, 3, 37, 5}, 2);
  const Tensor value = seededTensor(fp32, {2, 3, 37, 4}, 3);
  const Tensor scores = matmul(query, false, key, true);
  for (const Shape& shape : {Shape{37}, {200, 1}, {2, 1, 200, 37}, {3, 1, 37}}) {
    const Tensor mask = seededTensor(fp32, shape, 4);
    const Tensor weights =
        softmax(zipElements<float>(scores, mask, scores.shape(), std::plus()), 3);
    EXPECT_EQ(attend(query, key, value, mask), matmul(weights, false, value, false))
        << shapeText(shape);
  }
}

TEST(ElementRuns, CoverEveryBroadcastAcrossTasks) {
  random::Dice dice(1);
  for (const Shape& shape : {Shape{}, {70'001}, {3, 40'000}, {5, 7, 1, 1500}, {2, 3, 9000, 4}}) {
    for (int round = 0; round < 6; ++round) {
      const auto operand = [&] {
        Shape stretched(shape.begin() + dice.below(rankOf(shape) + 1) / 2, shape.end());
        for (int64_t& size : stretched) size = dice.below(3) == 0 ? 1 : size;
        return seededTensor(fp32, stretched, round);
      };
      const Tensor x = operand();
      const Tensor y = operand();
      std::vector<float> expected = broadcastTo(x, shape).values<float>();
      std::ranges::transform(expected, Elements<float>(broadcastTo(y, shape)), expected.begin(),
                             std::minus());
      ASSERT_TRUE(zipElements<float>(x, y, shape, std::minus()) == Tensor(shape, expected))
          << shapeText(x.shape()) << " and " << shapeText(y.shape());
    }
  }
}

}  // namespace
}  // namespace milane::test
