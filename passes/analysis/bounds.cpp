#include "passes/analysis/bounds.h"

#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "ir/ops/named_axes.h"
#include "ir/walk.h"
#include "passes/analysis/ranges/extent.h"

namespace milane::passes {
namespace {

/// Its results are within 1 of zero.
bool saturates(const Operation& op) {
  constexpr Op kinds[] = {Op::softmax, Op::sigmoid, Op::tanh,    Op::erf,      Op::sin,
                          Op::cos,     Op::sign,    Op::l2_norm, Op::softsign, Op::sigmoid_hard};
  return llvm::is_contained(kinds, op.kind());
}

bool normalises(const Operation& op) { return op.is(Op::layer_norm) || op.is(Op::instance_norm); }

/// No result is much larger than the largest float operand.
bool keepsSize(const Operation& op) {
  constexpr Op kinds[] = {Op::relu,    Op::relu6,      Op::gelu,       Op::silu,       Op::abs,
                          Op::maximum, Op::minimum,    Op::pad,        Op::max_pool,   Op::avg_pool,
                          Op::cast,    Op::reduce_max, Op::reduce_min, Op::reduce_mean};
  return op.def()->movesElements || llvm::is_contained(kinds, op.kind());
}

bool staysFinite(const Value& value, int depth) {
  if (!isFloat(value.dtype())) return true;
  if (value.constant()) return !hasNonFinite(*value.constant());
  const Operation* op = value.producer();
  if (!op || !op->def() || depth == 0) return false;
  if (op->def()->work || op->def()->isCompressed || saturates(*op) || normalises(*op)) return true;
  const bool passesOn = keepsSize(*op) || op->is(Op::add) || op->is(Op::sub) || op->is(Op::mul) ||
                        op->is(Op::batch_norm);
  return passesOn && llvm::all_of(op->operands(), [&](const Operand& operand) {
           return staysFinite(*operand.value(), depth - 1);
         });
}

}  // namespace

ValueSet unboundedValues(const Block& body) {
  ValueSet values;
  for (const Value& input : body.params()) {
    if (isFloat(input.dtype())) values.insert(&input);
  }
  for (const Operation& op : body) {
    if (op.is(Op::const_) || saturates(op) || normalises(op)) continue;
    // As in an RMS norm, where both sides grow alike.
    if (op.is(Op::real_div) && values.contains(op.operand("x")) && values.contains(op.operand("y")))
      continue;
    if (llvm::none_of(valuesUsedBy(op), [&](const Value* used) { return values.contains(used); }))
      continue;
    for (const Value& result : op.results()) {
      if (isFloat(result.dtype())) values.insert(&result);
    }
  }
  return values;
}

bool staysFinite(const Value& value) { return staysFinite(value, 12); }

double Bounds::of(const Value& value, int depth) {
  if (!isFloat(value.dtype())) return value.dtype() == boolean ? 1 : highestValue(value.dtype());
  if (const auto found = known_.find(&value); found != known_.end()) return found->second;
  double bound = INFINITY;
  if (const Tensor* tensor = value.constant()) {
    const Extent extent = extentOf(*tensor);
    if (extent.fitsHalf()) bound = extent.largest;
  } else if (value.producer() && value.producer()->def() && depth > 0) {
    bound = compute(*value.producer(), depth - 1);
  }
  return known_[&value] = std::isnan(bound) ? INFINITY : bound;
}

double Bounds::compute(const Operation& op, int depth) try {
  const auto bound = [&](std::string_view param, double absent = 0) {
    return op.operand(param) ? of(*op.operand(param), depth) : absent;
  };
  if (saturates(op)) return 1;
  if (op.is(Op::add) || op.is(Op::sub)) return bound("x") + bound("y");
  if (op.is(Op::mul)) return bound("x") * bound("y");
  if (op.is(Op::clip)) return std::max(bound("alpha"), bound("beta"));
  if (op.is(Op::cast)) return bound("x");
  if (op.is(Op::layer_norm)) {
    const int64_t count =
        elementCount(permuted(op.operand("x")->shape(), namedAxes(StaticCall(op))));
    return std::sqrt(count) * bound("gamma", 1) + bound("beta");
  }
  if (op.is(Op::conv) && op.operand("weight")->constant() && std::isfinite(bound("x"))) {
    const Shape& weight = op.operand("weight")->shape();
    return bound("x") * bound("weight") *
               static_cast<double>(elementCount(Ints(weight).subspan(1))) +
           bound("bias");
  }
  if (!keepsSize(op)) return INFINITY;
  double largest = 0;
  for (const Operand& operand : op.operands()) {
    if (isFloat(operand.value()->dtype())) largest = std::max(largest, of(*operand.value(), depth));
  }
  return largest;
} catch (const NotKnown&) {
  return INFINITY;
}

}  // namespace milane::passes
