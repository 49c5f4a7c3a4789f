#include "harness/random/conditioning.h"

#include <algorithm>
#include <cmath>

#include "ir/eval/known_values.h"

namespace milane::test::random {
namespace {

using namespace ir;

constexpr int noisyRuns = 3;
constexpr int furtherRuns = 9;
constexpr double noise = 0x1p-9;
constexpr double safetyFactor = 3;

/// The index in a dense tensor of shape `from` of what broadcasts to `index` of shape `to`.
int64_t broadcastIndex(int64_t index, const Shape& from, const Shape& to) {
  int64_t source = 0;
  int64_t stride = 1;
  for (auto size = from.rbegin(), full = to.rbegin(); size != from.rend(); ++size, ++full) {
    source += index % *full % *size * stride;
    index /= *full;
    stride *= *size;
  }
  return source;
}

}  // namespace

double distance(const Tensor& a, const Tensor& b) {
  const Elements<float> first(a);
  const Elements<float> second(b);
  double largest = 0;
  for (int64_t i = 0; i < first.size(); ++i) {
    const double difference = std::abs(first[i] - second[i]);
    if (!std::isfinite(difference)) return INFINITY;
    largest = std::max(largest, difference);
  }
  return largest;
}

const Tensor& Conditioning::Run::at(const Value& value) const {
  if (value.constant()) return *value.constant();
  const Datum& datum = data_.find(&value)->second;
  const auto* state = std::get_if<State>(&datum);
  return state ? *state->cell : std::get<Tensor>(datum);
}

void Conditioning::Run::evaluate(const Operation& op, bool isExact) {
  if (op.is(Op::const_)) return;
  current_ = &op;
  isExact_ = isExact;
  Data results = Call(op, *this).evaluate();
  for (std::size_t i = 0; i < results.size(); ++i) bind(*op.result(i), std::move(results[i]));
}

std::optional<Datum> Conditioning::Run::datumOf(const Value& value) {
  if (!value.type.isTensor()) return data_.find(&value)->second;
  const Tensor& tensor = at(value);
  // A negative base has a power only if the exponent is whole, and rounding leaves it whole.
  const bool isExponent = current_->is(Op::pow) && &value == current_->operand("y");
  if (!dice_ || isExact_ || !isFloat(tensor.dtype()) || current_->def()->movesElements ||
      isExponent) {
    return tensor;
  }
  const double highest = highestValue(tensor.dtype());
  Buffer<float> shaken(tensor.shape());
  std::ranges::transform(Elements<float>(tensor), shaken.begin(), [&](float element) {
    const double moved = element * dice_->uniform(1 - noise, 1 + noise);
    return std::abs(moved) > highest ? element : static_cast<float>(moved);
  });
  return shaken.finish().to(tensor.dtype());
}

Data Conditioning::Run::runBlock(const Block& block, Data arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    bind(*block.param(i), std::move(arguments[i]));
  }
  for (const Operation& op : block) evaluate(op);
  Data outputs;
  for (const Operand& output : block.outputs()) {
    const Value& value = *output.value();
    outputs.push_back(value.type.isTensor() ? Datum(at(value)) : data_.find(&value)->second);
  }
  return outputs;
}

Conditioning::Conditioning(Dice& dice) : noisy_(noisyRuns, Run(&dice)) {
  noisy_.insert(noisy_.end(), furtherRuns, Run(ownDice_.get()));
}

void Conditioning::bind(const Value& input, const Tensor& tensor) {
  const auto datum = [&]() -> Datum {
    return input.type.isTensor() ? Datum(tensor) : State{std::make_shared<Tensor>(tensor)};
  };
  exact_.bind(input, datum());
  for (Run& run : noisy_) run.bind(input, datum());
  isWhole_[&input] = false;
}

bool Conditioning::run(const Operation& op) {
  if (op.is(Op::const_)) return true;
  const bool isExact = keepsWhole(op);
  if (!isExact && !avoidsJumps(op)) return false;
  exact_.evaluate(op);
  for (Run& run : noisy_) run.evaluate(op, isExact);
  for (const Value& result : op.results()) isWhole_[&result] = isExact && result.dtype() == fp32;
  return true;
}

bool Conditioning::keepsWhole(const Operation& op) const {
  if (op.is(Op::cast) && isInteger(op.operand("x")->dtype())) return true;
  if (!op.isAmong(
          {Op::cast, Op::add, Op::sub, Op::mul, Op::floor_div, Op::mod, Op::equal, Op::less}))
    return false;
  bool hasWhole = false;
  for (const Operand& operand : op.operands()) {
    const Value& value = *operand.value();
    const auto isFraction = [](float x) { return x != std::floor(x); };
    if (!isFloat(value.dtype())) continue;
    if (value.constant() ? std::ranges::any_of(Elements<float>(*value.constant()), isFraction)
                         : !isWhole_.lookup(&value))
      return false;
    hasWhole |= !value.constant();
  }
  return hasWhole;
}

