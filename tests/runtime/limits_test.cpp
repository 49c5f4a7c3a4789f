// Small inputs that ask for much, and the sizes that a flexible model is given.
#include <fmt/ranges.h>

#include "harness/checks.h"
#include "ir/module.h"
#include "milane/model.h"
#include "milane/optimize.h"
#include "milane/read.h"
#include "milane/write.h"
#include "passes/rewrite/rewriter.h"

namespace milane::test {
namespace {

Program programOf(std::string_view inputs, std::string_view body, std::string_view outputs) {
  return parse(fmt::format("program(1.3) {{ func main<ios18>{} {{\n{}}} -> ({}); }}", inputs, body,
                           outputs));
}

TEST(Limits, FoldingHasABudgetForTheWholeProgram) {
  std::string body = "tensor<fp16, [1]> c0 = const()[val = tensor<fp16, [1]>([1])];\n";
  std::string outputs = "c24";
  for (int i = 0; i < 24; ++i) {
    body += fmt::format(
        "tensor<fp16, [{0}]> c{1} = concat(values = (c{2}, c{2}), axis = int32(0));\n"
        "tensor<fp16, [65536]> f{2} = fill(shape = tensor<int32, [1]>([65536]), value = "
        "fp16({2}));\n",
        2 << i, i + 1, i);
    outputs += fmt::format(", f{}", i);
  }
  const Program optimized = optimize(programOf("()", body, outputs));
  EXPECT_LT(passes::constantElementsOf(optimized.module().function()), 3 * 65536 + 500);
}

TEST(Limits, AnEmptyTensorPrintsInAFewBytes) {
  const std::string text = toMil(optimize(programOf(
      "()", "tensor<fp32, [20000000, 0]> y = fill(shape = tensor<int32, [2]>([20000000, 0]));",
      "y")));
  EXPECT_LT(text.size(), 300U);
  EXPECT_EQ(toMil(parse(text)), text);
}

TEST(Limits, ConstantsThatDifferOnlyInTheMiddleMergeWithTheirTwins) {
  std::string body, outputs;
  for (int i = 0; i < 6; ++i) {
    std::vector<int> row(200);
    row[40] = i % 3 + 2;
    body +=
        fmt::format("tensor<fp32, [200]> y{} = mul(x = x, y = tensor<fp32, [200]>({}));\n", i, row);
    outputs += fmt::format("{}y{}", i == 0 ? "" : ", ", i);
  }
  const Program optimized = optimize(programOf("(tensor<fp32, [200]> x)", body, outputs));
  EXPECT_EQ(passes::constantElementsOf(optimized.module().function()), 3 * 200);
}

TEST(Limits, ALongChainOfUpdatesGivesWhatEachWould) {
  std::string body;
  std::vector<float> expected(12);
  for (int i = 0; i < 40; ++i) {
    const int first = i * 7 % 11;
    body += fmt::format(
        "tensor<fp32, [12]> v{} = slice_update(x = v{}, update = tensor<fp32, [2]>([{}, -{}]),"
        " begin = tensor<int32, [1]>([{}]), end = tensor<int32, [1]>([{}]));\n",
        i + 1, i, i, i, first, first + 2);
    expected[first + 1] = -(expected[first] = static_cast<float>(i));
  }
  const Model model(programOf("(tensor<fp32, [12]> v0)", body, "v40"), {.device = Device::cpu});
  EXPECT_EQ(model.run({{"v0", Tensor::zeros(fp32, {12})}}).at("v40").values<float>(), expected);
}

TEST(Limits, AMaskMayPassThroughAStepThatOnlyMovesIt) {
  const Program program = programOf("(tensor<fp32, [2, 4]> x, tensor<fp32, [4]> mask)", R"(
    tensor<fp32, [2, 4]> t = tanh(x = x);
    tensor<fp32, [2, 4]> ranks = cumsum(x = t);
    tensor<fp32, [1, 4]> p = reduce_prod(x = ranks, axes = tensor<int32, [1]>([0]), keep_dims = bool(true));
    tensor<fp32, [1, 4]> s = add(x = p, y = mask);
    tensor<fp32, [1, 4]> y = softmax(x = s);)",
                                    "y");
  const Tensors inputs{{"x", Tensor::zeros(fp32, {2, 4})},
                       {"mask", Tensor({4}, std::vector{0.F, -1e9F, -1e9F, 0.F})}};
  EXPECT_EQ(compile(program, {.device = Device::cpu}).run(inputs).at("y").values<float>(),
            (std::vector{0.5F, 0.F, 0.F, 0.5F}));
}

TEST(Limits, ALoopInFp16IsMeasured) {
  const Program program = programOf("(tensor<fp16, [2]> x, int32 n)", R"(
    tensor<fp16, [2]> y, int32 last = while_loop(loop_vars = (x, n))
      (tensor<fp16, [2]> a, int32 i) { bool goes = less(x = i, y = int32(4)); } -> (goes)
      (tensor<fp16, [2]> b, int32 j) { tensor<fp16, [2]> c = tanh(x = b); int32 k = add(x = j, y = int32(1)); } -> (c, k);)",
                                    "y");
  int measured = 0;
  compile(program, {.device = Device::cpu, .onAccuracy = [&](const Accuracy&) { ++measured; }});
  EXPECT_EQ(measured, 1);
}

TEST(Limits, AnErrorNamesTheShapeThatCausedIt) {
  const Program program = programOf(
      R"((tensor<fp32, [?]> x) [FlexibleShapeInformation = tuple<tuple<string, dict<string, tensor<int32, [?]>>>,
      tuple<string, dict<string, list<tensor<int32, [2]>, ?>>>>((("DefaultShapes", {{"x", [3]}}), ("RangeDims", {{"x", [[2, 8]]}})))])",
      "tensor<fp32, [?, 2]> y = reshape(x = x, shape = tensor<int32, [2]>([-1, 2]));", "y");
  std::string warning;
  const auto compileFor = [&](const InputShapes& shapes) {
    compile(program,
            {.device = Device::cpu, .shapes = shapes, .onWarning = [&](const Diagnostic& d) {
               warning += d.code == "shape-outside-range" ? d.message : "";
             }});
  };
  EXPECT_TRUE(failsWith([&] { compileFor({}); }, "shape-mismatch", "default shape for 'x', [3]"));
  EXPECT_TRUE(failsWith([&] { compileFor({{"x", {9}}}); }, "shape-mismatch",
                        "--shape x=9, but the model says that it takes 2 to 8"));
  warning.clear();
  compileFor({{"x", {10}}});
  EXPECT_EQ(warning,
            "input 'x' is fixed to [10], but the model says that it takes 2 to 8 along axis 0");
}

}  // namespace
}  // namespace milane::test
