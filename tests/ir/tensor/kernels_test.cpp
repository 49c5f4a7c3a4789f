// The kernels against naive loops, on inputs too many or too large for a `.mil` file.
#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "harness/checks.h"
#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/convolution.h"
#include "ir/tensor/kernels/reduction.h"
#include "ir/tensor/kernels/small_float.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::test {
namespace {

using namespace ir;
using Bytes = std::vector<std::uint8_t>;
using Doubles = std::vector<double>;

template <class T>
Tensor vectorOf(const std::vector<T>& values) {
  return Tensor({std::ssize(values)}, values);
}

Bytes bytesOf(const Tensor& tensor) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(tensor.bytes().data());
  return {first, first + tensor.bytes().size()};
}

Doubles rounded(const Doubles& values, DType dtype) {
  return vectorOf(values).to(dtype).values<double>();
}

TEST(Conversion, EveryFp16PatternWidensToItsValueAndComesBack) {
  RawBuffer buffer(fp16, {1 << 16});
  auto* patterns = reinterpret_cast<std::uint16_t*>(buffer.bytes());
  std::iota(patterns, patterns + buffer.size(), 0);
  const Tensor halves = buffer.finish();
  const Elements<float> wide(halves);
  const Tensor back = halves.to(fp32).to(fp16);
  for (int bits = 0; bits < 1 << 16; ++bits) {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    if (exponent == 31 && fraction != 0) {
      ASSERT_TRUE(std::isnan(wide[bits]) && std::isnan(decodeSmallFloat(fp16, bits))) << bits;
      continue;
    }
    const double magnitude = exponent == 31  ? INFINITY
                             : exponent == 0 ? std::ldexp(fraction, -24)
                                             : std::ldexp(1024 + fraction, exponent - 25);
    const double value = bits >> 15 ? -magnitude : magnitude;
    ASSERT_EQ(std::bit_cast<int>(wide[bits]), std::bit_cast<int>(static_cast<float>(value)));
    ASSERT_EQ(decodeSmallFloat(fp16, bits), value) << bits;
    ASSERT_EQ(reinterpret_cast<const std::uint16_t*>(back.bytes().data())[bits], bits);
  }
}

TEST(Conversion, SmallFloatsRoundToNearestWithTiesToEven) {
  for (DType dtype : {fp16, DType::bf16, DType::fp8e4m3fn, DType::fp8e5m2}) {
    std::vector<float> given;
    Doubles expected;
    for (int bits = 0; std::isfinite(decodeSmallFloat(dtype, bits + 1)); ++bits) {
      const double low = decodeSmallFloat(dtype, bits);
      const double high = decodeSmallFloat(dtype, bits + 1);
      const auto tie = static_cast<float>((low + high) / 2);
      given.insert(given.end(), {std::nextafter(tie, 0.0F), -tie, std::nextafter(tie, INFINITY)});
      expected.insert(expected.end(), {low, bits % 2 == 0 ? -low : -high, high});
    }
    EXPECT_EQ(expected.back(), highestValue(dtype));
    // From fp32, fp16 takes the processor's vector path; from fp64, encodeSmallFloat.
    const Tensor narrowed = vectorOf(given).to(dtype);
    EXPECT_TRUE(narrowed.values<double>() == expected) << toString(dtype);
    EXPECT_EQ(vectorOf(given).to(DType::fp64).to(dtype), narrowed);
  }
}

TEST(Conversion, RoundsOnceAndOverflowsToInfinity) {
  EXPECT_EQ(rounded({2049 + 1e-9, 65519.99, 65520, -1e300, 1e-300}, fp16),
            (Doubles{2050, 65504, INFINITY, -INFINITY, 0}));
  EXPECT_EQ(vectorOf<float>({65520}).to(fp16).values<double>(), Doubles{INFINITY});
  EXPECT_TRUE(std::isnan(rounded({NAN}, fp16)[0]));
  EXPECT_TRUE(std::isnan(rounded({465}, DType::fp8e4m3fn)[0]));
}

