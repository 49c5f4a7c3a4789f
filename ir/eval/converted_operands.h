// Running an op a second time, on its operands in another precision.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ir/operation.h"
#include "ir/schema/call.h"

namespace milane::ir {

/// Shows the values of another Environment, with each float tensor as `operands`.
class ConvertedOperands final : public Environment {
 public:
  using Convert = llvm::function_ref<Tensor(const Tensor&)>;

  /// `convert` gives the type `operands`, and outlives this. Float results are to be `results`.
  ConvertedOperands(Environment& source, Convert convert, DType operands, DType results)
      : source_(source), convert_(convert), operands_(operands), results_(results) {}

  Type typeOf(const Value& value) override {
    Type type = source_.typeOf(value);
    if (floats.contains(type.dtype)) type.dtype = operands_;
    return type;
  }
  std::optional<Datum> datumOf(const Value& value) override {
    std::optional<Datum> datum = source_.datumOf(value);
    const auto* tensor = datum ? std::get_if<Tensor>(&*datum) : nullptr;
    return tensor && floats.contains(tensor->dtype()) ? convert_(*tensor) : datum;
  }
  DType heldAs(DType declared) const override {
    return floats.contains(declared) ? results_ : declared;
  }

 private:
  Environment& source_;
  Convert convert_;
  DType operands_, results_;
};

}  // namespace milane::ir
