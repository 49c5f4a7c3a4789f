// The table of gradient rules. Each family of ops has its entries in a file of this folder.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ir/eval/known_values.h"
#include "ir/op_builder.h"
#include "passes/rewrite/expression.h"

namespace milane::passes::gradients {

/// An op whose sizes are all known, and a place for new ops. Asking `call` for a setting that only
/// the run knows throws NotKnown, which the caller reports.
struct Site {
  const Operation& op;
  const Call& call;
  OpBuilder& builder;

  /// The operand in the precision of the result; null if it is absent.
  Value* value(std::string_view param) const;
  Expression in(std::string_view param) const { return value(param); }
  Expression out() const { return op.result(); }
  Value* build(const Expression& expression) const { return expression.build(builder); }
};

/// A request for the gradient of the loss with respect to one operand.
struct Backward : Site {
  /// With respect to each result, in its type. Null for a result that the loss does not use.
  Values gradients;
  std::string_view param;
  /// Among the values of a variadic parameter.
  int64_t index;

  Value* gradient() const { return gradients.front(); }
  Expression g() const { return gradient(); }
  const Shape& shape() const { return call.shape(param, index); }
};

struct Rule {
  Op op;
  /// The parameters that a gradient can reach.
  std::vector<std::string_view> params;
  /// The result is then converted to the operand's type, summed over the axes along which the
  /// operand was broadcast, and repeated along those where it has size 1.
  Expression (*derive)(const Backward&) = nullptr;
  /// The op's result from simpler ops, which demand no constant where this one takes a weight. It
  /// is tried first, and gives null, having built nothing, to leave the op to `derive`. With
  /// neither, the op is piecewise constant.
  Value* (*expand)(const Site&) = nullptr;
};

/// If the op ends `x * rsqrt(mean(square(x)))`, the gradient for its operand `x` of that whole
/// formula; else null. Step by step, it would pass through the cube of the root, which fp16 loses.
Value* ofRmsNorm(const Site& at, Value* gradient);

std::span<const Rule> allRules();
/// Null if there is none.
const Rule* ruleFor(const Operation& op);

std::vector<Rule> activationRules();
std::vector<Rule> arithmeticRules();
std::vector<Rule> movementRules();
std::vector<Rule> normRules();
std::vector<Rule> productRules();
std::vector<Rule> reductionRules();
std::vector<Rule> windowRules();

}  // namespace milane::passes::gradients
