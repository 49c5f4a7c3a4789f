#include "passes/rewrite/match.h"

#include <algorithm>

#include "ir/eval/known_values.h"
#include "ir/tensor/deferred.h"

namespace milane::passes {

Operation* soleProducer(const Value* value, Op kind) {
  Operation* op = value && value->hasOneUse() ? value->producer(kind) : nullptr;
  return op && !op->pin ? op : nullptr;
}

std::optional<double> uniformValue(const Value& value) {
  const Tensor* tensor = value.constant();
  if (!tensor || tensor->dtype() == DType::string || elementCount(tensor->shape()) == 0) {
    return std::nullopt;
  }
  // Whole bytes are compared as they lie, the first few alone, so that a large weight is given up
  // on at once.
  const int width = bitWidth(tensor->dtype()) / 8;
  const auto varies = [&](std::span<const std::byte> bytes) {
    return !std::equal(bytes.begin() + width, bytes.end(), bytes.begin());
  };
  alignas(double) std::byte scratch[64];
  const auto start =
      std::span(scratch).first(std::min<int64_t>(sizeof scratch, byteCount(*tensor)));
  if (width > 0 && (varies(readBytes(*tensor, 0, start)) || varies(evaluated(*tensor).bytes()))) {
    return std::nullopt;
  }
  const Elements<double> elements(evaluated(*tensor));
  const bool isUniform = std::ranges::count(elements, elements[0]) == elements.size();
  return isUniform ? std::optional(elements[0]) : std::nullopt;
}

std::optional<Shape> permOf(const Operation& op) {
  if (!op.is(Op::transpose) || !op.def() || !op.operand("perm")->constant()) return std::nullopt;
  return StaticCall(op).axes("perm", op.result()->rank());
}

Value* regrouped(const Operation* op) {
  const bool regroups = op && op->def() && op->def()->axes == AxisRule::regrouped;
  return regroups ? op->operand("x") : nullptr;
}

bool onlyMovesUnits(const Operation& op) {
  const Value* x = regrouped(&op);
  if (!x || !isStatic(x->shape())) return false;
  Shape before = x->shape();
  Shape after = op.result()->shape();
  std::erase(before, 1);
  std::erase(after, 1);
  return before == after;
}

Data evaluateOn(const Operation& op, const Value& x, const Tensor& elements) {
  struct Substituted : KnownValues {
    const Value* x;
    Tensor elements;

    Type typeOf(const Value& value) override {
      return &value == x ? Type::of(elements) : value.type;
    }
    std::optional<Datum> datumOf(const Value& value) override {
      return &value == x ? elements : KnownValues::datumOf(value);
    }
  } environment;
  environment.x = &x;
  environment.elements = elements;
  return Call(op, environment).evaluate();
}

}  // namespace milane::passes
