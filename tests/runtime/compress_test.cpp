#include "milane/compress.h"

#include <cmath>
#include <random>

#include "harness/ane_double.h"
#include "harness/checks.h"
#include "harness/scratch.h"
#include "milane/milane.h"
#include "passes/analysis/ranges/extent.h"
#include "passes/compress/palette.h"

namespace milane::test {
namespace {

using enum WeightForm;

/// Bell-shaped, with rows of different sizes.
Tensor learned(const Shape& shape, std::uint32_t seed) {
  std::vector<float> values = seededTensor(fp32, shape, seed).values<float>();
  const std::vector<float> more = seededTensor(fp32, shape, seed + 100).values<float>();
  const std::size_t row = values.size() / shape[0];
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = (values[i] + more[i]) * static_cast<float>(1 + i / row % 3) / 32;
  return {shape, values};
}

Tensors run(const Program& program, const Tensors& inputs) {
  return Model(program, {.device = Device::cpu}).run(inputs);
}

double errorOn(const Program& program, const Program& source, const Tensors& inputs,
               const char* output = "y") {
  return passes::errorOf(run(source, inputs).at(output), run(program, inputs).at(output));
}

Compression reportOf(const Program& program, CompressOptions options) {
  Compression report;
  options.onReport = [&](const Compression& given) { report = given; };
  compress(program, options);
  return report;
}

TEST(Palette, IsTheBestOfAllWaysToPartTheValues) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    std::vector<float> values(8), masses(8);
    for (int i = 0; i < 8; ++i) values[i] = 10 * i + random() % 8, masses[i] = 1 + random() % 9;
    const auto costOf = [&](const std::vector<float>& palette) {
      double cost = 0;
      for (int i = 0; i < 8; ++i) {
        const auto distance = [&](float entry) { return std::abs(entry - values[i]); };
        cost += masses[i] * std::pow(distance(std::ranges::min(palette, {}, distance)), 2);
      }
      return cost;
    };
    double least = HUGE_VAL;
    for (unsigned ends = 128; ends < 256; ++ends) {
      std::vector<float> means;
      for (float i = 0, sum = 0, mass = 0; const float value : values) {
        sum += masses[i] * value, mass += masses[i];
        if (ends >> static_cast<int>(i++) & 1)
          means.push_back(std::exchange(sum, 0) / std::exchange(mass, 0));
      }
      if (means.size() == 4) least = std::min(least, costOf(means));
    }
    passes::PaletteFit fit(4, values.front(), values.back());
    for (int i = 0; i < 8; ++i) fit.add(values[i], masses[i]);
    EXPECT_NEAR(costOf(fit.palette()), least, 1e-2);
  }
}

/// Each kind of op that has a weight, with an output of its own.
Graph everyKind(DType dtype) {
  Graph g;
  const Value x = g.input("x", dtype, {1, 8, 64}), image = reshape(x, {1, 32, 4, 4});
  g.output("linear", linear(x, learned({96, 64}, 1)));
  g.output("right", matmul(x, learned({64, 48}, 2)));
  g.output("left", matmul(learned({48, 64}, 3), x, {.transpose_y = true}));
  g.output("conv", conv(image, learned({16, 32, 3, 3}, 4)));
  g.output("grouped", conv(image, learned({64, 8, 3, 3}, 5), {.groups = 4}));
  g.output("back", conv_transpose(image, learned({32, 24, 2, 2}, 6)));
  g.output("rows", gather(g.constant(learned({100, 32}, 7), dtype), g.input("at", int32, {5})));
  return g;
}

const Tensors someInputs{{"x", seededTensor(fp16, {1, 8, 64}, 9)},
                         {"at", Tensor({5}, std::vector{0, 7, 50, 98, 99})}};

class CompressOnTheDouble : public AneDoubleTest {};

TEST_F(CompressOnTheDouble, GivesEachFormItsSizeAndErrorAndKeepsItOnTheAne) {
  const Program source = everyKind(fp16);
  const double plainBytes = statistics(source).weightBytes;
  for (const auto& [form, share, most] : {std::tuple{int8, 0.55, 0.01},
                                          {palette8, 0.65, 0.01},
                                          {palette6, 0.45, 0.04},
                                          {palette4, 0.34, 0.14}}) {
    for (const Chip chip : {Chip::m1, Chip::m4}) {
      SCOPED_TRACE(testing::Message() << toString(form) << " " << toString(chip));
      const Program small = compress(
          source,
          {.form = form, .target = chip, .inputs = std::vector(chip == Chip::m4, someInputs)});
      const Model model = compile(small, {.target = chip, .device = Device::ane});
      EXPECT_TRUE(areClose(model.run(someInputs), run(small, someInputs), 1e-2));
      Statistics total;
      for (const Step& step : model.steps()) {
        total += statistics(step.program);
        EXPECT_EQ(statistics(step.program).multiplyAccumulates > 0, step.device == Device::ane);
      }
      EXPECT_LT(total.weightBytes, share * plainBytes);
      for (const char* output : {"linear", "right", "left", "conv", "grouped", "back", "rows"})
        EXPECT_LT(errorOn(small, source, someInputs, output),
                  output[1] == 'o' && output[0] == 'r' ? 0.01 : most)
            << output;
    }
  }
}

