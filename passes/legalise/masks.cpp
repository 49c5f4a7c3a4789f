// Attention masks, in a form that means in fp16 what they mean in fp32.
//
// A mask adds a very low number to each score that is to be left out. fp16 cannot hold -3e38, two
// masks of -65504 overflow, and in a row that is masked entirely, -30000 rounds the scores away. So
// the masks of a softmax are summed apart from its scores, and such a row is lifted back to zero:
//
//     softmax(scores + m1 + m2) -> softmax(scores + max(m - top, -40000)), where m = m1 + m2
//
// `top` is the largest of a row of m if all of the row is masked, and else 0. The sum is made in
// sixteenths, where it has room. In fp32, a mask below -200000 swallows the scores, so that a row
// of such is uniform. That is kept too.
#include <algorithm>
#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "ir/tensor/kernels/map.h"
#include "passes/analysis/ranges/extent.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/expression.h"
#include "passes/rewrite/match.h"

namespace milane::passes {
namespace {

/// A constant of this magnitude or more is taken for a mask. A wrong guess only adds ops.
constexpr double leastSentinel = 4096;
constexpr double leastSwallowing = 2e5;

constexpr double unit = 16;
// In that unit. Three of a mask that swallows can be summed, and three others stay above `dead`.
constexpr double swallowing = -16384;
constexpr double dead = -14000;
constexpr double masked = -16;

bool isSentinel(const Value& value) {
  if (!value.constant() || !isFloat(value.dtype())) return false;
  const Extent extent = extentOf(*value.constant());
  return extent.largest >= leastSentinel || extent.hasInfinity;
}

bool isFloatCast(const Operation& op) {
  return op.is(Op::cast) && isFloat(op.operand("x")->dtype());
}

bool holdsSentinel(const Value& value, int depth = 12) {
  const Operation* op = value.producer();
  if (!op || !op->def() || !isFloat(value.dtype()) || depth == 0) return false;
  if (op->is(Op::const_)) return isSentinel(value);
  if (op->is(Op::maximum) && op->operand("y")->constant() && !isSentinel(*op->operand("y")))
    return false;
  constexpr Op others[] = {Op::add,       Op::sub,     Op::mul,      Op::real_div,
                           Op::maximum,   Op::minimum, Op::cast,     Op::fill,
                           Op::band_part, Op::pad,     Op::fill_like};
  return (op->def()->movesElements || llvm::is_contained(others, op->kind())) &&
         llvm::any_of(op->operands(), [&](const Operand& operand) {
           return holdsSentinel(*operand.value(), depth - 1);
         });
}

bool isInput(const Value& value) {
  const Operation* op = value.producer();
  if (!op) return true;
  const bool moves =
      op->def() && (isFloatCast(*op) || (op->def()->movesElements && op->operand("x")));
  return moves && isInput(*op->operand("x"));
}

bool mayMask(const Value& value) { return holdsSentinel(value) || isInput(value); }

/// What is summed to make the operand of a softmax.
struct Terms {
  struct Term {
    Value* value;
    bool isSubtracted;
  };
  /// `select(cond, scores, sentinel)` or the reverse.
  struct Choice {
    Operation* select;
    std::string_view sentinel;
  };

  std::vector<Term> scores, masks;
  std::vector<Choice> choices;

  void collect(Value* value, bool isSubtracted, bool isRoot) {
    Operation* op = value->producer();
    if (op && op->def() && !op->pin && (isRoot || value->hasOneUse()) && open(*op, isSubtracted))
      return;
    (mayMask(*value) ? masks : scores).push_back({value, isSubtracted});
  }

  /// An input may be a mask or the scores. With no other scores, it is those if it is the only one
  /// that is as large as the `whole`.
  void settleScores(const Value& whole) {
    const auto isWholeInput = [&](const Term& term) {
      return isInput(*term.value) &&
             elementCount(term.value->shape()) == elementCount(whole.shape());
    };
    if (!scores.empty() || std::ranges::count_if(masks, isWholeInput) != 1) return;
    const auto found = std::ranges::find_if(masks, isWholeInput);
    scores.push_back(*found);
    masks.erase(found);
  }

