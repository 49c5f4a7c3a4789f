// What the settings of an op take, and what does not compile.
#include <array>
#include <list>

#include "harness/checks.h"
#include "milane/ops.h"
#include "milane/write.h"

namespace milane {
namespace {

template <class Given>
constexpr bool isEpsilon = requires(Given given) { LayerNormOptions{.epsilon = given}; };
template <class Given>
constexpr bool isAxes = requires(Given given) { LayerNormOptions{.axes = given}; };
template <class Given>
constexpr bool isAxis = requires(Given given) { SoftmaxOptions{.axis = given}; };
template <class Given>
constexpr bool isFlag = requires(Given given) { ReduceSumOptions{.keep_dims = given}; };
template <class Given>
constexpr bool isMode = requires(Given given) { GeluOptions{.mode = given}; };
template <Word word>
constexpr bool isPadType = requires {
  typename std::bool_constant<(decltype(ConvOptions::pad_type)(word.letters), true)>;
};

static_assert(isEpsilon<float> && isEpsilon<int> && !isEpsilon<const char*> && !isEpsilon<bool>);
static_assert(isAxes<std::vector<int>> && !isAxes<bool> && !isAxes<std::string> && !isAxes<int>);
static_assert(isAxis<std::size_t> && !isAxis<double> && !isAxis<bool> && !isAxis<Shape>);
static_assert(isFlag<bool> && !isFlag<const char*> && !isFlag<double>);
static_assert(isMode<std::string_view> && !isMode<int> && !isMode<DType>);
static_assert(isPadType<"same"> && !isPadType<"smae">);

std::string textOf(const std::function<Value(Value)>& build) {
  Graph g;
  g.output("y", build(g.input("x", fp32, {2, 3})));
  return toMil(g);
}

TEST(Options, AnyListOfIntegersWillDo) {
  const std::string expected =
      textOf([](const Value& x) { return reduce_sum(x, {.axes = {0, 1}}); });
  const auto check = [&](const auto& axes) {
    EXPECT_EQ(textOf([&](const Value& x) { return reduce_sum(x, {.axes = axes}); }), expected);
  };
  check(std::vector<int>{0, 1});
  check(std::array<std::int64_t, 2>{0, 1});
  check(std::list<unsigned>{0, 1});
  check(Tensor({2}, std::vector{0, 1}));
  check(Argument({0, 1}));
  EXPECT_EQ(textOf([](const Value& x) { return reshape(x, std::vector<int>{3, 2}); }),
            textOf([](const Value& x) { return reshape(x, {3, 2}); }));
}

TEST(Options, AChoiceThatOnlyTheRunKnowsIsCheckedAtTheCall) {
  const auto withMode = [](const auto& mode) {
    GeluOptions options{.mode = "EXACT"};
    options.mode = mode;
    return textOf([options](const Value& x) { return gelu(x, options); });
  };
  EXPECT_EQ(withMode(std::string("TANH_APPROXIMATION")),
            textOf([](const Value& x) { return gelu(x, {.mode = "TANH_APPROXIMATION"}); }));
  EXPECT_TRUE(test::failsWith([&] { withMode(+"FAST"); }, "argument-value", "FAST"));
  EXPECT_EQ(textOf([](const Value& x) { return cast(x, fp16); }),
            textOf([](const Value& x) { return cast(x, "fp16"); }));
}

}  // namespace
}  // namespace milane
