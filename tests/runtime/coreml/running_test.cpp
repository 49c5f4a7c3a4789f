// Ports, states, functions, backings and plans on the Core ML route.
#include <future>
#include <optional>
#include <vector>

#include <llvm/Support/LEB128.h>
#include <llvm/Support/raw_ostream.h>

#include "fixture.h"
#include "formats/coreml/package_folder.h"
#include "harness/random_program.h"
#include "ir/eval/interpreter.h"
#include "milane/package.h"
#include "target/sim/chip_arithmetic.h"

namespace milane::coreml {
namespace {

/// Over two runs with other inputs, bit for bit.
void expectAsSimulated(std::string_view text) {
  SCOPED_TRACE(text);
  const Packaged packaged(text);
  const ir::Function& function = packaged.program.module().function();
  Predictor predictor(packaged.load());
  for (const std::uint32_t seed : {1U, 2U}) {
    const Tensors inputs = test::seededInputs(ir::inputPorts(function), seed, 100);
    target::ChipArithmetic arithmetic(parseChip("h16"));
    EXPECT_EQ(predictor.run(inputs), ir::Interpreter(function).run(inputs, arithmetic));
  }
}

TEST_F(CoreMl, GivesTheSimulatorsBitsAtEveryRank) {
  for (const Shape& shape :
       std::vector<Shape>{{}, {1}, {32}, {3, 33}, {2, 1, 3, 5}, {2, 3, 2, 2, 1}}) {
    expectAsSimulated(fmt::format("func main<ios18>({0} x) {{ {0} y = tanh(x = x); }} -> (y);",
                                  ir::Type(fp16, shape)));
  }
  expectAsSimulated(ane::crossedPorts);
}

TEST_F(CoreMl, CarriesEveryTypeOfElement) {
  for (const DType dtype : {boolean, DType::int8, DType::uint8, DType::uint16, int32, fp32}) {
    for (const Shape& shape : {Shape{}, Shape{3, 5}}) {
      expectAsSimulated(fmt::format(R"(
        func main<ios18>({0} x) {{
          {1} half = cast(x = x, dtype = string("fp16"));
          {0} y = cast(x = half, dtype = string("{2}"));
        }} -> (y, half);)",
                                    ir::Type(dtype, shape), ir::Type(fp16, shape), dtype));
    }
  }
}

TEST_F(CoreMl, KeepsExtremeIntegersThroughInputsThatAreAlsoOutputs) {
  const Packaged packaged(R"(
    func main<ios18>(tensor<int8, [2]> a, tensor<uint8, [2]> b, tensor<int32, [2]> c) {
    } -> (a, b, c, a);)");
  const Tensors extremes{{"a", Tensor({2}, std::vector<std::int8_t>{-128, 127})},
                         {"b", Tensor({2}, std::vector<std::uint8_t>{0, 255})},
                         {"c", Tensor({2}, std::vector<std::int32_t>{-2147483647, 16777217})}};
  EXPECT_EQ(Predictor(packaged.load()).run(extremes), extremes);
}

TEST_F(CoreMl, TakesBuffersAsTensors) {
  expectAsSimulated(R"(
    func main<ios18>(
        tensor_buffer<fp16, shape=[2, 1, 3], strides=[32, 32, 2], interleave_factors=[2, 1, 1]> x) {
      tensor<fp16, [2, 1, 3]> dense = tensor_buffer_to_tensor<ios17>(input = x);
      tensor<bool, [2, 1, 3]> sign = less(x = dense, y = fp16(0));
      tensor_buffer<bool, shape=[2, 1, 3], strides=[64, 64, 2], interleave_factors=[2, 1, 1]> y =
          tensor_to_tensor_buffer<ios17>(input = sign, strides = tensor<int64, [3]>([64, 64, 2]),
                                         interleave_factors = tensor<uint8, [3]>([2, 1, 1]));
    } -> (y, x);)");
}

TEST_F(CoreMl, RunsWithUnreadInputsOrNone) {
  for (const char* opset : {"ios17", "ios18"}) {
    for (const char* inputs : {"", "tensor<bool, [4]> unread"}) {
      expectAsSimulated(
          fmt::format("func main<{}>({}) {{ tensor<fp16, [2]> y = exp(x = tensor<fp16, [2]>([1, "
                      "2])); }} -> (y);",
                      opset, inputs));
    }
  }
}

TEST_F(CoreMl, RunsTheStepsOfRandomPrograms) {
  int steps = 0;
  for (std::uint64_t seed = 1; seed <= 30; ++seed) {
    SCOPED_TRACE(seed);
    const test::RandomProgram source = test::randomProgram(seed);
    const test::RandomFunction& first = source.functions.front();
    const Model model =
        compile(source.program, {.device = Device::cpu,
                                 .function = first.name,
                                 .shapes = first.shapes,
                                 .interleave = seed % 2 == 0 ? std::optional(4) : std::nullopt,
                                 .onWarning = [](const Diagnostic&) {}});
    for (const Step& step : model.steps()) {
      if (step.device != Device::ane) continue;
      ++steps;
      const ir::Function& function = step.program.module().function();
      const std::vector<Port> ports = ir::inputPorts(function);
      const Tensors inputs = test::seededInputs(ports, 1, 0);
      Predictor predictor(
          {Package(step.program, {}), function.name, ports, ir::outputPorts(function)});
      target::ChipArithmetic arithmetic(parseChip("h16"));
      EXPECT_EQ(predictor.run(inputs), ir::Interpreter(function).run(inputs, arithmetic));
    }
  }
  EXPECT_GT(steps, 20);
}

TEST_F(CoreMl, KeepsAStateForEachPredictor) {
  const LoadedFunction function = Packaged(accumulating).load();
  Predictor first(function);
  Predictor second(function);
  EXPECT_EQ(first.state("sum"), Tensor::zeros(fp16, {2, 3}));
  for (const float runs : {1.F, 2.F, 3.F}) EXPECT_EQ(answerOf(first), ramp({2, 3}, runs));
  EXPECT_EQ(first.state("sum"), ramp({2, 3}, 3));

  EXPECT_EQ(answerOf(second), ramp({2, 3}));
  second.setState("sum", ramp({2, 3}, 10));
  EXPECT_EQ(answerOf(second), ramp({2, 3}, 11));
  EXPECT_SAYS(deviceFailure([&] { first.state("x"); }), "no state 'x'");
  EXPECT_SAYS(deviceFailure([&] { first.setState("sum", ramp({3, 2})); }), "must have shape");
}

TEST_F(CoreMl, KeepsAScalarStateWithNoOtherInput) {
  Predictor predictor(Packaged(R"(
    func main<ios18>(state<tensor<fp16, []>> count) {
      fp16 before = read_state(input = count);
      fp16 after = add(x = before, y = fp16(1));
      write_state(input = count, data = after);
    } -> (before);)")
                          .load());
  predictor.run({});
  EXPECT_EQ(predictor.run({}).at("before"), ramp({}));
  EXPECT_EQ(predictor.state("count"), ramp({}, 2));
}

TEST_F(CoreMl, ChoosesTheFunction) {
  const Packaged packaged(twoFunctions);
  EXPECT_EQ(answerOf(packaged.load("main")), doubled);
  EXPECT_EQ(answerOf(packaged.load("square")).values<int>(), (std::vector{1, 4, 9, 16, 25, 36}));
  EXPECT_EQ(packaged.package.plan("").value_or(ComputePlan()).ops.at(0).kind, "add");
  EXPECT_EQ(packaged.package.plan("square").value_or(ComputePlan()).ops.at(0).kind, "mul");

  const long compilations = aneCount(aneCompilations);
  EXPECT_SAYS(deviceFailure([&] { LoadedFunction(packaged.package, "cube", {}, {}); }), "cube");
  EXPECT_EQ(aneCount(aneCompilations), compilations);

  const Packaged lone(
      "func f<ios18>(tensor<fp16, [2, 3]> x) { tensor<fp16, [2, 3]> y = abs(x = x); } -> (y);");
  EXPECT_EQ(answerOf(lone.load("f")), ramp({2, 3}));
}

TEST_F(CoreMl, MakesItsBackingsOnceAndReadsThem) {
  Predictor predictor(Packaged(doubling).load());
  EXPECT_EQ(aneCount(aneLiveSurfaces), 2);
  const Tensor first = answerOf(predictor);
  EXPECT_EQ(predictor.run({{"x", ramp({2, 3}, 2)}}).at("y"), ramp({2, 3}, 4));
  EXPECT_EQ(first, doubled);
  EXPECT_EQ(aneCount(aneLiveSurfaces), 2);
  injectAneFaults("wrong-values=coreml");  // Only a backing still holds the last answer.
  EXPECT_EQ(answerOf(predictor), ramp({2, 3}, 4));
}

TEST_F(CoreMl, ReadsWhatItIsGivenWhenBackingsAreIgnored) {
  injectAneFaults("coreml=no-backing");
  expectAsSimulated(ane::crossedPorts);
}

TEST_F(CoreMl, RefusesBadInputsAndGoesOn) {
  Predictor predictor(Packaged(doubling).load());
  EXPECT_SAYS(deviceFailure([&] { predictor.run({}); }), "the input 'x' is missing");
  EXPECT_SAYS(deviceFailure([&] { predictor.run({{"x", ramp({3, 2})}}); }), "must have shape");
  EXPECT_EQ(answerOf(predictor), doubled);
}

TEST_F(CoreMl, PassesOnWhatCoreMlRefuses) {
  const Port x{"x", fp16, {2, 3}};
  const Port y{"y", fp16, {2, 3}};
  const auto failureWith = [](const char* text, const Port& input, const Port& output) {
    return deviceFailure([&] {
      Predictor(LoadedFunction(Packaged(text).package, "", {input}, {output}))
          .run({{input.name, ramp(input.shape)}});
    });
  };
  EXPECT_SAYS(failureWith(accumulating, x, y), "sum must be an MLState");
  EXPECT_SAYS(failureWith(doubling, {"x", fp16, {6}}, y), "feature x is not allowed");
  EXPECT_SAYS(failureWith(doubling, {"z", fp16, {2, 3}}, y), "it is missing");
  EXPECT_SAYS(failureWith(doubling, x, {"y", fp16, {2, 2}}), "feature y is not allowed");
  EXPECT_SAYS(failureWith(doubling, x, {"z", fp16, {2, 3}}), "no output 'z'");
}

TEST_F(CoreMl, OpensAPackageAsItIs) {
  savePackage(parse(programOf(R"(
    func main<ios18>(tensor<fp16, [?, 3]> x) { tensor<fp16, [?, 3]> y = add(x = x, y = x); } -> (y);
    func other<ios18>(fp32 x) { fp32 y = abs(x = x); } -> (y);)")),
              scratch / "own.mlpackage");
  const Package package(scratch / "own.mlpackage/");
  Predictor predictor(LoadedFunction(package, "", {{"x", fp16, {unknownSize, 3}}},
                                     {{"y", fp16, {unknownSize, 3}}}));
  for (const Shape& shape : {Shape{2, 3}, Shape{5, 3}})
    EXPECT_EQ(predictor.run({{"x", ramp(shape)}}).at("y"), ramp(shape, 2));
  EXPECT_EQ(package.plan("other").value_or(ComputePlan()).shareOnAne(), 0);
  EXPECT_TRUE(test::failsWith([&] { Package(scratch / "absent.mlpackage"); }, "unreadable-file"));
}

TEST_F(CoreMl, OpensACompiledModelWithoutCompiling) {
  scratch.write("own.mlmodelc/model.mil", programOf(doubling));
  const long compilations = aneCount(aneCompilations);
  const Package package(scratch / "own.mlmodelc");
  EXPECT_SAYS(deviceFailure([&] { package.plan(""); }), "not a valid .mlmodelc");
  scratch.write("own.mlmodelc/coremldata.bin", "");
  EXPECT_EQ(answerOf(LoadedFunction(package, "", {{"x", fp16, {2, 3}}}, {{"y", fp16, {2, 3}}})),
            doubled);
  EXPECT_EQ(aneCount(aneCompilations), compilations);
}

TEST_F(CoreMl, PlansEveryOpButConstants) {
  const Packaged packaged(R"(
    func main<ios18>(tensor<fp16, [4]> x) {
      fp16 total = reduce_sum(x = x, axes = tensor<int32, [1]>([0]), keep_dims = bool(false));
      bool isLow = less(x = total, y = fp16(1));
      tensor<fp16, [4]> y = cond(pred = isLow)
          () { tensor<fp16, [4]> a = tan(x = x); } -> (a)
          () { tensor<fp16, [4]> b = relu(x = x); } -> (b);
    } -> (y);)");
  const ComputePlan plan = packaged.package.plan("main").value_or(ComputePlan());
  EXPECT_EQ(plan.summary(),
            "3 of 5 ops on the ANE, with 42.9% of the work; on the CPU: cond 'y', tan 'a'");
  EXPECT_NEAR(plan.ops.at(0).cost.value_or(0), 1. / 14, 1e-12);

  injectAneFaults("coreml=cpu");
  EXPECT_EQ(packaged.package.plan("main").value_or(ComputePlan()).summary(),
            "0 of 5 ops on the ANE, with 0.0% of the work; on the CPU: reduce_sum 'total', "
            "less 'isLow', cond 'y', tan 'a' and 1 more");
  injectAneFaults("coreml=no-usage");
  EXPECT_FALSE(packaged.package.plan("main").has_value());
}

TEST_F(CoreMl, PlansTheStagesOfAPipeline) {
  const std::filesystem::path folder = scratch / "stages.mlpackage";
  savePackage(parse(programOf(doubling)), folder);
  const std::filesystem::path file = formats::findModelFile(folder);
  const auto field = [](std::string tag, const std::string& bytes) {
    llvm::raw_string_ostream out(tag);
    llvm::encodeULEB128(bytes.size(), out);
    return out.str() + bytes;
  };
  // Field 202, a pipeline of the one stage, takes the place of the program before it.
  const std::string stage = test::contentsOf(file);
  scratch.write(file, stage + field("\xD2\x0C", field("\x0A", stage)));
  ASSERT_TRUE(load(folder).module().origin.isPipeline);
  EXPECT_EQ(Package(folder).plan("").value_or(ComputePlan()).summary(),
            "1 of 1 op on the ANE, with 100.0% of the work");
  EXPECT_SAYS(deviceFailure([&] { Package(folder).plan("model0"); }),
              "Core ML also says this when");
}

TEST(CoreMlPlan, CountsOpsUnlessEachHasACost) {
  EXPECT_EQ(ComputePlan().shareOnAne(), 1);
  ComputePlan plan{{{"conv", "a", Processor::ane, 0.75}, {"cast", "\x1b", Processor::gpu, 0.25}}};
  EXPECT_EQ(plan.shareOnAne(), 0.75);
  plan.ops[1].cost.reset();
  EXPECT_EQ(plan.shareOnAne(), 0.5);
  EXPECT_EQ(plan.summary(), "1 of 2 ops on the ANE; on the GPU: cast '<U+001B>'");
}

TEST_F(CoreMl, ServesSeveralThreads) {
  const Packaged shared(accumulating);
  const LoadedFunction function = shared.load();
  const auto work = [&] {
    Predictor predictor(function);
    for (int runs = 1; runs <= 20; ++runs)
      EXPECT_EQ(answerOf(predictor), ramp({2, 3}, static_cast<float>(runs)));
    EXPECT_TRUE(shared.package.plan("").has_value());
    EXPECT_EQ(answerOf(Packaged(doubling).load()), doubled);
  };
  std::vector<std::future<void>> threads(4);
  for (auto& thread : threads) thread = std::async(std::launch::async, work);
  for (auto& thread : threads) thread.get();
}

}  // namespace
}  // namespace milane::coreml
