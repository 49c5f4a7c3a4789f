#include "milane/statistics.h"

#include <fmt/ranges.h>

#include "harness/checks.h"
#include "milane/read.h"
#include "target/speeds.h"

namespace milane {
namespace {

/// `body` gives `y`. No weight file exists.
Statistics of(std::string_view inputs, std::string_view body,
              const StatisticsOptions& options = {}) {
  const std::string text =
      fmt::format("program(1.3) {{ func main<ios18>({}) {{\n{}\n}} -> (y); }}", inputs, body);
  return statistics(parse(text, "model.mil", {.checks = Checks::types}), options);
}

std::string weight(std::string_view name, std::string_view type) {
  return fmt::format(
      R"(tensor<{1}> {0} = const()[val = tensor<{1}>(BLOBFILE(path = string("@model_path/w.bin"), offset = uint64(64)))];)",
      name, type);
}

TEST(Statistics, CountsMultiplyAccumulates) {
  EXPECT_EQ(of("tensor<fp16, [2, 4, 5, 5]> x",
               weight("w", "fp16, [6, 2, 3, 3]") +
                   "tensor<fp16, [2, 6, 3, 3]> y = conv(x = x, weight = w, groups = int32(2));")
                .multiplyAccumulates,
            108 * 18);
  EXPECT_EQ(of("tensor<fp16, [1, 4, 5]> x",
               weight("w", "fp16, [4, 3, 2]") +
                   "tensor<fp16, [1, 3, 6]> y = conv_transpose(x = x, weight = w);")
                .multiplyAccumulates,
            20 * 6);
  EXPECT_EQ(of("tensor<fp16, [2, 7, 3]> a, tensor<fp16, [7, 5]> b",
               "tensor<fp16, [2, 3, 5]> y = matmul(x = a, y = b, transpose_x = bool(true));")
                .multiplyAccumulates,
            30 * 7);
  EXPECT_EQ(
      of("tensor<fp16, [2, 3, 4]> q, tensor<fp16, [2, 5, 4]> k, tensor<fp16, [2, 5, 6]> v",
         "tensor<fp16, [2, 3, 6]> y = scaled_dot_product_attention(query = q, key = k, value = v);")
          .multiplyAccumulates,
      30 * 4 + 36 * 5);
  EXPECT_EQ(of("tensor<fp32, [7, 2, 3]> x, tensor<fp32, [2, 5]> h",
               weight("wi", "fp32, [20, 3]") + weight("wh", "fp32, [20, 5]") +
                   "tensor<fp32, [1, 2, 5]> y, tensor<fp32, [2, 5]> h1, tensor<fp32, [2, 5]> c1 = "
                   "lstm(x = x, "
                   "initial_h = h, initial_c = h, weight_ih = wi, weight_hh = wh);")
                .multiplyAccumulates,
            14 * 160);
}

TEST(Statistics, ATiedWeightCountsOnce) {
  const Statistics tied =
      of("tensor<fp16, [1, 8]> x", weight("a", "fp16, [8, 8]") + weight("b", "fp16, [8, 8]") +
                                       "tensor<fp16, [1, 8]> h = linear(x = x, weight = a); "
                                       "tensor<fp16, [1, 8]> y = linear(x = h, weight = b);");
  EXPECT_EQ(tied.weightBytes, 128);
}

TEST(Statistics, RowsArePaddedTo64Bytes) {
  const auto padding = [](std::string_view type) {
    return of(
        fmt::format("tensor<{}> x", type),
        fmt::format("tensor<{0}> a = identity(x = x); tensor<{0}> y = identity(x = a);", type));
  };
  EXPECT_EQ(padding("fp16, [3, 32]").paddingBytes, 0);
  EXPECT_EQ(padding("fp16, [3, 33]").paddingBytes, 3 * 3 * 62);
  EXPECT_EQ(padding("fp32, [3, 33]").portPaddingBytes, 2 * 3 * 62);
  EXPECT_EQ(padding("fp16, [1, 768, 1, 1]").portPaddingBytes, 2 * (49152 - 1536));
  EXPECT_EQ(padding("bool, [1, 1, 375, 375]").portPaddingBytes, 2 * (144000 - 375 * 375));
  // Interleaved, the input takes 96 planes of 64 bytes.
  EXPECT_EQ(of("tensor_buffer<fp16, shape=[1, 768, 1, 1], strides=[3072, 32, 32, 8], "
               "interleave_factors=[1, 8, 1, 1]> x",
               "tensor<fp16, [1, 768, 1, 1]> y = tensor_buffer_to_tensor<ios17>(input = x);")
                .portPaddingBytes,
            6144 - 1536 + 49152 - 1536);
}

TEST(Statistics, EachOpTakesItsLongestTime) {
  const auto layer = [](int width) {
    return of(
        fmt::format("tensor<fp32, [1, 1024, 1, {}]> x", width),
        weight("w", "fp32, [1024, 1024, 1, 1]") +
            fmt::format("tensor<fp32, [1, 1024, 1, {}]> y = conv(x = x, weight = w);", width));
  };
  const Statistics narrow = layer(32);
  EXPECT_EQ(narrow.weightBytes, 4 << 20);
  EXPECT_DOUBLE_EQ(narrow.estimate.value().weights, (2 << 20) / 51e9);
  EXPECT_DOUBLE_EQ(narrow.estimate.value().total(),
                   212e-6 + (2 << 20) / 51e9 + (128 << 10) / 5.5e9);
  EXPECT_DOUBLE_EQ(layer(1024).estimate.value().arithmetic, 0x1p31 / 12e12);
}

TEST(Statistics, HasNoCliffWhereATensorOutgrowsTheChip) {
  const auto timeOf = [](int length) {
    return of(fmt::format("tensor<fp16, [{}, 32]> x", length),
              fmt::format(
                  "tensor<fp16, [{0}, {0}]> s = matmul(x = x, y = x, transpose_y = bool(true));"
                  "tensor<fp16, [{0}, {0}]> p = softmax(x = s);"
                  "tensor<fp16, [{0}, 32]> y = matmul(x = p, y = x);",
                  length))
        .estimate.value()
        .total();
  };
  for (int length = 512; length <= 8192; length *= 2)
    EXPECT_LT(timeOf(2 * length) / timeOf(length), 4.5);
}

TEST(Statistics, KnowsWhichWeightsAChipStreams) {
  const auto streamed = [](Chip chip) {
    const std::string body = weight("codes", "int8, [1024, 1024]") + R"(
        tensor<fp16, [1024, 1024]> w = constexpr_blockwise_shift_scale(data = codes, scale = tensor<fp16, [1, 1]>([[1]]));
        tensor<fp16, [1, 1024]> h = linear(x = x, weight = w);
        tensor<fp16, [1, 1024]> y = linear(x = h, weight = w);)";
    return of("tensor<fp16, [1, 1024]> x", body, {.target = chip}).estimate.value().weights * 51e9;
  };
  EXPECT_DOUBLE_EQ(streamed(Chip::m1), 2 << 20);
  EXPECT_DOUBLE_EQ(streamed(Chip::m2), 1 << 20);
}

TEST(Statistics, ALookUpReadsOnlyItsRows) {
  const Statistics total =
      of("tensor<int32, [2]> x",
         weight("w", "fp16, [1000, 32]") + "tensor<fp16, [2, 32]> y = gather(x = w, indices = x);");
  EXPECT_EQ(total.weightBytes, 64000);
  EXPECT_DOUBLE_EQ(total.estimate.value().weights, 128 / 51e9);
}

TEST(Statistics, UnknownSizesStayUnknownUntilFixed) {
  const std::string body =
      weight("w", "fp16, [32, 64]") +
      "tensor<fp16, [?, 32]> a = linear(x = x, weight = w); tensor<fp16, [?, 32]> y = relu(x = a);";
  const Statistics unknown = of("tensor<fp16, [?, 64]> x", body);
  EXPECT_EQ(unknown.opsByKind, (decltype(unknown.opsByKind){{"linear", 1}, {"relu", 1}}));
  EXPECT_EQ(unknown.weightBytes, 4096);
  EXPECT_FALSE(unknown.multiplyAccumulates || unknown.paddingBytes || unknown.portPaddingBytes ||
               unknown.estimate);

  Statistics sum = of("tensor<fp16, [?, 64]> x", body, {.shapes = {{"x", {10, 64}}}});
  sum += Statistics(sum);
  EXPECT_EQ(sum.multiplyAccumulates, 2 * 10 * 32 * 64);
  EXPECT_DOUBLE_EQ(sum.estimate.value().dispatch, 424e-6);
  sum += unknown;
  EXPECT_EQ(sum.opsByKind.at("relu"), 3);
  EXPECT_FALSE(sum.multiplyAccumulates || sum.estimate);
}

TEST(Statistics, SoDoesWorkThatMayNotRunOrIsOpaque) {
  const Statistics branch =
      of("bool p, tensor<fp16, [2, 2]> x", R"(tensor<fp16, [2, 2]> y = cond(pred = p)
      () { tensor<fp16, [2, 2]> a = matmul(x = x, y = x); } -> (a)
      () { tensor<fp16, [2, 2]> b = relu(x = x); } -> (b);)");
  EXPECT_EQ(branch.ops, 3);
  EXPECT_FALSE(branch.multiplyAccumulates || branch.estimate);
  const Statistics opaque = of("tensor<fp16, [2]> x", "tensor<fp16, [2]> y = frobnicate(x = x);");
  EXPECT_FALSE(opaque.multiplyAccumulates || opaque.estimate);
}

TEST(Statistics, AMissingFigureComesFromTheNearestChip) {
  const auto lender = [](Chip chip, std::string_view name) {
    const std::vector<target::Figure> figures = target::figuresFor(chip);
    return std::ranges::find(figures, name, &target::Figure::name)->measuredOn;
  };
  EXPECT_EQ(lender(Chip::m1, "weight_stream"), Chip::m1);
  EXPECT_EQ(lender(Chip::m2, "weight_stream"), Chip::m1);
  EXPECT_EQ(lender(Chip::m3, "weight_stream"), Chip::m4);
  EXPECT_EQ(lender(Chip::m3, "dispatch"), Chip::m2);
}

}  // namespace
}  // namespace milane
