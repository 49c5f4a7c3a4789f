// Making ops, and folding those whose results are known.
#include <utility>

#include "grammar/onnx/term.h"
#include "ir/eval/exact_integers.h"
#include "ir/eval/known_values.h"

namespace milane::grammar::onnx {

Block& Emitter::enter(Block& other) {
  const Location here = location;
  moveBefore(other.terminator());
  location = here;
  return *std::exchange(block_, &other);
}

/// A small result is folded, and so is a weight that is only rearranged.
std::optional<Tensor> Emitter::folded(const Operation& op) {
  constexpr int64_t trifle = 64;
  const Value& result = *op.result();
  const int64_t size = elementCount(result.shape());
  if (op.hasEffects() || op.def()->isCompressed || !result.type.isTensor() || size == unknownSize ||
      size > std::max(allowance_, trifle)) {
    return std::nullopt;
  }
  int64_t given = 0;
  for (const Operand& operand : op.operands()) {
    const Tensor* elements = operand.value()->constant();
    given = elements && given >= 0 ? given + elements->size() : -1;
  }
  // An overflow among constants is reported now, since a package would let it wrap round.
  if (given >= 0 && mayOverflow(op)) {
    StaticCall call(op);
    evaluateExactly(call);
  }
  std::optional<Datum> datum;
  if (given >= size && op.def()->movesElements) {
    datum = StaticCall(op).evaluate().front();
  } else {
    datum = KnownValues().datumOf(result);
  }
  if (!datum) return std::nullopt;
  if (size > trifle) allowance_ -= size;
  return std::get<Tensor>(*std::move(datum));
}

Terms Emitter::makeAll(Op op, const Arguments& arguments) {
  Operation& made = createOp(op, arguments);
  Terms results;
  for (Value& result : made.results()) {
    if (const auto limit = exceededLimit(result.shape()))
      fail(location, Code::limitExceeded, "{}", *limit);
    results.emplace_back(*this, &result);
  }
  if (results.size() != 1) return results;
  const std::optional<Tensor> elements = folded(made);
  return elements ? Terms{term(*elements)} : results;
}

Term Emitter::fill(const Term& to, DType dtype, double value) {
  const Term scalar = term(scalarTensor(dtype, value));
  if (to.extent(0) == 0) return scalar;
  const Term element = dtype == boolean ? scalar : scalar.wide();
  return make(Op::fill, {{"shape", to}, {"value", element}}).cast(dtype);
}

void Emitter::reserve(int64_t elements) {
  if (elements > allowance_) {
    fail(location, Code::limitExceeded,
         "this needs a table of {} elements, where the limit for a file of this size leaves {}",
         elements, allowance_);
  }
  allowance_ -= elements;
}

}  // namespace milane::grammar::onnx