TEST(Compress, UsesTheFormsOfAnOlderOpset) {
  Graph g;
  g.output("y", linear(g.input("x", fp32, {2, 64}), learned({64, 64}, 1)));
  const Scratch scratch;
  save(g, scratch / "model");
  const auto inOpset = [&](const char* opset) {
    std::string text = contentsOf(scratch / "model/model.mil");
    return load(scratch.write("model/older.mil", text.replace(text.find("ios18"), 5, opset)));
  };
  for (const WeightForm form : {int8, palette6}) {
    savePackage(compress(inOpset("ios16"), {.form = form, .target = Chip::m4}),
                scratch / "a.mlpackage");
    const Program small = load(scratch / "a.mlpackage");
    EXPECT_LT(errorOn(small, g, {{"x", seededTensor(fp32, {2, 64}, 2)}}), 0.04);
    EXPECT_LT(statistics(small).weightBytes, 64 * 64 + 700);
  }
  EXPECT_TRUE(
      failsWith([&] { compress(inOpset("ios15"), {.form = int8}); }, "bad-option", "ios15"));
}

TEST(Compress, FitsFarBetterOnInputsThatGoTogether) {
  // 160 channels that are mixed from 12, and so take three blocks.
  const auto inputs = [](std::uint32_t seed) {
    Graph mixing;
    const Value few = mixing.constant(seededTensor(fp32, {200, 12}, seed));
    mixing.output("x", matmul(few, seededTensor(fp32, {12, 160}, 0)) +
                           mixing.constant(seededTensor(fp32, {200, 160}, seed)) * 0.05);
    return run(mixing, {});
  };
  Graph g;
  g.output("y", linear(g.input("x", fp32, {200, 160}), learned({128, 160}, 1)));
  for (const WeightForm form : {int8, palette4}) {
    const Program fitted = compress(g, {.form = form, .inputs = {inputs(1), inputs(2), inputs(4)}});
    EXPECT_LT(errorOn(fitted, g, inputs(3)),
              0.3 * errorOn(compress(g, {.form = form}), g, inputs(3)));
  }
  const Compression report =
      reportOf(g, {.form = palette4, .target = Chip::m4, .inputs = {inputs(1)}});
  EXPECT_NEAR(report.errors.at(0).outputs.at(0).error,
              errorOn(compress(g, {.form = palette4, .target = Chip::m4, .inputs = {inputs(1)}}), g,
                      inputs(1)),
              1e-6);
  EXPECT_TRUE(report.isMeasuredOnFittedInputs);
  Graph narrow;
  narrow.output("y", linear(narrow.input("x", fp32, {1, 160}), learned({128, 160}, 1)));
  const auto one = [](std::uint32_t seed) {
    return Tensors{{"x", seededTensor(fp32, {1, 160}, seed)}};
  };
  EXPECT_LT(errorOn(compress(narrow, {.inputs = {one(1)}, .tolerance = 0.05}), narrow, one(2)),
            0.05);
  EXPECT_EQ(report.weights.at(0).bytes, 128 * 160 / 2 + 2 * 8 * 16);
}

TEST(Compress, SpendsItsBytesWhereTheyCount) {
  Graph g;
  const Value x = g.input("x", fp32, {16, 64});
  const Value loud = linear(x, learned({64, 64}, 1)).named("loud");
  g.output("y", loud + tanh(linear(x, learned({64, 64}, 2)).named("quiet")) / 100);
  const auto formsWithin = [&](double tolerance) {
    const Compression report = reportOf(g, {.target = Chip::m4, .tolerance = tolerance});
    EXPECT_LE(report.errors.at(0).outputs.at(0).error, tolerance);
    return std::pair(report.weights.at(0).form, report.weights.at(1).form);
  };
  EXPECT_EQ(formsWithin(0.2), std::pair(palette4, palette4));
  EXPECT_EQ(formsWithin(0.01), std::pair(int8, palette4));
  EXPECT_EQ(formsWithin(1e-6), std::pair(unchanged, unchanged));
  EXPECT_TRUE(failsWith([&] { compress(g, {.measures = false}); }, "bad-option", "name a form"));

  const Compression report =
      reportOf(g, {.form = int8, .overrides = {{"linear", palette6}, {"qu*", unchanged}}});
  EXPECT_EQ(std::pair(report.weights.at(0).form, report.weights.at(1).form),
            std::pair(palette6, unchanged));
  EXPECT_EQ(reportOf(g, {.form = int8, .keepFp32 = {"quiet"}}).weights.size(), 1);
  EXPECT_TRUE(
      failsWith([&] { compress(g, {.overrides = {{"conv", int8}}}); }, "bad-option", "'conv'"));
}

TEST(Compress, LeavesWhatIsNoWeight) {
  std::vector<float> triangle, cosines, mask, windowed;
  for (int i = 0; i < 64 * 64; ++i) {
    triangle.push_back(i % 64 <= i / 64);
    cosines.push_back(std::cos(std::floor(i / 64.0) * std::pow(0.9, i % 64)));
    windowed.push_back(std::pow(std::sin(i % 64 / 20.0), 2) *
                       std::cos(std::floor(i / 64.0) * (i % 64) / 20));
    mask.push_back(i % 64 <= i / 64 ? std::sin(i) : -1e4);
  }
  Graph g;
  const Value x = g.input("x", fp32, {64, 64}), at = g.input("at", int32, {64});
  const auto rowsOf = [&](const std::vector<float>& table) {
    return gather(g.constant(Tensor({64, 64}, table)), at);
  };
  g.output("y", matmul(x, Tensor({64, 64}, triangle)) * rowsOf(cosines) +
                    linear(x, Tensor({64, 64}, windowed)) + rowsOf(mask) + learned({64, 64}, 1));
  EXPECT_TRUE(reportOf(g, {.form = palette4}).weights.empty());
}

}  // namespace
}  // namespace milane::test