TEST(Conversion, FloatsSaturateAndIntegersWrap) {
  const Doubles floats{-1e30, -2.9, NAN, 2.9, INFINITY};
  EXPECT_EQ(rounded(floats, int32), (Doubles{INT32_MIN, -2, 0, 2, INT32_MAX}));
  EXPECT_EQ(rounded(floats, DType::uint8), (Doubles{0, 0, 0, 2, 255}));
  EXPECT_EQ(rounded(floats, DType::int4), (Doubles{-8, -2, 0, 2, 7}));
  EXPECT_EQ(rounded({0, -0.0, 0.25, NAN}, boolean), (Doubles{0, 0, 1, 1}));
  EXPECT_EQ(vectorOf(floats).values<int64_t>(), (Shape{INT64_MIN, -2, 0, 2, INT64_MAX}));
  const Tensor whole = vectorOf<int>({-1, 8, 256});
  EXPECT_EQ(whole.to(DType::uint8).values<int64_t>(), (Shape{255, 8, 0}));
  EXPECT_EQ(whole.to(DType::int4).values<int64_t>(), (Shape{-1, -8, 0}));
  EXPECT_EQ(whole.to(boolean).values<int64_t>(), (Shape{1, 1, 1}));
}

TEST(Conversion, NarrowIntegersPackFromTheLowestBit) {
  EXPECT_EQ(bytesOf(vectorOf<int>({1, -2, 7}).to(DType::int4)), (Bytes{0xE1, 0x07}));
  EXPECT_EQ(bytesOf(vectorOf<int>({1, 0, 1, 1}).to(DType::uint1)), Bytes{0b1101});
  EXPECT_EQ(bytesOf(vectorOf<int>({1, 2, 7}).to(DType::uint3)), (Bytes{0b11'010'001, 1}));
  EXPECT_EQ(bytesOf(vectorOf<int>({63, 5}).to(DType::uint6)), (Bytes{0b01'111111, 1}));
  for (DType dtype : {DType::uint1, DType::uint2, DType::uint3, DType::uint4, DType::uint6}) {
    Shape values = iota(1001);
    for (int64_t& value : values) value = value * 37 / 5 % (1 << bitWidth(dtype));
    EXPECT_EQ(vectorOf(values).to(dtype).values<int64_t>(), values) << toString(dtype);
  }
}

TEST(Tensors, RefuseDataThatDoesNotFit) {
  EXPECT_TRUE(failsWith([] { Tensor({2, 2}, Doubles(3)); }, "bad-tensor", "has 4 elements"));
  EXPECT_TRUE(failsWith([] { Tensor::zeros(fp32, {6}).reshaped({4}); }, "bad-tensor"));
  EXPECT_TRUE(failsWith([] { Tensor::zeros(fp32, {unknownSize}); }, "bad-tensor"));
  EXPECT_TRUE(failsWith([] { Tensor::zeros(fp32, Shape(4, INT32_MAX)); }, "limit-exceeded"));
  EXPECT_TRUE(failsWith([] { stringTensor("1").to(fp32); }, "bad-tensor", "cannot convert"));
}

/// Seeded choices that are the same on every platform.
class Kernels : public testing::Test {
 protected:
  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_() % (most - least + 1));
  }

  /// Some axes are long enough for the tiled and unrolled paths.
  Shape someShape() {
    constexpr int64_t sizes[] = {1, 1, 2, 3, 3, 9, 35, 0};
    while (true) {
      Shape shape(between(1, 4));
      for (int64_t& size : shape) size = sizes[between(0, 7)];
      if (elementCount(shape) < 3000) return shape;
    }
  }

  Tensor someTensor(DType dtype, const Shape& shape) {
    return seededTensor(dtype, shape, random_());
  }

 private:
  std::mt19937 random_{1};
};

Shape indexAt(int64_t position, Ints shape) {
  Shape index(shape.size());
  for (int64_t axis = rankOf(shape) - 1; axis >= 0; position /= shape[axis--]) {
    index[axis] = position % shape[axis];
  }
  return index;
}

TEST_F(Kernels, WindowsReadAndWriteThePlacesTheyName) {
  constexpr DType dtypes[] = {DType::uint2, DType::int8, fp16, fp32, DType::fp64};
  for (int round = 0; round < 200; ++round) {
    const Tensor x = someTensor(dtypes[round % 5], someShape());
    Window window = Window::whole(x.shape());
    for (int64_t axis = 0; axis < rankOf(x.shape()); ++axis) {
      const int64_t step = between(1, 2);
      const int64_t size = x.shape()[axis];
      const int64_t kind = between(0, 3);
      if (kind == 0) window.slice(axis, size - 1, (size + step - 1) / step, -step);
      if (kind == 1) window.slice(axis, size % 2, size / 2, step);
      const int64_t other = between(0, axis);
      std::swap(window.shape[axis], window.shape[other]);
      std::swap(window.strides[axis], window.strides[other]);
    }
    const Tensor update = someTensor(x.dtype(), window.shape);
    const Doubles updates = update.values<double>();
    Doubles written = x.values<double>();
    Doubles read;
    Shape places;
    for (int64_t i = 0; i < update.size(); ++i) {
      const Shape index = indexAt(i, window.shape);
      places.push_back(
          std::inner_product(index.begin(), index.end(), window.strides.begin(), window.offset));
      read.push_back(std::exchange(written.at(places.back()), updates[i]));
    }
    const Tensor expected = Tensor(window.shape, read).to(x.dtype());
    ASSERT_EQ(extract(x, window), expected) << round;
    ASSERT_EQ(take(x, places, window.shape), expected) << round;
    ASSERT_EQ(overwrite(x, window, update), Tensor(x.shape(), written).to(x.dtype())) << round;
  }
}

TEST_F(Kernels, TransposeCrossesTileEdges) {
  const Tensor x = Tensor({33, 2, 70}, iota(int64_t{33} * 2 * 70)).to(int32);
  const Shape moved = transposed(x, Shape{2, 1, 0}).values<int64_t>();
  for (int64_t i = 0; i < x.size(); ++i) {
    const Shape at = indexAt(i, Shape{70, 2, 33});
    ASSERT_EQ(moved[i], (at[2] * 2 + at[1]) * 70 + at[0]);
  }
}

TEST_F(Kernels, MeansMatchANaiveSumOverAnyAxes) {
  for (int round = 0; round < 100; ++round) {
    const Tensor x = someTensor(fp32, someShape());
    Shape axes = iota(rankOf(x.shape()));
    std::erase_if(axes, [&](int64_t) { return between(0, 1) == 0; });
    const Shape kept = collapsed(x.shape(), axes);
    const Doubles values = x.values<double>();
    Doubles sums(elementCount(kept));
    for (int64_t i = 0; i < x.size(); ++i) {
      const Shape index = indexAt(i, x.shape());
      int64_t place = 0;
      for (std::size_t a = 0; a < kept.size(); ++a) place = place * kept[a] + index[a] % kept[a];
      sums[place] += values[i];
    }
    for (double& sum : sums) sum /= static_cast<double>(elementCount(permuted(x.shape(), axes)));
    ASSERT_TRUE(isClose(mean(x, axes), Tensor(kept, sums), 1e-12)) << round;
  }
}

TEST_F(Kernels, MeansStayAccurateOverLongAxes) {
  const Tensor x = broadcastTo(scalarTensor(fp32, 0.1), {1 << 20, 2});
  EXPECT_EQ(mean(x, Shape{0}).values<float>(), std::vector(2, 0.1F));
  EXPECT_EQ(mean(x, Shape{0, 1}).values<float>(), std::vector{0.1F});
}

/// One element of a convolution, from the definition.
double convolvedAt(const Shape& at, const Elements<float>& x, const Elements<float>& weight,
                   const Sliding& axes, int64_t groups) {
  const Ints filter = Ints(weight.shape()).subspan(1);
  const int64_t firstChannel = at[1] / (weight.shape()[0] / groups) * filter[0];
  const int64_t size = elementCount(filter);
  double sum = 0;
  for (int64_t i = 0; i < size; ++i) {
    const Shape tap = indexAt(i, filter);
    int64_t place = at[0] * x.shape()[1] + firstChannel + tap[0];
    bool isInside = true;
    for (std::size_t a = 0; a < axes.size(); ++a) {
      const int64_t p =
          at[a + 2] * axes[a].stride + tap[a + 1] * axes[a].dilation - axes[a].padBefore;
      isInside &= p >= 0 && p < axes[a].input;
      place = place * axes[a].input + p;
    }
    if (isInside) sum += x[place] * weight[at[1] * size + i];
  }
  return sum;
}

/// Compares the last element of the result and about `samples` others, evenly spread.
void expectConvolution(Sliding axes, int64_t groups, int64_t channels, int64_t filters,
                       int64_t samples) {
  Shape input{2, groups * channels};
  Shape kernel{groups * filters, channels};
  for (SlidingAxis& axis : axes) {
    axis.output = (axis.padBefore + axis.input + axis.padAfter - axis.span()) / axis.stride + 1;
    input.push_back(axis.input);
    kernel.push_back(axis.taps);
  }
  const Tensor x = seededTensor(fp32, input, 1);
  const Tensor weight = seededTensor(fp32, kernel, 2);
  const Elements<float> result(convolve(x, weight, std::nullopt, axes, groups));
  for (int64_t i = result.size() - 1; i >= 0; i -= result.size() / samples + 1) {
    const Shape at = indexAt(i, result.shape());
    ASSERT_NEAR(result[i],
                convolvedAt(at, Elements<float>(x), Elements<float>(weight), axes, groups), 1e-4)
        << shapeText(input) << " by " << shapeText(kernel) << " at " << intsText(at);
  }
}

TEST_F(Kernels, ConvolutionsMatchTheirDefinition) {
  for (int round = 0; round < 150; ++round) {
    Sliding axes(between(1, 3));
    for (SlidingAxis& axis : axes) {
      if (round % 5 > 0) {
        axis = {0, 0, between(1, 3), between(1, 3), between(1, 2), between(0, 3), between(0, 3)};
      }
      axis.input = std::max<int64_t>(axis.span() - axis.padBefore, 1) + between(0, 5);
    }
    const int64_t groups = between(1, 3);
    const int64_t channels = between(1, 3);
    expectConvolution(axes, groups, channels, between(1, 3), 100);
  }
}

TEST_F(Kernels, ConvolutionsSpanSeveralSlabs) {
  // The second slab starts inside a channel.
  for (const int64_t stride : {1, 2}) {
    const SlidingAxis axis{.input = 23, .taps = 3, .stride = stride, .padBefore = 1, .padAfter = 1};
    expectConvolution({axis, axis}, 1, 61, 7, 200);
  }
  // One channel's taps fill more than a slab.
  const SlidingAxis deep{.input = 11, .taps = 9, .padBefore = 1, .padAfter = 2};
  expectConvolution({deep, deep, deep}, 1, 2, 2, 40);
  expectConvolution({{.input = 720, .taps = 700, .padBefore = 30}}, 1, 3, 2, 40);
}

TEST_F(Kernels, ConvolutionsSpanSeveralChunks) {
  const SlidingAxis axis{.input = 211, .taps = 5, .padBefore = 2, .padAfter = 2};
  expectConvolution({axis, axis}, 2, 1, 1, 1000);
  expectConvolution({axis, axis}, 1, 2, 3, 1000);
}

}  // namespace
}  // namespace milane::test
