// What a Graph offers beyond single ops: operators, subscripts, weights, scopes, state, control
// flow, functions and calls.
#include <cmath>

#include "harness/checks.h"
#include "harness/scratch.h"
#include "milane/ops.h"
#include "milane/read.h"
#include "milane/session.h"
#include "milane/write.h"

namespace milane::test {
namespace {

using Vars = std::vector<Value>;

Tensor numbered(const Shape& shape, const std::vector<float>& values) { return {shape, values}; }

/// Also checks that the text reads back.
Tensors runAsWritten(const Graph& g, const Tensors& inputs, const std::string& function = {}) {
  const Scratch scratch;
  save(g, scratch / "model");
  const Program again = load(scratch / "model");
  EXPECT_EQ(toMil(again), toMil(g));
  return Model(again, {.device = Device::cpu, .function = function}).run(inputs);
}

std::string onLine(int line) { return "dsl_test.cpp:" + std::to_string(line) + ": error"; }

testing::AssertionResult prints(const Graph& g, std::string_view words) {
  const std::string text = toMil(g);
  return testing::AssertionResult(text.find(words) != std::string::npos) << text;
}

TEST(Dsl, ComparesAndCombines) {
  Graph g;
  const Value x = g.input("x", fp32, {3});
  const Vars answers{x == 2,
                     x != 2,
                     x < 2,
                     x <= 2,
                     2 < x,
                     x >= 2,
                     (x > 1) & (x < 3),
                     (x < 2) | (x > 2),
                     (x > 1) ^ (x > 2),
                     !(x > 1)};
  g.output("y", cast(stack(answers, 0), fp32));
  EXPECT_EQ(runAsWritten(g, {{"x", numbered({3}, {1, 2, 3})}}).at("y"),
            numbered({10, 3}, {0, 1, 0, 1, 0, 1, 1, 0, 0, 1, 1, 0, 0, 0, 1,
                               0, 1, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 0}));
  EXPECT_TRUE(failsWith([&] { (void)!x; }, "argument-type", onLine(__LINE__)));
}

TEST(Dsl, SubscriptsAsNumpyDoes) {
  const auto part = [](const Subscript& subscript, const Shape& declared = {2, 3}) {
    Graph g;
    g.output("y", g.input("x", fp32, declared)[subscript]);
    return runAsWritten(g, {{"x", numbered({2, 3}, {0, 1, 2, 3, 4, 5})}}).at("y");
  };
  EXPECT_EQ(part(0), numbered({3}, {0, 1, 2}));
  EXPECT_EQ(part({-1, -2}), numbered({}, {4}));
  EXPECT_EQ(part(Slice{1}), numbered({1, 3}, {3, 4, 5}));
  EXPECT_EQ(part({Ellipsis{}, -1}), numbered({2}, {2, 5}));
  EXPECT_EQ(part({1, Ellipsis{}, Slice{.end = -1}}), numbered({2}, {3, 4}));
  EXPECT_EQ(part({Slice{}, Slice{.step = -2}}), numbered({2, 2}, {2, 0, 5, 3}));
  EXPECT_EQ(part({0, Slice{1, INT64_MAX}}), numbered({2}, {1, 2}));
  EXPECT_EQ(part({-1, Slice{1}}, {unknownSize, unknownSize}), numbered({2}, {4, 5}));

  const Value x = Graph().input("x", fp32, {2, 3});
  EXPECT_TRUE(failsWith([&] { x[2]; }, "argument-value", onLine(__LINE__)));
  EXPECT_TRUE(failsWith([&] { x[INT64_MAX]; }, "argument-value"));
  EXPECT_TRUE(failsWith([&] { x[{0, 0, 0}]; }, "shape-mismatch", onLine(__LINE__)));
  EXPECT_TRUE(failsWith([&] { x[{Ellipsis{}, Ellipsis{}}]; }, "argument-value", "one Ellipsis"));
  EXPECT_TRUE(failsWith([&] { x[Slice{.step = 0}]; }, "argument-value", "'stride'"));
  EXPECT_TRUE(failsWith([&] { Value()[0]; }, "graph-misuse", onLine(__LINE__)));
}

TEST(Dsl, GivesAFloatTensorTheTypeOfTheValueBesideIt) {
  Graph g;
  const Value x = g.input("x", fp16, {1, 2});
  const Tensor weight = numbered({2, 2}, {1, 2, 3, 4});
  g.output("y", numbered({2}, {1, 0.5}) *
                    linear(x, weight.to(DType::bf16), {.bias = Tensor::zeros(fp32, {2})}));
  EXPECT_EQ(toMil(g).find("fp32"), std::string::npos);
  EXPECT_EQ(runAsWritten(g, {{"x", numbered({1, 2}, {1, 1})}}).at("y"),
            numbered({1, 2}, {3, 3.5}).to(fp16));

  const Tensor large = numbered({2}, {-INFINITY, 65520});
  EXPECT_TRUE(failsWith([&] { (void)(x + large); }, "argument-value", onLine(__LINE__)));
  EXPECT_TRUE(failsWith([&] { (void)(x + large); }, "argument-value", "cannot hold 65520"));
  EXPECT_EQ((x + numbered({2}, {-INFINITY, 65519})).dtype(), fp16);
  EXPECT_EQ(gather(weight, g.input("rows", int32, {1})).dtype(), fp32);
  EXPECT_TRUE(failsWith([&] { (void)(x + g.constant(weight)); }, "argument-type"));
  EXPECT_TRUE(failsWith([&] { (void)(x + weight.to(int32)); }, "argument-type"));
  EXPECT_TRUE(failsWith([&] { (void)(cast(x, int32) + weight); }, "argument-type"));
  EXPECT_TRUE(failsWith([&] { g.constant(0.5, int32); }, "argument-value", onLine(__LINE__)));
}

TEST(Dsl, StoresATensorOnceForAllFunctions) {
  const Tensor weight = seededTensor(fp32, {64, 64}, 1);
  Graph g;
  Graph one = g.function("one");
  const Value x = one.input("x", fp16, {1, 64});
  one.output("y", linear(linear(x, weight), weight));
  Graph flat = one.function("flat");
  flat.output("y", flat.input("x", fp16, {4096}) * weight.reshaped({4096}));

  const Scratch scratch;
  save(g, scratch / "model");
  EXPECT_LT(file_size(scratch / "model/weights/weight.bin"), 64 * 64 * 2 + 256);
  EXPECT_FALSE(prints(g, "func main"));
  EXPECT_EQ(runAsWritten(g, {{"x", numbered({4096}, std::vector<float>(4096, 1))}}, "flat").at("y"),
            weight.reshaped({4096}).to(fp16));

  EXPECT_TRUE(failsWith([&] { flat.output("z", x); }, "graph-misuse", "'one', not to 'flat'"));
  EXPECT_TRUE(failsWith([&] { g.function("func"); }, "graph-misuse", "reserved"));
  g.function("one").output("z", x);
  flat.function("main").input("x", fp16, {});
  EXPECT_TRUE(failsWith([&] { toMil(one); }, "graph-misuse", "'main' has no output"));
}

TEST(Dsl, NamesValuesAfterTheirScopes) {
  const auto build = [](bool withFirst) {
    Graph g;
    Value x = g.input("x", fp16, {2});
    if (withFirst) g.scope("h.0", [&] { x = relu(relu(x)); });
    x = g.scope("h.1",
                [&] { return g.scope("mlp", [&] { return tanh(relu(relu(x))).named("out"); }); });
    g.output("y", -x);
    return g;
  };
  EXPECT_TRUE(prints(build(true), "h_0_relu_1 = relu(x = h_0_relu)"));
  for (const bool withFirst : {false, true}) {
    EXPECT_TRUE(prints(build(withFirst), "h_1_mlp_out = tanh(x = h_1_mlp_relu_1)"));
  }
}

TEST(Dsl, KeepsStateFromRunToRun) {
  Graph g;
  const Value total = g.state("total", fp32, {2});
  const Value before = read_state(total);
  write_state(total, before + g.input("x", fp32, {2}));
  g.output("y", before * 10 + read_state(total));
  Session session(Model(g, {.device = Device::cpu}));
  const Tensors inputs{{"x", numbered({2}, {1, 2})}};
  EXPECT_EQ(session.run(inputs).at("y"), numbered({2}, {1, 2}));
  EXPECT_EQ(session.run(inputs).at("y"), numbered({2}, {12, 24}));

  EXPECT_TRUE(failsWith([&] { write_state(total, before[0]); }, "argument-type", onLine(__LINE__)));
  EXPECT_TRUE(failsWith([&] { relu(total); }, "argument-type", "must be a tensor"));
  EXPECT_TRUE(failsWith([&] { g.output("z", total); }, "graph-misuse", "read_state"));
  EXPECT_TRUE(failsWith([&] { g.state("z", fp16, {unknownSize}); }, "graph-misuse", "known"));
}

TEST(Dsl, BuildsControlFlowFromLambdas) {
  Graph g;
  const Value start = g.input("start", int32, {});
  const Value odd = g.state("odd", int32, {});
  const auto collatz = [&](const Vars& v) {
    const Value& n = v[0];
    const auto triple = [&] {
      write_state(odd, read_state(odd) + 1);
      return 3 * n + 1;
    };
    return Vars{cond(mod(n, 2) == 0, [&] { return floor_div(n, 2); }, triple), v[1] + 1};
  };
  const Vars last =
      while_loop({start, g.constant(0, int32)}, [](const auto& v) { return v[0] > 1; }, collatz);
  const Vars sorted = cond(
      start < last[1], [&] { return Vars{start, last[1]}; },
      [&] { return Vars{g.constant(-1, int32), start}; });
  g.output("y", stack(sorted, 0));
  const Tensors six = runAsWritten(g, {{"start", Tensor({}, std::vector{6})}});
  EXPECT_EQ(six.at("y").values<int>(), (std::vector{6, 8}));
  EXPECT_EQ(six.at("odd").values<int>(), std::vector{2});
  EXPECT_EQ(runAsWritten(g, {{"start", Tensor({}, std::vector{4})}}).at("y").values<int>(),
            (std::vector{-1, 4}));
}

TEST(Dsl, RefusesAValueWhoseBlockHasEnded) {
  Graph g;
  Value x = g.input("x", fp16, {});
  Value inner;
  Value carried;
  const auto leak = [&] { return inner = relu(x); };
  const auto same = [&] { return x; };
  const auto positive = [&](const Vars& v) { return (carried = v[0]) > 0; };
  const auto down = [](const Vars& v) { return Vars{v[0] - 1}; };
  const Value pred = x > 0;
  g.output("y", while_loop({cond(pred, leak, same)}, positive, down)[0]);
  const std::string before = toMil(g);

  EXPECT_TRUE(failsWith([&] { relu(inner); }, "graph-misuse", "cond that has ended"));
  EXPECT_TRUE(failsWith([&] { g.output("z", carried); }, "graph-misuse", "while_loop that has"));
  EXPECT_TRUE(failsWith([&] { cond(pred, leak, [&] { return inner; }); }, "graph-misuse", "ended"));
  EXPECT_TRUE(failsWith([&] { relu(inner); }, "graph-misuse"));
  const auto publish = [&] {
    g.output("z", leak());
    return x;
  };
  EXPECT_TRUE(failsWith([&] { cond(pred, publish, same); }, "graph-misuse", "inside a cond"));
  const auto wide = [&] { return cast(x, fp32); };
  EXPECT_TRUE(failsWith([&] { cond(pred, same, wide); }, "bad-block", onLine(__LINE__)));
  EXPECT_TRUE(failsWith([&] { cond(x, same, same); }, "argument-type", onLine(__LINE__)));
  EXPECT_TRUE(
      failsWith([&] { cond(pred, same, [] { return Value(); }); }, "graph-misuse", "empty"));
  EXPECT_TRUE(failsWith([&] { while_loop({}, positive, down); }, "missing-argument"));
  const auto none = [](const Vars&) { return Vars(); };
  EXPECT_TRUE(failsWith([&] { while_loop({x}, positive, none); }, "bad-block", onLine(__LINE__)));
  int depth = 33;
  const std::function<Value()> nest = [&] { return depth-- > 0 ? cond(pred, nest, same) : x; };
  EXPECT_TRUE(failsWith(nest, "limit-exceeded"));
  EXPECT_EQ(toMil(g), before);

  depth = 32;
  g.output("z", nest());
  EXPECT_EQ(runAsWritten(g, {{"x", numbered({}, {2})}}).at("z"), numbered({}, {2}).to(fp16));
}

TEST(Dsl, TakesBackWhatAThrowingLambdaDid) {
  Graph g;
  const Value x = g.input("x", fp16, {});
  const Value total = g.state("total", fp16, {});
  const Value pred = x > 0;
  g.output("y", select(pred, x, 0));
  const std::string before = toMil(g);

  Vars made;
  const auto throwing = [&]() -> Value {
    made = {g.input("extra", fp16, {}), relu(x), g.function("other").input("x", fp16, {})};
    g.scope("kept", [&] { write_state(total, made[1]); });
    pred.named("renamed");
    g.output("z", x);
    throw std::out_of_range("from the lambda");
  };
  const std::function<void()> attempts[] = {
      [&] { g.scope("scope", throwing); }, [&] { cond(pred, [&] { return -x; }, throwing); },
      [&] { while_loop({x}, [&](const Vars&) { return throwing(); }, std::identity()); }};
  for (const auto& attempt : attempts) {
    EXPECT_THROW(attempt(), std::out_of_range);
    EXPECT_EQ(toMil(g), before);
    for (const Value& stale : made) {
      EXPECT_EQ(stale.dtype(), fp16);
      EXPECT_TRUE(failsWith([&] { relu(stale); }, "graph-misuse"));
    }
  }
  g.output("z", relu(g.input("extra", fp32, {})) + 1);
  EXPECT_TRUE(prints(g, " relu = relu(x = extra)"));
}

const char* const olderProgram = R"(program(1.0) {
  func main<ios16>(tensor<fp32, [?]> a, tensor<fp32, []> scale, tensor<int32, [1]> at) {
    tensor<fp32, [?]> scaled = mul(x = a, y = scale)[name = tensor<string, []>("scaled")];
    tensor<fp32, [?]> positive = relu(x = scaled);
    tensor<fp32, [?]> share = softmax(x = positive);
    tensor<fp32, [?]> root = rsqrt(x = share);
    tensor<fp32, [1]> picked = gather(x = positive, indices = at);
  } -> (positive, picked);
})";

