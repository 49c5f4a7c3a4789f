// Elementwise ops with an operand that makes them trivial or cheaper. No rounding changes.
#include <cmath>
#include <limits>

#include <llvm/ADT/STLExtras.h>

#include "ir/tensor/elements.h"
#include "passes/rewrite/match.h"
#include "passes/simplify/simplify.h"

namespace milane::passes {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The tensor that a `fill_like`, or a `fill` of `shape(...)`, takes its shape from; or null.
const Value* shapeSource(const Value& value) {
  const Operation* fill = value.producer();
  if (!fill || !fill->def()) return nullptr;
  if (fill->is(Op::fill_like)) return fill->operand("ref_tensor");
  const Operation* shape =
      fill->is(Op::fill) ? fill->operand("shape")->producer(Op::shape) : nullptr;
  return shape ? shape->operand("x") : nullptr;
}

/// Broadcasting `x` with `other` gives the shape of `x`, whatever the unknown sizes are.
bool covers(const Value& x, const Value& other) {
  if (&x == &other || &x == shapeSource(other)) return true;
  return other.rank() <= x.rank() && std::equal(other.shape().rbegin(), other.shape().rend(),
                                                x.shape().rbegin(), [](int64_t size, int64_t full) {
                                                  return size == 1 ||
                                                         (size == full && size != unknownSize);
                                                });
}

/// x + 0, x - 0, x * 1, x / 1, pow(x, 1) and the like -> x, unless the constant stretches `x`.
/// `floor_div` by 1 rounds a float, so it stays. A -0 that `x + 0` would make 0 stays -0.
bool dropNeutralOperand(Operation& op, Rewriter& rewriter) {
  struct Neutral {
    Op op;
    double value;
    bool commutes;
  };
  static constexpr Neutral neutrals[] = {
      {Op::add, 0, true},
      {Op::sub, 0, false},
      {Op::mul, 1, true},
      {Op::real_div, 1, false},
      {Op::floor_div, 1, false},
      {Op::pow, 1, false},
      {Op::maximum, -infinity, true},
      {Op::minimum, infinity, true},
      {Op::logical_and, 1, true},
      {Op::logical_or, 0, true},
      {Op::logical_xor, 0, true},
  };
  const auto* neutral = std::ranges::find(neutrals, op.kind(), &Neutral::op);
  if (neutral == std::end(neutrals)) return false;
  if (op.is(Op::floor_div) && isFloat(op.result()->dtype())) return false;
  const auto keepOnly = [&](Value* kept, const Value* other) {
    return covers(*kept, *other) && uniformValue(*other) == neutral->value &&
           rewriter.replace(op, kept);
  };
  Value* x = op.operand("x");
  Value* y = op.operand("y");
  return keepOnly(x, y) || (neutral->commutes && keepOnly(y, x));
}

/// f(f(x)) -> f(x), for an f that leaves its own results as they are, also across a transpose.
bool dropRepetition(Operation& op, Rewriter& rewriter) {
  if (!op.def()->isIdempotent) return false;
  const Value* source = op.operand("x");
  if (const Operation* transpose = source->producer(Op::transpose))
    source = transpose->operand("x");
  return source->producer(op.kind()) && rewriter.replace(op, op.operand("x"));
}

/// logical_not(logical_not(x)) -> x.
bool cancelNegations(Operation& op, Rewriter& rewriter) {
  const Operation* first = op.operand("x")->producer(Op::logical_not);
  return first && rewriter.replace(op, first->operand("x"));
}

/// select(all true, a, b), select(all false, b, a), select(c, a, a) -> a, unless the others stretch
/// it.
bool dropSettledSelect(Operation& op, Rewriter& rewriter) {
  const std::optional<double> choice = uniformValue(*op.operand("cond"));
  if (!choice && op.operand("a") != op.operand("b")) return false;
  Value* chosen = op.operand(choice == 0 ? "b" : "a");
  return llvm::all_of(op.operands(), [&](Operand& o) { return covers(*chosen, *o.value()); }) &&
         rewriter.replace(op, chosen);
}

/// f(x, fill(value)) -> f(x, value), for an elementwise f, unless the fill stretches `x`.
bool broadcastFill(Operation& op, Rewriter& rewriter) {
  Value& filled = *op.result();
  llvm::SmallVector<Operand*> uses;
  for (Operand& use : filled.uses()) {
    const OpDef* def = use.user().def();
    const auto spans = [&](const Operand& o) {
      return o.value() != &filled && def->param(o.param)->role == Role::data &&
             covers(*o.value(), filled);
    };
    if (def && def->axes == AxisRule::elementwise && llvm::any_of(use.user().operands(), spans)) {
      uses.push_back(&use);
    }
  }
  if (uses.empty()) return false;
  Value* value = op.operand("value");
  if (!value) value = rewriter.constant(scalarTensor(filled.dtype(), 0));
  for (Operand* use : uses) rewriter.setOperand(use->user(), use->param, value);
  return true;
}

/// x / c -> x * (1 / c), if `c` holds powers of two, the only exact reciprocals. Both must be
/// normal in fp16, to which the op may be lowered.
bool multiplyByReciprocal(Operation& op, Rewriter& rewriter) {
  const Tensor* divisor = op.operand("y")->constant();
  if (!divisor || !isFloat(divisor->dtype())) return false;
  std::vector<float> factors = divisor->values<float>();
  for (float& factor : factors) {
    int exponent = 0;
    if (std::abs(std::frexp(factor, &exponent)) != 0.5F || std::abs(exponent - 1) > 14)
      return false;
    factor = 1 / factor;
  }
  const Tensor reciprocal = Tensor(divisor->shape(), factors).to(divisor->dtype());
  return rewriter.replace(op,
                          rewriter.create(Op::mul, {{"x", op.operand("x")}, {"y", reciprocal}}));
}

}  // namespace

std::span<const Pattern> elementwisePatterns() {
  static constexpr Pattern patterns[] = {
      {"drop-neutral-operand", anyOp, dropNeutralOperand},
      {"drop-repetition", anyOp, dropRepetition},
      {"cancel-negations", Op::logical_not, cancelNegations},
      {"drop-settled-select", Op::select, dropSettledSelect},
      {"broadcast-fill", Op::fill, broadcastFill},
      {"broadcast-fill-like", Op::fill_like, broadcastFill},
      {"multiply-by-reciprocal", Op::real_div, multiplyByReciprocal},
  };
  return patterns;
}

}  // namespace milane::passes
