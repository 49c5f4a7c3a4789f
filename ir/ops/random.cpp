// Ops that draw random numbers. A seed gives the same numbers on every platform: the standard fixes
// the engine's bits, and each result comes from them by correctly rounded arithmetic. `log` and
// `exp`, whose last bit may vary, only set the thresholds that a draw is compared with.
#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "ir/operation.h"
#include "ir/ops/requested_shape.h"
#include "ir/ops/seeds.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/small_float.h"

namespace milane::ir {
namespace {

constexpr int64_t freshSeed = -1;
constexpr double largest = std::numeric_limits<float>::max();

class Draws {
 public:
  explicit Draws(const Call& call) : engine_(seedOf(call)) {}

  /// In [0, 1).
  double uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }

  /// With mean 0 and variance 1, by Kinderman and Monahan's ratio of uniforms.
  double normal() {
    constexpr double width = 1.7155277699214135;  // sqrt(8 / e)
    while (true) {
      const double u = 1 - uniform();
      const double x = (uniform() - 0.5) * width / u;
      if (x * x <= -4 * std::log(u)) return x;
    }
  }

 private:
  static uint64_t seedOf(const Call& call) {
    if (call.integer("seed") != freshSeed) return static_cast<uint64_t>(call.integer("seed"));
    return SeedScope::next(call.op().location.offset);
  }

  std::mt19937_64 engine_;
};

/// The result, with `draw(draws)` for each element.
template <class Draw>
Tensor drawn(const Call& call, Draw draw) {
  Draws draws(call);
  Buffer<float> result(call.resultShape());
  for (float& element : result) element = static_cast<float>(draw(draws));
  return result.finish();
}

void requireWithin(const Call& call, std::string_view param, double least, double most,
                   std::string_view expected) {
  const double value = call.real(param);
  if (value >= least && value <= most) return;
  call.fail(param, Code::argumentValue, "'{}' must be {}, but is {:g}", param, expected, value);
}

Type inferBernoulli(const Call& call) {
  requireWithin(call, "prob", 0, 1, "from 0 to 1");
  return {call.dtype("prob"), requestedShape(call)};
}

Tensor evaluateBernoulli(const Call& call) {
  return drawn(call, [prob = call.real("prob")](Draws& draws) { return draws.uniform() < prob; });
}

Type inferNormal(const Call& call) {
  requireWithin(call, "mean", -largest, largest, "finite");
  requireWithin(call, "stddev", 0, largest, "finite and at least 0");
  return {call.dtype("mean"), requestedShape(call)};
}

Tensor evaluateNormal(const Call& call) {
  return drawn(call, [mean = call.real("mean"), stddev = call.real("stddev")](Draws& draws) {
    return std::fma(draws.normal(), stddev, mean);
  });
}

Type inferUniform(const Call& call) {
  requireWithin(call, "low", -largest, largest, "finite");
  requireWithin(call, "high", call.real("low"), largest, "finite and at least 'low'");
  return {call.dtype("low"), requestedShape(call)};
}

Tensor evaluateUniform(const Call& call) {
  const double low = call.real("low");
  const double high = call.real("high");
  const bool isHalf = call.dtype("low") == fp16;
  return drawn(call, [=](Draws& draws) {
    // A draw that rounds up to `high` is drawn again, which happens half the time at worst.
    while (true) {
      const double exact = std::fma(draws.uniform(), high - low, low);
      const double rounded = isHalf ? decodeSmallFloat(fp16, encodeSmallFloat(fp16, exact))
                                    : static_cast<float>(exact);
      if (rounded < high || low == high) return rounded;
    }
  });
}

Type inferCategorical(const Call& call) {
  Type result = call.type("x");
  if (result.shape.back() == 0) {
    call.fail("x", Code::shapeMismatch, "'x' must have a category, but has shape {}",
              shapeText(result.shape));
  }
  call.requireAtLeast("size", 0);
  result.shape.back() = call.integer("size");
  return result;
}

/// Sets `totals` to the running sums of the weights of one distribution.
void accumulateWeights(const Call& call, std::span<const float> row, std::vector<double>& totals) {
  const bool isLogits = call.text("mode") == "logits";
  const double greatest = std::ranges::max(row);
  totals.clear();
  double total = 0;
  for (double value : row) {
    const double weight = isLogits ? std::exp(value - greatest) : value;
    if (!std::isfinite(weight) || weight < 0) {
      call.fail("x", Code::argumentValue, "'x' must hold {}, but a row has {:g}",
                isLogits ? "finite logits, or -inf beside them" : "finite weights of at least 0",
                value);
    }
    totals.push_back(total += weight);
  }
  if (total == 0) call.fail("x", Code::argumentValue, "'x' has a row whose weights are all 0");
}

Tensor evaluateCategorical(const Call& call) {
  const Elements<float> x = call.floats("x");
  const int64_t categories = x.shape().back();
  const int64_t size = call.integer("size");
  Draws draws(call);
  Buffer<int32_t> result(call.resultShape());
  std::vector<double> totals;
  const float* row = x.data();
  for (int32_t* out = result.begin(); out != result.end(); row += categories) {
    accumulateWeights(call, {row, row + categories}, totals);
    out = std::generate_n(out, size, [&] {
      const auto chosen = std::ranges::upper_bound(totals, draws.uniform() * totals.back());
      return static_cast<int32_t>(chosen - totals.begin());
    });
  }
  return result.finish();
}

Declaration declareRandom(OpTable& ops, Op op, std::string_view doc,
                          std::initializer_list<Param> params) {
  Declaration declaration = ops.declare(op, doc).where(T, floats).effect(Effect::random);
  for (const Param& param : params) declaration.param(param);
  return declaration.param(scalar("seed", int32).byDefault(freshSeed));
}

}  // namespace

void declareRandomOps(OpTable& ops) {
  declareRandom(ops, Op::random_bernoulli,
                "Draws 1 with probability `prob`, else 0. Any `seed` but -1 repeats its draws.",
                {shapeOfResult(), scalar("prob", T).byDefault(0.5)})
      .infer(inferBernoulli)
      .evaluate(evaluateBernoulli);

  declareRandom(
      ops, Op::random_categorical,
      "Draws `size` indices, with replacement, from each distribution along the last "
      "axis of `x`. Any `seed` but -1 repeats its draws.",
      {input("x", T).rankAtLeast(1), choice("mode", {"logits", "probs"}).byDefault("logits"),
       scalar("size", int32).byDefault(int64_t{1})})
      .infer(inferCategorical)
      .evaluate(evaluateCategorical);

  declareRandom(
      ops, Op::random_normal,
      "Draws from a normal distribution. Any `seed` but -1 repeats its draws.",
      {shapeOfResult(), scalar("mean", T).byDefault(0.0), scalar("stddev", T).byDefault(1.0)})
      .infer(inferNormal)
      .evaluate(evaluateNormal);

  declareRandom(
      ops, Op::random_uniform,
      "Draws evenly from `low` up to, but not including, `high`. Any `seed` but -1 "
      "repeats its draws.",
      {shapeOfResult(), scalar("low", T).byDefault(0.0), scalar("high", T).byDefault(1.0)})
      .infer(inferUniform)
      .evaluate(evaluateUniform);
}

}  // namespace milane::ir
