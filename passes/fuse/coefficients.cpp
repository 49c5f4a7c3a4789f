#include "passes/fuse/coefficients.h"

#include <cmath>
#include <functional>
#include <limits>

#include "ir/tensor/kernels/map.h"
#include "passes/fuse/layers.h"
#include "passes/rewrite/match.h"

namespace milane::passes {
namespace {

bool repeatsAlong(const Elements<double>& elements, int64_t axis) {
  const AxisSplit split(elements.shape(), axis);
  const int64_t block = split.size * split.inner;
  for (const double* first = elements.begin(); first != elements.end(); first += block) {
    if (!std::equal(first + split.inner, first + block, first)) return false;
  }
  return true;
}

/// `shape`, with size 1 at all but `axes`.
Shape keeping(Ints shape, Ints axes) {
  Shape kept(shape.size(), 1);
  for (int64_t axis : axes) kept[axis] = shape[axis];
  return kept;
}

template <class Function>
Tensor zip(const Tensor& a, const Tensor& b, Function function) {
  return zipElements<double>(a, b, *broadcastShapes(a.shape(), b.shape()), function);
}

}  // namespace

Coefficients::Coefficients(const Tensor& tensor) : values_(tensor.to(DType::fp64)) {
  for (int64_t axis = 0; axis < rankOf(shape()); ++axis) {
    if (shape()[axis] == 1 || !repeatsAlong(elements(), axis)) continue;
    values_ = extract(values_, Window::whole(shape()).slice(axis, 0, 1));
  }
  const auto first = std::ranges::find_if(shape(), [](int64_t size) { return size != 1; });
  values_ = values_.reshaped({first, shape().end()});
}

std::optional<Coefficients> Coefficients::read(const Value& value, const Shape& shape) {
  const Tensor* tensor = value.constant();
  if (!tensor || !isFloat(tensor->dtype()) || tensor->size() != elementCount(shape)) return {};
  if (tensor->size() == 0 || tensor->size() > mostElements) return {};
  Coefficients result(tensor->reshaped(shape));
  if (!result.areWithin(std::numeric_limits<double>::max())) return {};
  return result;
}

std::optional<Coefficients> Coefficients::of(const Value& value, Ints shape) {
  const auto fits = [](int64_t size, int64_t wanted) { return size == 1 || size == wanted; };
  if (value.rank() > rankOf(shape)) return {};
  if (!std::ranges::equal(value.shape(), shape.last(value.rank()), fits)) return {};
  return read(value, value.shape());
}

std::optional<Coefficients> Coefficients::over(const Value* value, double absent, Ints shape,
                                               Ints axes) {
  return value ? read(*value, keeping(shape, axes)) : Coefficients(absent);
}

std::optional<double> Coefficients::number() const {
  return shape().empty() ? std::optional(elements()[0]) : std::nullopt;
}

Shape Coefficients::axes(int64_t rank) const {
  Shape varying;
  for (int64_t i = 0; i < rankOf(shape()); ++i) {
    if (shape()[i] > 1) varying.push_back(rank - rankOf(shape()) + i);
  }
  return varying;
}

bool Coefficients::varyOnlyAlong(Ints allowed, int64_t rank) const {
  return std::ranges::includes(allowed, axes(rank));
}

bool Coefficients::areWithin(double limit) const {
  return std::ranges::all_of(elements(), [=](double v) { return std::abs(v) <= limit; });
}

bool Coefficients::areNormalHalves() const {
  const auto isTiny = [](double v) { return v != 0 && std::abs(v) < smallestNormalHalf; };
  return areWithin(largestHalf) && std::ranges::none_of(elements(), isTiny);
}

Tensor Coefficients::withRank(int64_t rank) const {
  Shape longer = shape();
  longer.insert(longer.begin(), rank - rankOf(longer), 1);
  return values_.reshaped(longer);
}

Tensor Coefficients::spread(Ints shape, Ints axes, DType dtype) const {
  const Tensor stretched = broadcastTo(withRank(rankOf(shape)), keeping(shape, axes));
  return stretched.reshaped(permuted(shape, axes)).to(dtype);
}

std::optional<Coefficients> Coefficients::before(const Operation& mover) const {
  if (number()) return *this;
  const Ints from = mover.operand("x")->shape();
  const Ints to = mover.result()->shape();
  if (const auto perm = permOf(mover)) {
    return Coefficients(transposed(withRank(rankOf(to)), undoing(*perm)));
  }
  if (!regrouped(&mover) || !isStatic(from) || !isStatic(to)) return {};
  // A regrouping keeps an axis if it has the same size, and as many elements before it.
  Shape moved(from.size(), 1);
  for (int64_t axis : axes(rankOf(to))) {
    const Shape candidates = iota(rankOf(from));
    const auto same = std::ranges::find_if(candidates, [&](int64_t i) {
      return from[i] == to[axis] && elementCount(from.first(i)) == elementCount(to.first(axis));
    });
    if (same == candidates.end()) return {};
    moved[*same] = to[axis];
  }
  if (elementCount(moved) != values_.size()) return {};
  return Coefficients(values_.reshaped(moved));
}

Coefficients Coefficients::map(llvm::function_ref<double(double)> function) const {
  return Coefficients(mapElements<double>(values_, function));
}

Coefficients Coefficients::reciprocal() const {
  return map([](double v) { return 1 / v; });
}

Coefficients operator+(const Coefficients& a, const Coefficients& b) {
  return Coefficients(zip(a.values_, b.values_, std::plus()));
}

Coefficients operator*(const Coefficients& a, const Coefficients& b) {
  // Adding 0 keeps -0 out of the printed constants.
  return Coefficients(zip(a.values_, b.values_, [](double u, double v) { return u * v + 0.0; }));
}

}  // namespace milane::passes