double Conditioning::peak(const Value& value) const {
  double largest = 0;
  for (const double element : Elements<float>(exact_.at(value))) {
    largest = std::max(largest, std::abs(element));
  }
  return largest;
}

double Conditioning::toleranceBy(std::span<const Run> runs, double factor,
                                 const Value& value) const {
  double spread = 0;
  for (const Run& run : runs) spread = std::max(spread, distance(run.at(value), exact_.at(value)));
  return factor * spread + (isFloat(value.dtype()) ? noise * peak(value) : 0);
}

double Conditioning::tolerance(const Value& value) const {
  return toleranceBy(std::span(noisy_).first(noisyRuns), safetyFactor, value);
}

double Conditioning::finalTolerance(const Value& output) const {
  const double further = toleranceBy(std::span(noisy_).last(furtherRuns), safetyFactor / 2, output);
  return std::max(tolerance(output), std::min(further, peak(output) / 16));
}

bool Conditioning::isSound(const Value& value) const {
  if (value.type.kind() == TypeKind::list) return false;
  const double largest = peak(value);
  if (!isFloat(value.dtype())) return tolerance(value) == 0 && largest <= 256;
  // All zeros can come from clamping what was barely negative, unless a factor is zero.
  if (largest == 0) return value.producer(Op::mul) && tolerance(value) == 0;
  return largest >= 1.0 / 16 && largest <= 24 && tolerance(value) <= largest / 16;
}

bool Conditioning::avoidsJumps(const Operation& op) const {
  if (op.is(Op::quantize)) {
    const Elements<float> scales(exact_.at(*op.operand("scale")));
    return std::ranges::all_of(
        scales, [&](float scale) { return keepsFromSteps(*op.operand("input"), scale, 0.5); });
  }
  const Value* x = op.operand("x");
  if (!x || !isFloat(x->dtype())) return true;
  if (op.isAmong(
          {Op::equal, Op::not_equal, Op::less, Op::less_equal, Op::greater, Op::greater_equal})) {
    return keepsApart(*x, *op.operand("y"));
  }
  if (op.is(Op::thresholded_relu)) return keepsApart(*x, *op.operand("alpha"));
  if (op.isAmong({Op::reduce_argmax, Op::reduce_argmin})) return hasClearWinners(op);
  if (op.isAmong({Op::sqrt, Op::rsqrt, Op::log, Op::inverse})) return keepsFromZero(*x, 0.01);
  if (op.is(Op::real_div)) return keepsFromZero(*op.operand("y"), 0.01);
  if (op.isAmong({Op::floor_div, Op::mod})) return false;
  if (op.is(Op::round)) return keepsFromSteps(*x, 1, 0.5);
  const DType result = op.result()->dtype();
  if (op.is(Op::sign) || (op.is(Op::cast) && result == boolean)) return keepsFromZero(*x, 1e-3);
  if (op.isAmong({Op::floor, Op::ceil}) || (op.is(Op::cast) && isInteger(result))) {
    return keepsFromSteps(*x, 1, 0);
  }
  return true;
}

bool Conditioning::keepsApart(const Value& x, const Value& y) const {
  const double margin = tolerance(x) + tolerance(y);
  const Shape shape = *broadcastShapes(x.shape(), y.shape());
  const Elements<float> left(exact_.at(x));
  const Elements<float> right(exact_.at(y));
  for (int64_t i = 0; i < elementCount(shape); ++i) {
    const float gap =
        left[broadcastIndex(i, x.shape(), shape)] - right[broadcastIndex(i, y.shape(), shape)];
    if (std::abs(gap) <= margin) return false;
  }
  return true;
}

bool Conditioning::keepsFromZero(const Value& x, double least) const {
  const double margin = tolerance(x) + least;
  return std::ranges::all_of(Elements<float>(exact_.at(x)),
                             [&](float element) { return std::abs(element) > margin; });
}

/// The steps are at `(n + phase) * step` for each whole n.
bool Conditioning::keepsFromSteps(const Value& x, double step, double phase) const {
  const double margin = tolerance(x);
  return std::ranges::all_of(Elements<float>(exact_.at(x)), [&](float element) {
    return std::abs(std::remainder(element - phase * step, step)) > margin;
  });
}

bool Conditioning::hasClearWinners(const Operation& op) const {
  const Value& x = *op.operand("x");
  const int64_t axis = StaticCall(op).axis("axis", x.rank());
  const int64_t length = x.shape()[axis];
  const int64_t stride = denseStrides(x.shape())[axis];
  const double margin = 2 * tolerance(x);
  const Elements<float> elements(exact_.at(x));
  std::vector<float> line(length);
  for (int64_t first = 0; length > 1 && first < elements.size(); ++first) {
    if (first / stride % length != 0) continue;
    for (int64_t i = 0; i < length; ++i) line[i] = elements[first + i * stride];
    std::ranges::sort(line);
    if (op.is(Op::reduce_argmax)) std::ranges::reverse(line);
    if (std::abs(line[0] - line[1]) <= margin) return false;
  }
  return true;
}

}  // namespace milane::test::random