 private:
  bool open(Operation& op, bool isSubtracted) {
    if (op.is(Op::add) || op.is(Op::sub)) {
      collect(op.operand("x"), isSubtracted, false);
      collect(op.operand("y"), isSubtracted != op.is(Op::sub), false);
      return true;
    }
    const bool isIdleFloor = op.is(Op::maximum) && elementCount(op.operand("y")->shape()) == 1 &&
                             uniformValue(*op.operand("y")).value_or(0) <= -largestHalf &&
                             op.operand("x")->shape() == op.result()->shape();
    if (isFloatCast(op) || isIdleFloor) {
      collect(op.operand("x"), isSubtracted, false);
      return true;
    }
    if (!op.is(Op::select) || isSubtracted) return false;
    for (const auto& [sentinel, other] : {std::pair("a", "b"), std::pair("b", "a")}) {
      if (uniformValue(*op.operand(sentinel)).value_or(0) > -leastSentinel) continue;
      if (op.operand(other)->constant() || op.operand(other)->shape() != op.result()->shape())
        continue;
      choices.push_back({&op, sentinel});
      collect(op.operand(other), false, false);
      return true;
    }
    return false;
  }
};

/// Makes masks anew, in `unit`s.
class Shrinker {
 public:
  /// Some mask may swallow the scores.
  bool swallows = false;

  explicit Shrinker(Rewriter& rewriter) : rewriter_(rewriter) {}

  Value* shrunk(Value* mask) {
    if (Value* known = made_.lookup(mask)) return known;
    Value* fresh = make(mask);
    return made_[mask] = fresh;
  }

 private:
  Value* make(Value* mask) {
    if (const Tensor* tensor = mask->constant()) {
      swallows |= extentOf(*tensor).largest >= leastSwallowing;
      const auto shrink = [](float x) -> float {
        return std::abs(x) >= leastSwallowing ? std::copysign(swallowing, x) : x / unit;
      };
      return rewriter_.constant(mapElements<float>(*tensor, shrink).to(mask->dtype()));
    }
    const Operation* op = mask->producer();
    if (op && holdsSentinel(*mask)) {
      if (Value* fresh = remade(*op)) return fresh;
    }
    const Expression small = Expression(mask) * (1 / unit);
    if (!mayMask(*mask)) return small.build(rewriter_);
    if (mask->dtype() == fp16) return binary(Op::maximum, small, swallowing).build(rewriter_);
    // What is beyond fp16 arrives as minus infinity, which the chip reads as -65536.
    swallows = true;
    const Expression isBeyond = binary(Op::less, mask, -largestHalf);
    return binary(Op::maximum, select(isBeyond, swallowing, small), swallowing).build(rewriter_);
  }

  /// The same op on smaller operands; null if that would not be the same.
  Value* remade(const Operation& op) {
    const bool isLinear = op.is(Op::add) || op.is(Op::sub) || op.is(Op::maximum) ||
                          op.is(Op::minimum) || op.is(Op::fill) || op.is(Op::band_part) ||
                          isFloatCast(op) || op.def()->movesElements;
    const auto* factor = op.is(Op::mul) ? (isSentinel(*op.operand("x")) ? "x" : "y") : "";
    if (op.pin || !(isLinear || (op.is(Op::mul) && isSentinel(*op.operand(factor)))))
      return nullptr;
    if (op.resultCount() > 1) return nullptr;
    std::vector<NamedArgument> arguments;
    for (const Operand& operand : op.operands()) {
      const bool isElement =
          isFloat(operand.value()->dtype()) && !operand.param.starts_with("scale_factor");
      const bool shrinks = isLinear ? isElement : operand.param == factor;
      arguments.emplace_back(operand.param, shrinks ? shrunk(operand.value()) : operand.value());
    }
    return rewriter_.createOp(op.kind(), arguments).result();
  }

