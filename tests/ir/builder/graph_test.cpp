#include "milane/graph.h"

#include "harness/checks.h"
#include "milane/model.h"
#include "milane/ops.h"
#include "milane/read.h"
#include "milane/write.h"

namespace milane::test {
namespace {

Tensor floats(Shape shape, const std::vector<float>& values) { return {std::move(shape), values}; }

TEST(Graph, MakesWhatTheParserMakes) {
  Graph g;
  const Value x = g.input("x", fp16, {2, 3});
  const Value scaled = (2 * x - 0.5).named("scaled");
  g.output("y", softmax(transpose(scaled, {1, 0}), {.axis = 0}));
  EXPECT_EQ(toMil(g), toMil(parse(R"(program(1.3) {
    func main<ios18>(tensor<fp16, [2, 3]> x) {
      tensor<fp16, [2, 3]> mul = mul(x = fp16(2), y = x);
      tensor<fp16, [2, 3]> scaled = sub(x = mul, y = fp16(0.5));
      tensor<fp16, [3, 2]> transpose = transpose(x = scaled, perm = tensor<int32, [2]>([1, 0]));
      tensor<fp16, [3, 2]> y = softmax(x = transpose, axis = int32(0));
    } -> (y);
  })")));
}

TEST(Graph, InfersTypesAndComputes) {
  Graph g;
  const Value x = g.input("x", fp32, {unknownSize, 4});
  const std::vector<Value> halves = split(x, -1, {.num_splits = 2});
  const Value y = concat({-halves[1], halves[0] / floats({2}, {1, 2})}, 1);
  EXPECT_EQ(y.shape(), (Shape{unknownSize, 4}));
  EXPECT_EQ(cast(y, int32).dtype(), int32);
  g.output("y", y);
  g.output("same", x);
  const Tensor input = floats({1, 4}, {1, 2, 3, 4});
  EXPECT_TRUE(areClose(Model(g, {.device = Device::cpu}).run({{"x", input}}),
                       {{"y", floats({1, 4}, {-3, -4, 1, 1})}, {"same", input}}, 0));
}

TEST(Graph, NamesTheLineOfAWrongCallAndStaysAsItWas) {
  Graph g;
  const Value x = g.input("x", fp16, {2, 3});
  const Value wide = g.input("wide", fp32, {2, 3});
  const Value count = g.input("count", int32, {});
  g.output("y", relu(x));
  const std::string before = toMil(g);
  const auto at = [](int line) { return "graph_test.cpp:" + std::to_string(line) + ": error"; };

  EXPECT_TRUE(failsWith([&] { matmul(x, x); }, "shape-mismatch", at(__LINE__)));
  EXPECT_TRUE(failsWith([&] { (void)(x + wide); }, "argument-type", at(__LINE__)));
  EXPECT_TRUE(failsWith([&] { (void)(0.5 * count); }, "argument-value", at(__LINE__)));
  EXPECT_TRUE(failsWith([&] { (void)(x * 1e6); }, "argument-value", "fp16"));
  EXPECT_TRUE(
      failsWith([&] { gelu(x, {.mode = std::string("EXCAT")}); }, "argument-value", "'EXACT'"));
  EXPECT_TRUE(failsWith([&] { g.op("rleu", {{"x", x}}); }, "unknown-op", "'relu'"));
  EXPECT_TRUE(failsWith([&] { g.op("relu", {{"x", x}, {"z", 1}}); }, "unknown-parameter"));
  EXPECT_EQ(toMil(g), before);
}

TEST(Graph, RefusesMisuse) {
  Graph g;
  const Value x = g.input("x", fp16, {2});
  const Value foreign = Graph().input("x", fp16, {2});
  EXPECT_TRUE(failsWith([&] { toMil(g); }, "graph-misuse", "no output"));
  EXPECT_TRUE(failsWith([&] { (void)(x + foreign); }, "graph-misuse", "another Graph"));
  EXPECT_TRUE(failsWith([&] { relu(Value()); }, "graph-misuse", "empty"));
  EXPECT_TRUE(failsWith([&] { relu(floats({1}, {1})); }, "graph-misuse", "Graph::constant"));
  EXPECT_TRUE(failsWith([&] { g.input("state", fp16, {}); }, "graph-misuse", "reserved"));
  EXPECT_TRUE(failsWith([&] { g.output("a b", x); }, "graph-misuse", "'a_b'"));
  EXPECT_TRUE(failsWith([&] { g.output("x", x); }, "redefinition"));
  EXPECT_TRUE(failsWith([&] { g.input("z", fp16, {-2}); }, "limit-exceeded", "negative"));
}

TEST(Graph, KeepsHostileNamesAsText) {
  Graph g;
  const Value x = g.input("x", fp16, {2});
  g.output("y", relu(relu(relu(x).named("tensor")).named("\"); oops(")).named("x"));
  EXPECT_EQ(toMil(parse(toMil(g))), toMil(g));
}

}  // namespace
}  // namespace milane::test
