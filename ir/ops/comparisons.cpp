// Elementwise ops that make, combine or obey truth values. Their operands broadcast as in numpy.
#include <functional>

#include "ir/ops/elementwise.h"

namespace milane::ir {
namespace {

Type inferPredicate(const Call& call) { return {boolean, broadcastArguments(call, {"x", "y"})}; }

template <class Predicate>
Tensor compare(const Call& call) {
  const Tensor& x = call.tensor("x");
  const Tensor& y = call.tensor("y");
  return isFloat(x.dtype()) ? zipElements<float>(x, y, call.resultShape(), Predicate{})
                            : zipElements<std::int32_t>(x, y, call.resultShape(), Predicate{});
}

template <class Connective>
Tensor connect(const Call& call) {
  return zipElements<bool>(call.tensor("x"), call.tensor("y"), call.resultShape(), Connective{});
}

Type inferSelect(const Call& call) {
  return {call.dtype("a"), broadcastArguments(call, {"cond", "a", "b"})};
}

template <class Element>
Tensor selectAs(const Call& call) {
  const Shape& shape = call.resultShape();
  const Elements<bool> cond(call.tensor("cond"));
  const Elements<Element> a(call.tensor("a"));
  const Elements<Element> stretchedB(broadcastTo(call.tensor("b"), shape));
  Buffer<Element> result(shape);
  const Element* b = stretchedB.data();
  Element* out = result.data();
  forEachRow(shape, broadcastStrides(cond.shape(), shape), broadcastStrides(a.shape(), shape),
             [&](int64_t atCond, int64_t atA, int64_t length, int64_t condStep, int64_t stepA) {
               for (int64_t i = 0; i < length; ++i, ++b) {
                 *out++ = cond[atCond + i * condStep] ? a[atA + i * stepA] : *b;
               }
             });
  return result.finish();
}

Tensor evaluateSelect(const Call& call) {
  return isFloat(call.dtype("a")) ? selectAs<float>(call) : selectAs<std::int32_t>(call);
}

}  // namespace

void declareComparisons(OpTable& ops) {
  const auto comparison = [&](Op op, std::string_view doc, EvaluateOne kernel) {
    declareBinary(ops, op, doc).infer(inferPredicate).evaluate(kernel).trustedOnAne();
  };
  comparison(Op::equal, "`x == y`. NaN equals nothing.", compare<std::equal_to<>>);
  comparison(Op::not_equal, "`x != y`. NaN differs from everything.", compare<std::not_equal_to<>>);
  comparison(Op::greater, "`x > y`.", compare<std::greater<>>);
  comparison(Op::greater_equal, "`x >= y`.", compare<std::greater_equal<>>);
  comparison(Op::less, "`x < y`.", compare<std::less<>>);
  comparison(Op::less_equal, "`x <= y`.", compare<std::less_equal<>>);

  const auto connective = [&](Op op, std::string_view doc, EvaluateOne kernel) {
    declareBinary(ops, op, doc).where(T, {boolean}).infer(inferPredicate).evaluate(kernel);
  };
  connective(Op::logical_and, "True where both `x` and `y` are.", connect<std::logical_and<>>);
  connective(Op::logical_or, "True where `x` or `y` is.", connect<std::logical_or<>>);
  connective(Op::logical_xor, "True where `x` and `y` differ.", connect<std::not_equal_to<>>);

  declareUnary(ops, Op::logical_not, "True where `x` is false.")
      .where(T, {boolean})
      .evaluate(
          [](const Call& call) { return mapElements<bool>(call.tensor("x"), std::logical_not()); })
      .trustedOnAne();

  ops.declare(Op::select, "`a` where `cond` is true, and `b` elsewhere. All three broadcast.")
      .where(T, numbersAndBool)
      .param(input("cond", boolean))
      .param(input("a", T))
      .param(input("b", T))
      .infer(inferSelect)
      .evaluate(evaluateSelect)
      .axes(AxisRule::elementwise)
      .movesElements()
      .trustedOnAne();
}

}  // namespace milane::ir
