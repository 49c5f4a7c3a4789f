// Reading ONNX: names, shapes, integers, nested graphs, quantised weights and bad files.
#include <cmath>

#include "harness/checks.h"
#include "harness/onnx_files.h"
#include "harness/scratch.h"
#include "milane/milane.h"

namespace milane::test {
namespace {

using G = OnnxGraph;

Tensor reals(Shape shape, const std::vector<float>& values) { return {std::move(shape), values}; }

class Onnx : public testing::Test {
 protected:
  Program read(const G& graph, const InputShapes& shapes = {}, int opset = 21) const {
    return load(scratch.write("m.onnx", graph.bytes(opset)), {.shapes = shapes});
  }
  /// The output `y`, which must be the same as read and once optimised.
  Tensor y(const G& graph, const Tensors& inputs, int opset = 21) const {
    const Program program = read(graph, {}, opset);
    Tensor result = Model(program, {.device = Device::cpu}).run(inputs).at("y");
    EXPECT_TRUE(isClose(Model(optimize(program), {.device = Device::cpu}).run(inputs).at("y"),
                        result, 1e-5));
    return result;
  }
  testing::AssertionResult refuses(const G& graph, std::string_view code,
                                   std::string_view words) const {
    return failsWith([&] { read(graph); }, code, words);
  }

