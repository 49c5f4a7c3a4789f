// Steps that are too large for one ANE program.
#include "harness/ane_double.h"
#include "harness/checks.h"
#include "milane/milane.h"

namespace milane::test {
namespace {

class StepLimits : public AneDoubleTest {
 protected:
  /// On the double, which refuses too many ports. Returns how many ANE steps it has there.
  static std::size_t stepsOf(const Graph& g, const Tensors& inputs, CompileOptions options = {}) {
    options.device = Device::ane;
    const Model model = compile(g, options);
    EXPECT_TRUE(areClose(model.run(inputs), Model(g, {.device = Device::cpu}).run(inputs), 2e-2));
    return std::ranges::count(model.steps(), Device::ane, &Step::device);
  }
};

TEST_F(StepLimits, CutByWeightBytes) {
  Graph g;
  Value x = g.input("x", fp16, {4, 64});
  for (std::uint32_t i = 0; i < 6; ++i) x = tanh(linear(x, seededTensor(fp16, {64, 64}, i)) / 8);
  g.output("y", x);
  const Tensors inputs{{"x", seededTensor(fp16, {4, 64}, 9)}};
  EXPECT_EQ(stepsOf(g, inputs), 1);
  EXPECT_EQ(stepsOf(g, inputs, {.stepBytes = 2 * 64 * 64 * 2 + 500}), 3);
  EXPECT_TRUE(failsWith([&] { compile(g, {.stepBytes = 0}); }, "bad-option"));
}

TEST_F(StepLimits, CutAt255Ports) {
  for (const int count : {255, 300}) {
    Graph g;
    Tensors inputs;
    for (int i = 0; i < count; ++i) {
      const std::string number = std::to_string(i);
      g.output("y" + number, tanh(g.input("x" + number, fp16, {1, 8})));
      inputs["x" + number] = seededTensor(fp16, {1, 8}, i);
    }
    EXPECT_EQ(stepsOf(g, inputs), count == 255 ? 1 : 2);
  }
}

TEST_F(StepLimits, HalveADeepStepThatIsRefused) {
  const auto chain = [](int length) {
    Graph g;
    const Value first = g.input("x", fp16, {1, 8});
    Value x = first;
    for (int i = 0; i < length; i += 2) x = tanh(x) + first;
    g.output("y", x);
    return g;
  };
  const Tensors inputs{{"x", seededTensor(fp16, {1, 8}, 1)}};
  EXPECT_EQ(stepsOf(chain(1000), inputs), 1);
  injectAneFaults("most-ops=300");
  EXPECT_EQ(stepsOf(chain(1002), inputs), 4);
  EXPECT_THROW(stepsOf(chain(320), inputs), DeviceError);
}

}  // namespace
}  // namespace milane::test
