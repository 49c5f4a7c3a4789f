// Compiles whole programs, and compares them with their sources on the CPU and through the double.
#include "milane/model.h"

#include <thread>

#include <fmt/format.h>

#include "harness/ane_double.h"
#include "harness/checks.h"
#include "harness/scratch.h"
#include "ir/tensor/kernels/strided.h"
#include "milane/graph.h"
#include "milane/ops.h"
#include "milane/optimize.h"
#include "milane/read.h"
#include "milane/statistics.h"
#include "milane/write.h"

namespace milane::test {
namespace {

/// Returns the devices of the steps.
std::string compileAndCompare(const Program& program) {
  const Model source(program, {.device = Device::cpu});
  const Tensors inputs = seededInputs(source.inputs());
  const Model compiled = compile(program, {.device = Device::cpu});
  EXPECT_EQ(compiled.inputs(), source.inputs());
  EXPECT_EQ(compiled.outputs(), source.outputs());
  const Tensors outputs = compiled.run(inputs);
  EXPECT_TRUE(areClose(outputs, source.run(inputs), 1e-2));

  // With the double selected, these run their ANE steps through it.
  const Scratch scratch;
  compiled.save(scratch / "compiled");
  const Model reopened = Model::open(scratch / "compiled");
  const Device twin = reopened.device() == Device::ane ? Device::sim : Device::cpu;
  const Tensors expected =
      Model::open(scratch / "compiled", {.device = twin, .target = Chip::m4}).run(inputs);
  EXPECT_TRUE(areClose(reopened.run(inputs), expected, 0));
  EXPECT_TRUE(areClose(compile(program).run(inputs), expected, 0));

  std::string devices;
  for (const Step& step : compiled.steps()) devices += fmt::format("{} ", toString(step.device));
  return devices;
}

Graph layersAroundGather() {
  Graph g;
  const Value x = g.input("x", fp32, {1, 3, 5});
  const Value rows = g.input("rows", int32, {2});
  const Value features = transpose(relu(conv(x, seededTensor(fp32, {4, 3, 2}, 1))), {2, 0, 1});
  const Value picked = gather(features, rows);
  g.output("y", sigmoid(linear(picked, seededTensor(fp32, {2, 4}, 2))));
  g.output("picked", picked);
  g.output("features", features);
  return g;
}

class Compile : public AneDoubleTest {};

TEST_F(Compile, CutsAroundWhatTheAneCannotRun) {
  EXPECT_EQ(compileAndCompare(layersAroundGather()), "ane cpu ane ");
}

TEST_F(Compile, TakesAWeightThatIsStoredAsFp16) {
  EXPECT_EQ(compileAndCompare(parse(R"(program(1.3) {
    func main<ios16>(tensor<fp32, [3, 2]> x) {
      tensor<fp32, [1, 2]> w = constexpr_cast()[output_dtype = string("fp32"),
                                                source_val = tensor<fp16, [1, 2]>([[0.5, -2]])];
      tensor<fp32, [3, 1]> y = linear(x = x, weight = w);
    } -> (y);
  })")),
            "ane ");
}

TEST_F(Compile, KeepsAComputedWeightConstantInALaterStep) {
  // `w` cannot be folded, and an ANE step needs it before the `linear` does.
  EXPECT_EQ(compileAndCompare(parse(R"(program(1.3) {
    func main<ios18>(tensor<fp16, [2, 2]> x) {
      tensor<fp16, [2, 2]> stored = constexpr_blockwise_shift_scale(
          data = tensor<int8, [2, 2]>([[1, 2], [3, -4]]), scale = tensor<fp16, [1, 1]>([[0.25]]));
      tensor<fp16, [2, 2]> w = mod(x = stored, y = fp16(0.625));
      tensor<fp16, [2, 2]> sum = add(x = x, y = w);
      tensor<fp16, [2, 2]> y = linear(x = sum, weight = w);
    } -> (y);
  })")),
            "cpu ane cpu ");
}

TEST_F(Compile, KeepsEveryKindOfOutput) {
  Graph g;
  const Value x = g.input("x", fp32, {2, 3});
  const Value half = relu(cast(x, fp16));
  g.output("half", half);
  g.output("wide", cast(half, fp32));
  g.output("again", half);
  EXPECT_EQ(compileAndCompare(g), "ane ");
  g.output("input", x);
  g.output("fixed", g.constant(seededTensor(fp32, {12}, 1)) * 2);
  EXPECT_EQ(compileAndCompare(g), "ane cpu ");
  g.output("rounded", cast(cast(x, fp16), fp32));
  compileAndCompare(g);
}

TEST_F(Compile, LeavesIntegersAndUnknownSizesOnTheCpu) {
  Graph g;
  g.output("y", relu(g.input("x", fp32, {unknownSize})));
  g.output("m", g.input("n", int32, {2}) + 1);
  EXPECT_EQ(compileAndCompare(g), "cpu ");
  EXPECT_TRUE(failsWith([&] { compile(g, {.device = Device::ane}); }, "no-device", "no op"));
}

TEST_F(Compile, TurnsEveryProductWithAConstantMatrixIntoAConvolution) {
  const std::vector<Shape> data{{3},       {3, 3},    {1, 3},    {3, 1},
                                {2, 3, 3}, {2, 1, 3}, {2, 3, 1}, {2, 2, 3, 3}};
  const std::vector<Shape> weights{{3}, {3, 3}, {2, 3}, {3, 1}, {1, 1, 3, 2}};
  int valid = 0;
  for (std::size_t i = 0; i < data.size() * weights.size() * 8; ++i) {
    Graph g;
    const Value x = g.input("x", fp32, data[i / 8 % data.size()]);
    const Value w = g.constant(seededTensor(fp32, weights[i / 8 / data.size()], 7));
    const MatmulOptions flags{.transpose_x = (i & 1) != 0, .transpose_y = (i & 2) != 0};
    try {
      g.output("y", i & 4 ? matmul(w, x, flags) : matmul(x, w, flags));
    } catch (const Error&) {
      continue;
    }
    ++valid;
    SCOPED_TRACE(toMil(g));
    const Model compiled = compile(g, {.device = Device::cpu});
    const Tensors inputs = seededInputs(compiled.inputs());
    ASSERT_TRUE(
        areClose(compiled.run(inputs), Model(g, {.device = Device::cpu}).run(inputs), 1e-2));
    ASSERT_EQ(toMil(compiled.steps().at(0).program).find("matmul("), std::string::npos);
  }
  EXPECT_GT(valid, 150);
}

/// Two layers around a residual connection, channels last.
Graph residualLayers() {
  Graph g;
  const Value x = g.input("x", fp32, {2, 40, 8});
  const Value hidden = gelu(linear(layer_norm(x, {.axes = {-1}}), seededTensor(fp32, {16, 8}, 1)));
  g.output("y", x + linear(hidden, seededTensor(fp32, {8, 16}, 2)));
  return g;
}

TEST_F(Compile, LosesTheLastTransposesWithChannelsFirstPorts) {
  const Graph g = residualLayers();
  const Model usual = compile(g, {.passes = {.verify = true}});
  EXPECT_EQ(statistics(usual.steps().at(0).program).opsByKind["transpose"], 2);
  const Model open = compile(g, {.channelsFirstIo = true, .passes = {.verify = true}});
  EXPECT_EQ(statistics(open.steps().at(0).program).opsByKind["transpose"], 0);
  EXPECT_EQ(open.inputs().at(0), (Port{"x", fp32, {2, 8, 1, 40}}));
  EXPECT_EQ(open.outputs().at(0), (Port{"y", fp32, {2, 8, 1, 40}}));

  const auto channelsFirst = [](const Tensor& tensor) {
    return ir::transposed(tensor.reshaped({2, 40, 1, 8}), Shape{0, 3, 2, 1});
  };
  const Tensor x = seededTensor(fp32, {2, 40, 8}, 3);
  EXPECT_TRUE(isClose(open.run({{"x", channelsFirst(x)}}).at("y"),
                      channelsFirst(usual.run({{"x", x}}).at("y")), 1e-2));
}

TEST_F(Compile, CarriesTheLayoutThroughLongNorms) {
  Graph g;
  Value x = g.input("x", fp16, {1, 96, 64});
  for (std::uint32_t layer = 0; layer < 3; ++layer) {
    Value h = x;
    for (int round = 0; round < 5; ++round) {
      h = h - reduce_mean(h, {.axes = {-1}, .keep_dims = true});
      h = h / (reduce_max(abs(h), {.axes = {-1}, .keep_dims = true}) + 1);
    }
    x = x + linear(h, seededTensor(fp16, {64, 64}, layer));
  }
  g.output("y", x);
  EXPECT_EQ(statistics(compile(g).steps().at(0).program).opsByKind["transpose"], 2);
}

TEST_F(Compile, MakesNoExtraDispatchForLightOps) {
  const auto devicesFor = [](int64_t size) {
    Graph g;
    const Value x = g.input("x", fp32, {size, 4});
    const Value order = g.input("order", int32, {size});
    g.output("y", relu(gather(x * 2, order)) + 1);
    return compileAndCompare(g);
  };
  EXPECT_EQ(devicesFor(8), "ane cpu ");
  EXPECT_EQ(devicesFor(5000), "ane cpu ane ");
}

TEST_F(Compile, GivesTheSameBytesEveryTime) {
  const auto text = [] { return toMil(compile(layersAroundGather()).steps().at(2).program); };
  EXPECT_EQ(text(), text());
  const Program once = optimize(layersAroundGather());
  EXPECT_EQ(toMil(optimize(once)), toMil(once));
}

TEST_F(Compile, RunsFromSeveralThreads) {
  const Model model = compile(layersAroundGather(), {.device = Device::ane});
  EXPECT_EQ(model.device(), Device::ane);
  std::vector<std::thread> threads;
  for (std::uint32_t seed = 0; seed < 4; ++seed) {
    const Tensors inputs = seededInputs(model.inputs(), seed);
    threads.emplace_back([&model, inputs, expected = model.run(inputs)] {
      for (int i = 0; i < 20; ++i) EXPECT_TRUE(areClose(model.run(inputs), expected, 0));
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Model, RefusesACompiledFolderWhoseStepsDoNotFit) {
  const Scratch scratch;
  compile(layersAroundGather(), {.device = Device::cpu}).save(scratch / "compiled");
  Graph other;
  other.output("z", relu(other.input("stranger", fp16, {1})));
  save(other, scratch / "compiled/step1-cpu");
  EXPECT_TRUE(failsWith([&] { Model::open(scratch / "compiled"); }, "bad-manifest", "'stranger'"));
}

TEST(Model, ChoosesAmongFunctions) {
  const Program program = parse(R"(program(1.3) {
    func twice<ios18>(fp32 x) { fp32 y = add(x = x, y = x); } -> (y);
    func square<ios18>(fp32 x) { fp32 y = mul(x = x, y = x); } -> (y);
  })");
  const Model model(program, {.device = Device::cpu, .function = "square"});
  EXPECT_EQ(model.run({{"x", Tensor({}, std::vector{3.0})}}).at("y"),
            Tensor({}, std::vector{9.0F}));
  EXPECT_TRUE(failsWith([&] { Model{program}.run({}); }, "unknown-function", "twice and square"));
  EXPECT_TRUE(
      failsWith([&] { compile(program, {.function = "sqare"}); }, "unknown-function", "'square'?"));
}

TEST(Chip, IsKnownByEachOfItsNames) {
  EXPECT_EQ(parseChip("M4"), Chip::h16);
  EXPECT_EQ(parseChip("a14"), Chip::m1);
  EXPECT_EQ(toString(parseChip("h18")), "h18");
  EXPECT_TRUE(failsWith([] { parseChip("m0"); }, "unknown-target", "m1 to m6"));
}

}  // namespace
}  // namespace milane::test