  Scratch scratch;
};

TEST_F(Onnx, PortsKeepNamesThatMilCannotSpell) {
  const Program program =
      read(G().input("input.1", fp32, {2}).node("Neg", {"input.1"}, {"a/b:0"}).output("a/b:0"));
  const Tensors inputs{{"input.1", reals({2}, {1, -2})}}, outputs{{"a/b:0", reals({2}, {-1, 2})}};
  compile(program).save(scratch / "compiled");
  save(program, scratch / "text");
  savePackage(program, scratch / "p.mlpackage");
  for (const char* name : {"m.onnx", "compiled", "text", "p.mlpackage"})
    EXPECT_EQ(Model::open(scratch / name, {.device = Device::cpu}).run(inputs), outputs) << name;
}

/// As an exporter writes `(a + b).reshape(len(a), -1)`.
G flattenedSum() {
  return G()
      .input("a", fp32, {"batch", 2, 3})
      .input("b", fp32, {"batch", 1, 1})
      .integers("rest", {-1})
      .node("Shape", {"a"}, {"first"}, {{"end", 1}})
      .node("Concat", {"first", "rest"}, {"sizes"}, {{"axis", 0}})
      .node("Add", {"a", "b"}, {"sum"})
      .node("Reshape", {"sum", "sizes"}, {"y"})
      .output("y");
}

TEST_F(Onnx, NamedSizesStayFlexible) {
  for (const int batch : {1, 4}) {
    const Tensor a = seededTensor(fp32, {batch, 2, 3}, 1);
    EXPECT_EQ(y(flattenedSum(), {{"a", a}, {"b", Tensor::zeros(fp32, {batch, 1, 1})}}),
              a.reshaped({batch, 6}));
  }
}

TEST_F(Onnx, AShapeFixesEverySizeOfItsNameAndTheArithmeticFolds) {
  const InputShapes shapes{{"a", {5, 2, 3}}};
  const Program fixed = read(flattenedSum(), shapes);
  EXPECT_EQ(toMil(fixed).find("concat"), std::string::npos);
  for (const Model& model : {Model(fixed), compile(read(flattenedSum()), {.shapes = shapes})}) {
    EXPECT_EQ(model.inputs()[1].shape, (Shape{5, 1, 1}));
    EXPECT_EQ(model.outputs()[0].shape, (Shape{5, 6}));
  }
}

TEST_F(Onnx, TheLimitsOfInt64KeepTheirMeaningInASlice) {
  const auto sliced = [&](int64_t begin, int64_t end, int64_t step) {
    const G graph = G().input("x", fp32, {"n"})
                        .integers("begin", {begin})
                        .integers("end", {end})
                        .integers("step", {step})
                        .node("Slice", {"x", "begin", "end", "", "step"}, {"y"})
                        .output("y");
    return y(graph, {{"x", reals({3}, {1, 2, 3})}}).values<int>();
  };
  EXPECT_EQ(sliced(1, INT64_MAX, 1), (std::vector{2, 3}));
  EXPECT_EQ(sliced(INT64_MAX, INT64_MIN, -1), (std::vector{3, 2, 1}));
  EXPECT_EQ(sliced(-10, INT64_MIN, -1), std::vector{1});
  EXPECT_EQ(sliced(-1, -INT64_MAX, -2), (std::vector{3, 1}));
}

TEST_F(Onnx, AnyOtherIntegerBeyondInt32IsAnError) {
  G graph = G().input("x", DType::int64, {1});
  graph.integers("k", {int64_t{1} << 40}).node("Add", {"x", "k"}, {"y"}).output("y");
  EXPECT_TRUE(refuses(graph, "unsupported-onnx", "node '/y' (Add): 'k' holds an integer near"));
}

TEST_F(Onnx, SoIsAResultBeyondInt32) {
  const auto squared = [](G graph) { return graph.node("Mul", {"x", "x"}, {"y"}).output("y"); };
  const G graph = squared(G().input("x", DType::int64, {1}));
  EXPECT_EQ(y(graph, {{"x", Tensor({1}, Shape{46340})}}).values<int>()[0], 46340 * 46340);
  EXPECT_TRUE(failsWith([&] { y(graph, {{"x", Tensor({1}, Shape{50000})}}); }, "unsupported-onnx",
                        "near 2500000000"));
  EXPECT_TRUE(refuses(squared(G().integers("x", {50000})), "unsupported-onnx", "2500000000"));
}

TEST_F(Onnx, EachOperatorIsExactUpToTheLimit) {
  const auto result = [&](const std::string& op, const Shape& x, const std::vector<Shape>& others,
                          const G::Attributes& attributes = {}) {
    G graph = G().input("x", DType::int64, {"n"});
    G::Names inputs{"x"};
    for (const Shape& other : others)
      graph.integers(inputs.emplace_back("k" + std::to_string(inputs.size())), other);
    graph.node(op, inputs, {"y"}, attributes).output("y");
    try {
      return std::to_string(y(graph, {{"x", Tensor({std::ssize(x)}, x)}}).values<int>().back());
    } catch (const Error& error) {
      const std::string& message = error.diagnostics().front().message;
      return message.substr(message.find("near"), message.find(',') - message.find("near"));
    }
  };
  constexpr int64_t large = 2'000'000'000;
  EXPECT_EQ(result("Add", {INT32_MAX - 1}, {{1}}), "2147483647");
  EXPECT_EQ(result("Add", {INT32_MAX}, {{1}}), "near 2147483648");
  EXPECT_EQ(result("Div", {INT32_MIN}, {{-1}}), "near 2147483648");
  EXPECT_EQ(result("Pow", {10}, {{18}}), "near 1000000000000000000");
  EXPECT_EQ(result("MatMul", {large, large}, {{large, -large}}), "0");
  EXPECT_EQ(result("MatMul", {(1 << 30) + 64, 1 << 30}, {{1 << 26, -(1 << 26)}}),
            "near 4294967296");
  EXPECT_EQ(result("CumSum", {large, large}, {{0}}), "near 4000000000");
  EXPECT_EQ(result("ReduceSum", {large, large}, {}), "near 4000000000");
  EXPECT_EQ(result("ReduceProd", {large, 2}, {}), "near 4000000000");
  EXPECT_EQ(result("ReduceSum", {large, large, -large, -large, -5}, {}), "-5");
  EXPECT_EQ(result("ReduceProd", {-3, 2}, {}), "-6");
  EXPECT_EQ(result("ReduceL2", {large, large}, {}), "near 2828427124");
  EXPECT_EQ(result("ScatterElements", {large}, {{0}, {large}}, {{"reduction", "add"}}),
            "near 4000000000");
}

TEST_F(Onnx, ACastOfInfinityGivesTheLimit) {
  constexpr int int64Code = 7;
  G graph = G().input("x", fp32, {3}).node("Cast", {"x"}, {"y"}, {{"to", int64Code}}).output("y");
  EXPECT_EQ(y(graph, {{"x", reals({3}, {INFINITY, -INFINITY, -2.5})}}).values<int>(),
            (std::vector{INT32_MAX, INT32_MIN, -2}));
}

TEST_F(Onnx, AnUnsignedIntegerNeverTurnsNegative) {
  G graph = G().input("a", DType::uint32, {1}).input("b", DType::uint32, {1});
  graph.node("Sub", {"a", "b"}, {"y"}).output("y");
  const auto one = [](int64_t value) { return Tensor({1}, Shape{value}); };
  EXPECT_EQ(y(graph, {{"a", one(4)}, {"b", one(3)}}).values<int>()[0], 1);
  EXPECT_TRUE(failsWith([&] { y(graph, {{"a", one(3)}, {"b", one(4)}}); }, "unsupported-onnx"));
  constexpr int uint32Code = 12;
  G cast = G().input("x", DType::int64, {1});
  cast.node("Cast", {"x"}, {"y"}, {{"to", uint32Code}}).output("y");
  EXPECT_TRUE(failsWith([&] { y(cast, {{"x", one(-1)}}); }, "unsupported-onnx"));
}

TEST_F(Onnx, ArithmeticOnPartlyKnownSizesDoesNotWrap) {
  G graph = G().input("x", fp32, {"n", 4}).integers("k", {1'000'000'000}).integers("last", {1});
  graph.node("Shape", {"x"}, {"sizes"}).node("Mul", {"sizes", "k"}, {"large"});
  graph.node("Gather", {"large", "last"}, {"y"}).output("y");
  EXPECT_TRUE(failsWith([&] { y(graph, {{"x", Tensor::zeros(fp32, {1, 4})}}); }, "unsupported-onnx",
                        "near 4000000000"));
}

TEST_F(Onnx, AGraphThatCallsItKeepsItsIntegersExact) {
  const Program squared =
      read(G().input("x", DType::int64, {1}).node("Mul", {"x", "x"}, {"y"}).output("y"));
  Graph graph;
  graph.output("y", graph.call(squared, {{"x", graph.input("x", int32, {1})}}).at("y"));
  const Model model(graph, {.device = Device::cpu});
  EXPECT_TRUE(
      failsWith([&] { model.run({{"x", Tensor({1}, Shape{65536})}}); }, "unsupported-onnx"));
}

TEST_F(Onnx, AnEarlyResizeRoundsUpWhereItShrinks) {
  G graph = G().input("x", fp32, {1, 1, 2, 4}).weight("by", reals({4}, {1, 1, 0.6F, 0.6F}));
  graph.node("Resize", {"x", "by"}, {"y"}).output("y");
  EXPECT_EQ(y(graph, {{"x", reals({1, 1, 2, 4}, {1, 2, 3, 4, 5, 6, 7, 8})}}, 10),
            reals({1, 1, 1, 2}, {1, 3}));
}

TEST_F(Onnx, AnOverflowIsAnErrorInWhateverIsMadeOfTheModel) {
  const Program program =
      read(G().input("x", DType::int64, {1}).node("Mul", {"x", "x"}, {"y"}).output("y"));
  compile(program).save(scratch / "compiled");
  save(optimize(program), scratch / "text");
  savePackage(program, scratch / "p.mlpackage");
  for (const char* name : {"m.onnx", "compiled", "text", "p.mlpackage"}) {
    for (const Device device : {Device::cpu, Device::sim}) {
      const Model model = Model::open(scratch / name, {.device = device});
      EXPECT_EQ(model.run({{"x", Tensor({1}, Shape{-7})}}).at("y").values<int>()[0], 49);
      EXPECT_TRUE(failsWith([&] { model.run({{"x", Tensor({1}, Shape{50000})}}); },
                            "unsupported-onnx", "near 2500000000"))
          << name;
    }
  }
}

TEST_F(Onnx, AnOverflowIsNotFoldedAway) {
  G graph = G().input("x", fp32, {"n"}).integers("k", {1 << 30}).node("Shape", {"x"}, {"size"});
  const Program program = read(graph.node("Mul", {"size", "k"}, {"y"}).output("y"));
  const InputShapes shapes{{"x", {4}}};
  const Tensors inputs{{"x", Tensor::zeros(fp32, {4})}};
  for (const Model& model : {Model(optimize(program, {.shapes = shapes}), {.device = Device::cpu}),
                             compile(program, {.device = Device::cpu, .shapes = shapes})}) {
    EXPECT_TRUE(failsWith([&] { model.run(inputs); }, "unsupported-onnx", "near 4294967296"));
  }
}

TEST_F(Onnx, EinsumStretchesAnAxisThatItSumsOver) {
  G graph = G().input("a", fp32, {2, 1}).input("b", fp32, {3, 2});
  graph.node("Einsum", {"a", "b"}, {"y"}, {{"equation", "ij,jk->ik"}}).output("y");
  EXPECT_EQ(y(graph, {{"a", reals({2, 1}, {1, 10})}, {"b", reals({3, 2}, {1, 2, 3, 4, 5, 6})}}),
            reals({2, 2}, {9, 12, 90, 120}));
}

TEST_F(Onnx, AZeroThatIsComputedCopiesTheSizeInItsPlace) {
  G graph = G().input("x", fp32, {2, 3, 4}).input("s", DType::int64, {1}).integers("rest", {-1});
  graph.node("Concat", {"s", "rest"}, {"to"}, {{"axis", 0}}).node("Reshape", {"x", "to"}, {"y"});
  const Tensors inputs{{"x", Tensor::zeros(fp32, {2, 3, 4})}, {"s", Tensor({1}, Shape{0})}};
  EXPECT_EQ(y(graph.output("y"), inputs).shape(), (Shape{2, 12}));
}

TEST_F(Onnx, NoWindowOfAPoolStartsBeyondTheInput) {
  const G graph = poolOfUnknownWidth();
  EXPECT_TRUE(refuses(graph, "unsupported-onnx", "--shape"));
  EXPECT_EQ(Model(read(graph, {{"x", {1, 1, 6}}})).outputs()[0].shape, (Shape{1, 1, 2}));
}

TEST_F(Onnx, IntegersDivideTowardsZero) {
  G graph = G().input("x", DType::int64, {2});
  graph.integers("k", {2}).node("Div", {"x", "k"}, {"y"}).output("y");
  EXPECT_EQ(y(graph, {{"x", Tensor({2}, Shape{-7, 7})}}), Tensor({2}, std::vector{-3, 3}));
}

TEST_F(Onnx, SoftmaxOfAnEarlyOpsetCoversEveryLaterAxis) {
  const G graph =
      G().input("x", fp32, {1, 2, 2}).node("Softmax", {"x"}, {"y"}, {{"axis", 1}}).output("y");
  const Tensors zeros{{"x", Tensor::zeros(fp32, {1, 2, 2})}};
  EXPECT_FLOAT_EQ(y(graph, zeros, 11).values<float>()[0], 0.25);
  EXPECT_FLOAT_EQ(y(graph, zeros, 13).values<float>()[0], 0.5);
}

TEST_F(Onnx, ANegativePadCutsBeforeTheOtherSideWraps) {
  G graph = G().input("x", fp32, {4}).integers("pads", {-1, 2});
  graph.node("Pad", {"x", "pads"}, {"y"}, {{"mode", "wrap"}}).output("y");
  EXPECT_EQ(y(graph, {{"x", reals({4}, {0, 1, 2, 3})}}), reals({5}, {1, 2, 3, 1, 2}));
}

TEST_F(Onnx, APadMayCutMoreThanThereWas) {
  G graph = G().input("x", fp32, {2}).integers("pads", {-3, 2}).weight("v", reals({}, {7}));
  graph.node("Pad", {"x", "pads", "v"}, {"y"}).output("y");
  EXPECT_EQ(y(graph, {{"x", reals({2}, {0, 1})}}), reals({1}, {7}));
}

TEST_F(Onnx, BranchesSeeTheValuesAroundThem) {
  const G graph = G().input("c", boolean, {})
                      .input("x", fp32, {1})
                      .weight("w", reals({1}, {10}))
                      .node("If", {"c"}, {"y"},
                            {{"then_branch", G().node("Add", {"x", "w"}, {"t"}).output("t")},
                             {"else_branch", G().node("Mul", {"x", "w"}, {"e"}).output("e")}})
                      .output("y");
  for (const bool c : {true, false}) {
    EXPECT_EQ(y(graph, {{"c", Tensor({}, std::vector{c})}, {"x", reals({1}, {3})}}),
              reals({1}, {c ? 13.f : 30.f}));
  }
}

TEST_F(Onnx, ALoopStacksWhatEachTurnGives) {
  G body = G().input("turn", DType::int64, {}).input("on", boolean, {}).input("v", fp32, {1});
  body.node("Add", {"v", "v"}, {"twice"}).output("on").output("twice").output("v");
  G graph = G().input("n", DType::int64, {}).input("x", fp32, {1});
  graph.node("Loop", {"n", "", "x"}, {"last", "y"}, {{"body", body}}).output("y");
  EXPECT_EQ(y(graph, {{"n", Tensor({}, std::vector{3})}, {"x", reals({1}, {1})}}),
            reals({3, 1}, {1, 2, 4}));
}

TEST_F(Onnx, AFunctionTakesItsCallersAttributes) {
  G leak = G().input("in", fp32, {});
  leak.node("LeakyRelu", {"in"}, {"out"}, {{"alpha", G::Callers{"slope"}}}).output("out");
  const G graph = G().function("Leak", leak)
                      .input("x", fp32, {1})
                      .node("local:Leak", {"x"}, {"h"}, {{"slope", 0.5}})
                      .node("local:Leak", {"h"}, {"y"}, {{"slope", 0.25}})
                      .output("y");
  EXPECT_EQ(y(graph, {{"x", reals({1}, {-8})}}), reals({1}, {-1}));
}

TEST_F(Onnx, QuantisedWeightsStayCompressed) {
  const Tensors ones{{"x", reals({1, 32}, std::vector<float>(32, 1))}};
  const G qdq = G().input("x", fp32, {1, 32})
                    .weight("q", Tensor({32, 4}, std::vector<int8_t>(128, 3)))
                    .weight("scale", reals({4}, {1, 2, 3, 4}))
                    .node("DequantizeLinear", {"q", "scale"}, {"w"}, {{"axis", 1}})
                    .node("MatMul", {"x", "w"}, {"y"})
                    .output("y");
  // Each byte holds 9 and 9, and the zero point is 8.
  const G packed = G().input("x", fp32, {1, 32})
                       .weight("q", Tensor({4, 1, 16}, std::vector<uint8_t>(64, 0x99)))
                       .weight("scale", reals({4}, {3, 6, 9, 12}))
                       .node("com.microsoft:MatMulNBits", {"x", "q", "scale"}, {"y"},
                             {{"K", 32}, {"N", 4}, {"bits", 4}, {"block_size", 32}})
                       .output("y");
  for (const G& graph : {qdq, packed}) {
    EXPECT_EQ(y(graph, ones), reals({1, 4}, {96, 192, 288, 384}));
    const Model model = compile(read(graph), {.target = Chip::m4});
    EXPECT_NE(toMil(model.steps().front().program).find("constexpr_"), std::string::npos);
  }
}

TEST_F(Onnx, ListsEveryOperatorThatItLacksWithItsCount) {
  G graph = G().input("x", fp32, {1}).node("Det", {"x"}, {"a"}).node("Det", {"a"}, {"b"});
  graph.node("my.own:Thing", {"b"}, {"y"}).output("y");
  EXPECT_TRUE(refuses(graph, "unsupported-onnx", "Det, which 2 nodes use"));
  EXPECT_TRUE(refuses(graph, "unsupported-onnx", "my.own.Thing, which 1 node uses"));
}

TEST_F(Onnx, AnAttributeThatItDoesNotKnowIsAnError) {
  const G graph = G().input("x", fp32, {1}).node("Relu", {"x"}, {"y"}, {{"leak", 1}}).output("y");
  EXPECT_TRUE(refuses(graph, "unsupported-onnx", "its attribute 'leak'"));
}

TEST_F(Onnx, ExternalDataStaysInsideTheModelsFolder) {
  const auto from = [](const std::string& file, int offset) {
    return G().external("w", {1}, file, offset).node("Neg", {"w"}, {"y"}).output("y");
  };
  const auto data = scratch.write("in/data", std::string_view("skip\0\0\x80\x3f", 8));
  EXPECT_EQ(y(from("in/data", 4), {}), reals({1}, {-1}));
  EXPECT_TRUE(refuses(from("in/data", 6), "bad-onnx", "which has only 8"));
  EXPECT_TRUE(refuses(from("absent", 0), "bad-onnx", "no such file"));
  for (const std::string& path : {data.string(), std::string("in/../../data")})
    EXPECT_TRUE(refuses(from(path, 0), "bad-onnx", "not inside the model's folder"));
}

TEST_F(Onnx, BrokenGraphsAreRefusedByTheirCause) {
  EXPECT_TRUE(refuses(G().node("Neg", {"y"}, {"a"}).node("Neg", {"a"}, {"y"}).output("y"),
                      "bad-onnx", "cycle"));
  EXPECT_TRUE(refuses(G().weight("y", reals({1}, {1})).claim({1000, 1000}).output("y"), "bad-onnx",
                      "but it has 4"));
  const G again = G().input("x", fp32, {1}).node("local:Again", {"x"}, {"y"}).output("y");
  EXPECT_TRUE(refuses(G(again).function("Again", again), "bad-onnx", "calls itself"));

  G nested = G().output("x");
  for (int level = 0; level < 25; ++level) {
    const G::Attributes branches{{"then_branch", nested}, {"else_branch", G().output("x")}};
    nested = G().node("If", {"x"}, {"y"}, branches).output("y");
  }
  EXPECT_TRUE(refuses(nested.input("x", boolean, {}), "limit-exceeded", "limit of 24"));
}

TEST_F(Onnx, AFileThatIsCutShortOrAPointerSaysSo) {
  const std::string whole = flattenedSum().bytes();
  const auto says = [&](std::string_view bytes, std::string_view words) {
    return failsWith([&] { load(scratch.write("bad.onnx", bytes)); }, "bad-onnx", words);
  };
  for (std::size_t size = 1; size < whole.size(); ++size)
    EXPECT_TRUE(says(whole.substr(0, size), "cut short")) << size;
  EXPECT_TRUE(says("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "LFS"));
}

}  // namespace
}  // namespace milane::test
