// `compile` keeps the answer. Each model here is wrong if it is merely lowered to fp16.
#include <cmath>

#include <fmt/format.h>

#include "harness/checks.h"
#include "milane/graph.h"
#include "milane/layers.h"
#include "milane/ops.h"
#include "milane/package.h"
#include "milane/session.h"
#include "milane/statistics.h"
#include "passes/analysis/ranges/extent.h"
#include "runtime/compile/trial.h"
#include "support/diagnostics.h"

namespace milane::test {
namespace {

using Floats = std::vector<float>;

/// Seeded, from -size to size.
Tensor random(const Shape& shape, float size, std::uint32_t seed = 1) {
  Floats values = seededTensor(fp32, shape, seed).values<float>();
  for (float& value : values) value *= size;
  return {shape, values};
}

/// Compiled with no inputs, `y` is within 1% of fp32 on both arithmetics and on both kinds of chip.
/// With `onAne`, no product is left to the CPU.
void expectKept(const Program& program, const Tensors& inputs, bool onAne = false,
                bool measures = true) {
  const Tensor expected = runtime::referenceOf(program.module().function(), inputs).at("y");
  for (const Chip chip : {Chip::m1, Chip::m4}) {
    for (const Device device : {Device::cpu, Device::sim}) {
      const Model model =
          compile(program, {.target = chip, .device = device, .measures = measures});
      const Tensor y = model.run(inputs).at("y");
      EXPECT_LE(passes::errorOf(expected, y), ir::isFloat(y.dtype()) ? 0.01 : 0)
          << toString(chip) << " on " << toString(device) << ": " << testing::PrintToString(y);
      for (const Step& step : model.steps()) {
        if (!onAne || step.device != Device::cpu) continue;
        EXPECT_EQ(statistics(step.program).multiplyAccumulates, 0);
      }
    }
  }
}

/// `body` makes `y` of the one input `x`.
template <class Body>
void expectKept(const Tensor& x, Body body, bool onAne = false, bool measures = true) {
  Graph g;
  g.output("y", body(g.input("x", x.dtype(), x.shape())));
  expectKept(g, {{"x", x}}, onAne, measures);
}

template <class Body>
void expectKeptWithoutData(const Tensor& x, Body body) {
  expectKept(x, body, false, false);
  expectKept(x, body);
}

Value softmaxOfRows(const Value& x) { return softmax(x, {.axis = -1}); }

TEST(Accuracy, AMaskThatIsFoldedIntoABias) {
  const Tensor mask({4}, Floats{0, 0, -1e4, -1e4});
  expectKeptWithoutData(random({2, 8}, 2), [&](const Value& v) {
    return softmaxOfRows(linear(v, random({4, 8}, 1)) + mask);
  });
}

TEST(Accuracy, AFloorUnderScoresThatAreThenEnlarged) {
  const Tensor mask({4}, Floats{0, 0, -1e9, -1e9});
  expectKeptWithoutData(random({1, 1, 3, 2}, 2), [&](const Value& v) {
    const Value larger = upsample_nearest_neighbor(
        maximum(v, -3e38), {.scale_factor_height = 2.0, .scale_factor_width = 2.0});
    return softmaxOfRows(larger + mask);
  });
}

TEST(Accuracy, AMaskBesideScoresThatHaveACeiling) {
  Graph g;
  g.output("y", softmaxOfRows(minimum(g.input("x", fp32, {3, 2}), 6e4) + g.input("m", fp32, {2})));
  expectKept(g, {{"x", random({3, 2}, 2)}, {"m", Tensor({2}, Floats{0, -1e9})}}, false, false);
}

TEST(Accuracy, ConstantsBeyondFp16) {
  const Tensor x = random({2, 8}, 2);
  expectKeptWithoutData(x, [](const Value& v) { return v * 1e6 + 3e5; });
  expectKeptWithoutData(x, [](const Value& v) { return relu(v * 1e-8) * 1e8; });
  expectKeptWithoutData(x,
                        [](const Value& v) { return layer_norm(linear(v, random({8, 8}, 1e6))); });
  expectKeptWithoutData(x, [](const Value& v) { return linear(v, random({8, 8}, 1e-8)); });
  expectKeptWithoutData(random({1, 2, 4}, 900), [](const Value& v) {
    return batch_norm(v, Tensor({2}, Floats{0, 0}), Tensor({2}, Floats{250000, 1e6}));
  });
}

TEST(Accuracy, WholeNumbersKeepEveryDigit) {
  const Tensor ids({4}, std::vector{7, 50250, 50256, 70001});
  expectKeptWithoutData(ids, [](const Value& v) { return equal(cast(v, fp32), 50256.0); });
  expectKeptWithoutData(ids,
                        [](const Value& v) { return cast(floor(cast(v, fp32) / 3.0), int32); });
  expectKeptWithoutData(ids, [](const Value& v) { return cos(cast(v, fp32) * 0.37); });
  expectKeptWithoutData(ids.to(fp32),
                        [](const Value& v) { return reduce_argmax(minimum(v, 50256.0)); });
}

TEST(Accuracy, AnAuthorsFp32SectionStays) {
  expectKeptWithoutData(random({4, 4}, 300).to(fp16), [](const Value& v) {
    return cast(log(reduce_sum(square(cast(relu(v), fp32)), {.axes = {1}}) + 1.0), fp16);
  });
}

TEST(Accuracy, LogarithmsAndDivisionsOfTinyValues) {
  expectKeptWithoutData(random({2, 6}, 30), [](const Value& v) { return log(softmaxOfRows(v)); });
  expectKeptWithoutData(Tensor({4}, Floats{0, 1e-5, 1e-3, 2}),
                        [](const Value& v) { return log(square(v) + 1e-10); });
  expectKeptWithoutData(Tensor({3, 2}, Floats{0, 0, 3, 4, 3e-9, 4e-9}), [](const Value& v) {
    return v / maximum(reduce_l2_norm(v, {.axes = {1}, .keep_dims = true}), 1e-12);
  });
}

TEST(Accuracy, AFactorThatMakesValuesTinyOrHuge) {
  Graph tiny;
  const Value x = tiny.input("x", fp32, {16, 3});
  tiny.output("y", layer_norm(x * 1e-10, {.axes = {-1}, .epsilon = 1e-23}));
  expectKept(tiny, {{"x", random({16, 3}, 0.5)}});

  expectKept(random({4, 3}, 2),
             [](const Value& v) { return softmaxOfRows(relu(v * 1e-10) * 1e10); });

  Graph huge;
  const Value low = linear(huge.input("x", fp32, {4, 3}), random({2, 3}, 0.2)) - 3;
  huge.output("y", softmaxOfRows((low * 1e12 + random({2}, 1e12)) * 1e-12));
  expectKept(huge, {{"x", random({4, 3}, 1)}});
}

TEST(Accuracy, MasksAddUpAndMayCoverAWholeRow) {
  for (const double low : {-1e4, -65504.0, -1e9, -3e38}) {
    SCOPED_TRACE(low);
    const auto sentinel = static_cast<float>(low);
    Graph g;
    const Value scores = linear(g.input("x", fp32, {3, 3}), random({3, 3}, 2));
    const Value padding = (1.0 - g.input("keep", fp32, {1, 3})) * low;
    const Tensor causal({3, 3}, Floats{0, sentinel, sentinel, 0, 0, sentinel, 0, 0, 0});
    g.output("y", softmaxOfRows(scores + causal + padding));
    expectKept(g, {{"x", random({3, 3}, 1)}, {"keep", Tensor({1, 3}, Floats{0, 0, 1})}}, true);

    Graph given;
    given.output("y",
                 softmaxOfRows(given.input("m", fp32, {2, 2}) + given.input("x", fp32, {2, 2})));
    expectKept(given, {{"x", random({2, 2}, 2)},
                       {"m", Tensor({2, 2}, Floats{0, sentinel, sentinel, sentinel})}});
  }
}

TEST(Accuracy, OwnRewritesSpreadNoInfinityAndOverflowNowhere) {
  expectKeptWithoutData(Tensor({5}, Floats{-1, -2, -INFINITY, -1, 0}).to(fp16),
                        [](const Value& v) { return exp(cumsum(v)); });
  expectKeptWithoutData(Tensor({3}, Floats{30000, 20000, 10000}).to(fp16),
                        [](const Value& v) { return cumsum(v); });
  expectKeptWithoutData(random({2, 8}, 30000).to(fp16),
                        [](const Value& v) { return slice_by_size(v, {0, 3}, {2, 4}); });
}

TEST(Accuracy, AResidualStreamIsScaledDown) {
  expectKept(
      random({1, 3, 8}, 1),
      [](Value stream) {
        for (std::uint32_t seed = 1; seed < 6; seed += 2) {
          const Value hidden =
              relu(linear(rms_norm(stream, random({8}, 1)), random({8, 8}, 8, seed)));
          stream = stream + linear(hidden, random({8, 8}, 9000, seed + 1));
        }
        return layer_norm(stream, {.axes = {-1}});
      },
      true);
}

TEST(Accuracy, ASumThatOverflowsOnlyOnTheWayIsScaledDown) {
  Floats weights(256, 1000);
  std::fill(weights.begin() + 128, weights.end(), -1000);
  weights[0] = 0;
  expectKept(
      Tensor({1, 256}, Floats(256, 5)),
      [&](const Value& v) {
        return linear(clip(abs(v) + 1.0, 0.0, 1.0), Tensor({1, 256}, weights));
      },
      true);
}

TEST(Accuracy, SmallProductsAndCoarseTables) {
  const Tensor x = random({8, 48}, 2);
  expectKept(
      x,
      [](const Value& v) {
        return linear(relu(linear(v, random({48, 48}, 1e-4))), random({48, 48}, 0.05, 2));
      },
      true);
  expectKept(x, [](const Value& v) { return silu(linear(v, random({48, 48}, 0.02))); }, true);
  expectKept(x, [](const Value& v) { return gelu(linear(v, random({48, 48}, 0.005))); }, true);
}

TEST(Accuracy, WhatIsCommonToARowOfScoresIsTakenOut) {
  const Tensor bias({4}, Floats(4, 64));
  expectKept(
      random({6, 4}, 2),
      [&](const Value& v) {
        const Value keys = linear(v, random({4, 4}, 0.005, 2), {.bias = bias});
        return softmaxOfRows(
            matmul(linear(v, random({4, 4}, 0.2), {.bias = bias}), keys, {.transpose_y = true}));
      },
      true);
  expectKept(
      random({6, 4}, 2),
      [](const Value& v) {
        return softmaxOfRows(linear(v, random({4, 4}, 1), {.bias = Tensor({4}, Floats(4, 900))}));
      },
      true);
}

TEST(Accuracy, WhatNoScaleCanCureGoesToTheCpu) {
  expectKept(random({4, 4}, 2), [](const Value& v) { return log(exp(v * 9.0) + 1.0); });
}

TEST(Accuracy, TheBuiltInRmsNormIsRightAsWritten) {
  Graph g;
  g.output("y",
           rms_norm(g.input("x", fp16, {3, 2}), Tensor({2}, Floats{1, 1}), {.epsilon = 1e-12}));
  const Tensors inputs{{"x", Tensor({3, 2}, Floats{3000, -3000, 1e-4, 1e-4, 0, 0})}};
  EXPECT_TRUE(isClose(Model(g, {.device = Device::cpu}).run(inputs).at("y").to(fp32),
                      Tensor({3, 2}, Floats{1, -1, 1, 1, 0, 0}), 2e-3));
}

TEST(Accuracy, RealInputsDecideAndAnInputBeyondFp16IsRefused) {
  Graph g;
  g.output("y", linear(g.input("x", fp32, {1, 4}), random({4, 4}, 1)));
  const Tensors large{{"x", random({1, 4}, 1e6)}};
  const Model unwarned = compile(g, {.device = Device::sim});
  EXPECT_TRUE(failsWith([&] { unwarned.run(large); }, "bad-input", "input 'x' holds"));
  EXPECT_TRUE(failsWith([&] { Session(unwarned).buffer("x").write(large.at("x")); }, "bad-input"));

  const Tensor expected = Model(g, {.device = Device::cpu}).run(large).at("y");
  EXPECT_LT(
      passes::errorOf(expected,
                      compile(g, {.device = Device::sim, .inputs = {large}}).run(large).at("y")),
      0.002);
  const Model package(compileForPackage(g, {.inputs = {large}}), {.device = Device::sim});
  EXPECT_LT(passes::errorOf(expected, package.run(large).at("y")), 0.002);
}

TEST(Accuracy, AMissNamesItsFirstCause) {
  Graph g;
  const Value x = g.input("x", fp32, {4});
  const int line = __LINE__ + 1;
  g.output("y", relu(x + 2000.0) - 2000.0);
  const CompileOptions options{.device = Device::cpu, .inputs = {{{"x", random({4}, 1)}}}};
  EXPECT_TRUE(failsWith([&] { compile(g, options); }, "answer-changed",
                        fmt::format(":{}: error: on the given inputs", line)));
  EXPECT_TRUE(failsWith([&] { compile(g, {.keepFp32 = {"nothing"}}); }, "bad-option",
                        "no value 'nothing'"));
}

TEST(Accuracy, AModelThatNoMadeUpInputRunsIsStillCompiled) {
  Graph g;
  g.output("y", gather(g.input("x", fp32, {4}), g.input("i", int32, {1}) - 1000));
  std::vector<std::string> codes;
  compile(g, {.device = Device::cpu,
              .onWarning = [&](const Diagnostic& d) { codes.push_back(d.code); }});
  EXPECT_EQ(codes, std::vector<std::string>{"not-measured"});
}

TEST(Accuracy, AModelThatDrawsRandomNumbersIsMeasuredOnTheSameDraws) {
  Graph g;
  const Value x = g.input("x", fp32, {4, 8});
  const auto noise = [&] { return g.op("random_normal", {{"shape", Shape{4, 8}}}).front(); };
  const Value first = noise();
  g.output("y", linear(x + first, random({8, 8}, 1)) + noise());
  std::vector<OutputError> errors;
  compile(g, {.onAccuracy = [&](const Accuracy& accuracy) { errors = accuracy.outputs; }});
  ASSERT_EQ(errors.size(), 1U);
  EXPECT_LT(errors[0].error, 0.002);
}

TEST(Accuracy, ASessionReportsAnOverflow) {
  Graph g;
  g.output("y", square(g.input("x", fp16, {1})));
  std::vector<std::string> codes;
  Session(compile(g, {.device = Device::cpu}))
      .run({{"x", Tensor({1}, Floats{300})}},
           [&](const Diagnostic& d) { codes.push_back(d.code); });
  EXPECT_EQ(codes, std::vector<std::string>{"fp16-overflow"});
}

}  // namespace
}  // namespace milane::test