TEST(Dsl, CallsAParsedFunction) {
  const Program callee = parse(olderProgram);
  Graph g;
  const Value x = g.input("x", fp32, {3});
  const auto first = g.call(callee, {{"a", x}, {"scale", 2}, {"at", {1}}});
  EXPECT_EQ(first.at("positive").shape(), Shape{3});
  g.output("y", first.at("picked"));
  EXPECT_FALSE(prints(g, "<ios16>"));
  const auto second = g.scope("again", [&] {
    const Tensor three = numbered({}, {3}).to(fp16);
    return g.call(callee, {{"a", first.at("positive")}, {"scale", three}, {"at", {-1}}});
  });
  g.output("z", second.at("picked"));
  // Only before ios17 does a negative index count from the end.
  EXPECT_TRUE(prints(g, "gather<ios16>(indices = tensor<int32, [1]>([-1]), x = again_positive)"));
  EXPECT_TRUE(areClose(runAsWritten(g, {{"x", numbered({3}, {-1, 2, 3})}}),
                       {{"y", numbered({1}, {4})}, {"z", numbered({1}, {18})}}, 0));

  const std::string before = toMil(g);
  EXPECT_TRUE(failsWith([&] { g.call(callee, {{"scale", 1}}); }, "missing-argument", "'a'"));
  EXPECT_TRUE(failsWith([&] { g.call(callee, {{"scal", 1}}); }, "unknown-parameter", "'scale'"));
  EXPECT_TRUE(failsWith([&] { g.call(callee, {{"a", x}, {"a", x}}); }, "redefinition"));
  EXPECT_TRUE(failsWith([&] { g.call(callee, {{"at", x}}); }, "argument-type", onLine(__LINE__)));
  EXPECT_TRUE(failsWith([&] { g.call(callee, {}, "f"); }, "unknown-function", onLine(__LINE__)));
  EXPECT_EQ(toMil(g), before);
}