  Rewriter& rewriter_;
  llvm::DenseMap<Value*, Value*> made_;
};

/// softmax(select(cond, scores, sentinel)) -> the same with -40000. A masked row is uniform in
/// both.
bool raiseSentinel(const Terms::Choice& choice, Rewriter& rewriter) {
  const Value& sentinel = *choice.select->operand(choice.sentinel);
  if (*uniformValue(sentinel) >= maskedScore) return false;
  const Tensor raised = broadcastTo(scalarTensor(sentinel.dtype(), maskedScore), sentinel.shape());
  rewriter.setOperand(*choice.select, choice.sentinel, rewriter.constant(raised));
  return true;
}

bool separateMasks(Operation& op, Rewriter& rewriter) {
  if (!hasAneOperands(op)) return false;
  Value* x = op.operand("x");
  Terms terms;
  terms.collect(x, false, true);
  terms.settleScores(*x);
  const std::size_t maskCount = terms.masks.size() + terms.choices.size();
  if (maskCount == 0 || maskCount + terms.scores.size() < 2) return false;
  if (terms.masks.empty() && maskCount == 1 && terms.choices[0].select == x->producer() &&
      x->hasOneUse()) {
    return raiseSentinel(terms.choices[0], rewriter);
  }

  const auto sumOf = [&](const Values& parts) {
    Expression sum = parts[0];
    for (Value* part : llvm::drop_begin(parts)) sum = sum + part;
    return sum.build(rewriter);
  };
  // With the type and the rank of the whole.
  const auto aligned = [&](Value* value, bool isSubtracted) {
    Shape shape = value->shape();
    shape.insert(shape.begin(), x->rank() - value->rank(), 1);
    value = rewriter.reshape(rewriter.cast(value, x->dtype()), shape);
    return isSubtracted ? (Expression(value) * -1).build(rewriter) : value;
  };
  Shrinker shrinker(rewriter);
  Values scores, masks;
  for (const auto& [value, isSubtracted] : terms.scores)
    scores.push_back(aligned(value, isSubtracted));
  for (const auto& [value, isSubtracted] : terms.masks)
    masks.push_back(aligned(shrinker.shrunk(value), isSubtracted));
  for (const auto& [choice, sentinel] : terms.choices) {
    const auto side = [&, low = sentinel](std::string_view param) {
      return scalarTensor(x->dtype(), param == low ? swallowing : 0);
    };
    masks.push_back(aligned(
        rewriter.create(Op::select,
                        {{"cond", choice->operand("cond")}, {"a", side("a")}, {"b", side("b")}}),
        false));
    shrinker.swallows = true;
  }
  Value* mask = sumOf(masks);
  if (maskCount > 3) mask = binary(Op::maximum, mask, 3 * swallowing).build(rewriter);

  const Shape axes{StaticCall(op).axis("axis", x->rank())};
  const auto topOf = [&](Value* of) { return reduced(Op::reduce_max, of, axes); };
  const auto lifted = [&](Value* of) {
    const Expression top = topOf(of);
    return (of - select(binary(Op::less, top, masked), top, 0.0)).build(rewriter);
  };
  const auto live = [&](const Expression& of) {
    return shrinker.swallows ? select(binary(Op::less, topOf(mask), dead), 0.0, of) : of;
  };
  // If any of them may be the scores, each is lifted before another can round it away.
  for (Value*& each : masks) each = scores.empty() ? lifted(each) : each;
  const Expression additive =
      binary(Op::maximum, scores.empty() ? sumOf(masks) : lifted(mask), maskedScore / unit) * unit;
  rewriter.setOperand(
      op, "x", (scores.empty() ? live(additive) : live(sumOf(scores)) + additive).build(rewriter));
  return true;
}

}  // namespace

std::span<const Pattern> maskPatterns() {
  static constexpr Pattern patterns[] = {{"separate-masks", Op::softmax, separateMasks}};
  return patterns;
}

}  // namespace milane::passes
