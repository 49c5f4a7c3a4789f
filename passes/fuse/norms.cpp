// Layer and instance normalisation, spelled out with means.
#include <cmath>

#include "ir/eval/known_values.h"
#include "ir/ops/named_axes.h"
#include "passes/fuse/formula.h"
#include "passes/fuse/fuse.h"
#include "passes/fuse/layers.h"

namespace milane::passes {
namespace {

/// The axes that `value` is a mean over, if it keeps them with size 1.
std::optional<Shape> meanAxes(const Value* value) {
  const Operation* mean = knownProducer(value, Op::reduce_mean);
  if (!mean) return std::nullopt;
  const StaticCall call(*mean);
  return call.flag("keep_dims") ? std::optional(namedAxes(call)) : std::nullopt;
}

/// Reads `gamma * (x - mean) / sqrt(variance + epsilon) + beta`, given the mean.
class NormReader {
 public:
  NormReader(const Operation& root, const Value* mean)
      : x(mean->producer()->operand("x")), axes(*meanAxes(mean)), mean_(mean), formula_(root, *x) {}

  /// Sets `gamma`, `beta` and `epsilon`, if `result` has that form and no step has another user.
  bool read(const Value* result) {
    formula_.include(*mean_->producer());
    Sum whole = formula_.read(result);
    beta = whole.take({}).value_or(0);
    if (whole.terms.size() != 2 || whole.terms[0].factors.size() != 2) return false;
    const std::vector<Factor>& factors = whole.terms[0].factors;
    const Factor spread = factors[factors[0] == x || factors[0] == mean_ ? 1 : 0];
    const std::optional<Coefficients> ofX = whole.take({x, spread});
    const std::optional<Coefficients> ofMean = whole.take({mean_, spread});
    if (!ofX || !ofMean || ofX->shape() != ofMean->shape() || !(*ofX + *ofMean).is(0)) return false;
    gamma = *ofX;
    return readSpread(spread) && formula_.isPrivate();
  }

  Value* const x;
  const Shape axes;
  Coefficients gamma = 1;
  Coefficients beta = 0;
  double epsilon = 0;

 private:
  /// `spread` stands for 1 / sqrt(variance + epsilon).
  bool readSpread(Factor spread) {
    const Operation* root = spread.value->producer();
    if (!root || !hasKnownSettings(*root)) return false;
    if (root->is(Op::pow)) {
      const auto exponent = Coefficients::of(*root->operand("y"), x->shape());
      if (!exponent || !exponent->is(spread.divides ? 0.5 : -0.5)) return false;
    } else if (!root->is(spread.divides ? Op::sqrt : Op::rsqrt)) {
      return false;
    }
    Sum radicand = formula_.readInside(*root);
    const std::optional<double> added = radicand.take({}).value_or(0).number();
    if (!added) return false;
    epsilon = *added + (root->is(Op::rsqrt) ? StaticCall(*root).real("epsilon") : 0);
    return readVariance(std::move(radicand));
  }

  /// mean((x - mean)^2), or mean(x^2) - mean^2.
  bool readVariance(Sum variance) {
    const Value* m = mean_;
    const std::optional<Coefficients> correction = variance.take({m, m});
    if (variance.terms.size() != 1 || variance.terms[0].factors.empty()) return false;
    const Value* outer = variance.terms[0].factors[0].value;
    if (!variance.is({{1, {outer}}}) || meanAxes(outer) != axes) return false;
    const Sum squares = formula_.readInside(*outer->producer());
    if (correction) return correction->is(-1) && squares.is({{1, {x, x}}});
    return squares.is({{1, {x, x}}, {-1, {x, m}}, {-1, {x, m}}, {1, {m, m}}});
  }

  const Value* mean_;
  Formula formula_;
};

bool replaceByNorm(Operation& op, Rewriter& rewriter, const NormReader& norm) {
  const DType dtype = norm.x->dtype();
  const Tensor epsilon = scalarTensor(dtype, norm.epsilon);
  // This also refuses a negative epsilon.
  if (std::abs(epsilon.values<double>()[0] - norm.epsilon) > 1e-3 * norm.epsilon) return false;
  if (!norm.gamma.areWithin(largestHalf) || !norm.beta.areWithin(largestHalf)) return false;
  const bool isInstance = norm.x->rank() == 4 && norm.axes == Shape{2, 3};
  Value* y = isInstance
                 ? rewriter.create(Op::instance_norm, {{"x", norm.x}, {"epsilon", epsilon}})
                 : rewriter.create(Op::layer_norm,
                                   {{"x", norm.x}, {"axes", norm.axes}, {"epsilon", epsilon}});
  if (!norm.gamma.is(1)) y = rewriter.create(Op::mul, {{"x", y}, {"y", norm.gamma.to(dtype)}});
  if (!norm.beta.is(0)) y = rewriter.create(Op::add, {{"x", y}, {"y", norm.beta.to(dtype)}});
  return rewriter.replace(op, y);
}

/// gamma * (x - mean) / sqrt(variance + epsilon) + beta -> gamma * norm(x) + beta, where the norm
/// is `instance_norm` over the height and width of an image, and otherwise `layer_norm`. It takes
/// in `gamma` and `beta` later, if their axes allow.
///
/// In any association, such as TensorFlow's `x * s + (beta - mean * s)`, if both means are over the
/// same axes and no step has another user. The steps are no longer rounded.
bool fuseNorm(Operation& op, Rewriter& rewriter) {
  if (!isArithmetic(op)) return false;
  for (const Value* mean : ingredientsOf(op.result())) {
    if (meanAxes(mean).value_or(Shape()).empty()) continue;
    NormReader norm(op, mean);
    if (norm.read(op.result())) return replaceByNorm(op, rewriter, norm);
  }
  return false;
}

}  // namespace

std::span<const Pattern> normPatterns() {
  static constexpr Pattern patterns[] = {{"fuse-norm", anyOp, fuseNorm}};
  return patterns;
}

}  // namespace milane::passes