TEST(Dsl, CallsAnotherGraphWithStateAndBlocks) {
  Graph callee;
  const Value a = callee.input("a", fp32, {unknownSize});
  const Value sum = callee.state("sum", fp32, {2});
  Value next = read_state(sum) + a;
  write_state(sum, next);
  callee.output("b", cond(a[0] > 0, [&] { return next; }, [&] { return -next; }));

  Graph g;
  const Value total = g.state("total", fp32, {2});
  const Value once = g.call(callee, {{"a", g.input("x", fp32, {2})}, {"sum", total}}).at("b");
  g.output("y", g.call(callee, {{"a", once * 2}, {"sum", total}}).at("b"));
  EXPECT_TRUE(areClose(runAsWritten(g, {{"x", numbered({2}, {-1, 2})}}),
                       {{"y", numbered({2}, {1, -2})}, {"total", numbered({2}, {1, -2})}}, 0));

  const Value three = g.input("three", fp32, {3});
  const std::string before = toMil(g);
  const auto wrong = [&] { g.call(callee, {{"a", three}, {"sum", total}}); };
  EXPECT_TRUE(failsWith(wrong, "shape-mismatch", onLine(__LINE__ - 1)));
  EXPECT_TRUE(failsWith(wrong, "shape-mismatch", "in the program that is called"));
  EXPECT_EQ(toMil(g), before);
}

TEST(Dsl, HasFunctionsForLists) {
  Graph g;
  const Value x = g.input("x", fp32, {2});
  const Value empty =
      g.op("make_list", {{"init_length", 1}, {"elem_shape", {2}}, {"dtype", fp32}}).front();
  g.output("y", list_read(list_write(empty, 0, -x), 0));
  EXPECT_EQ(runAsWritten(g, {{"x", numbered({2}, {1, 2})}}).at("y"), numbered({2}, {-1, -2}));
}

}  // namespace
}  // namespace milane::test
