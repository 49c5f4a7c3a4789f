#include "ir/eval/exact_integers.h"

#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/operation.h"
#include "ir/tensor/elements.h"
#include "support/diagnostics.h"

namespace milane::ir {
namespace {

/// Shows the operands `x` and `y` of an op as fp32.
class AsReals final : public Environment {
 public:
  explicit AsReals(const Call& call) : call_(call) {}

  Type typeOf(const Value& value) override {
    Type type = call_.environment().typeOf(value);
    if (isOperand(value)) type.dtype = fp32;
    return type;
  }
  std::optional<Datum> datumOf(const Value& value) override {
    std::optional<Datum> datum = call_.environment().datumOf(value);
    return datum && isOperand(value) ? std::get<Tensor>(*datum).to(fp32) : datum;
  }

 private:
  bool isOperand(const Value& value) const {
    return &value == call_.op().operand("x") || &value == call_.op().operand("y");
  }

  const Call& call_;
};

}  // namespace

void requireExact(const Call& call, const Tensor& result) {
  constexpr Op growing[] = {Op::add,    Op::sub,         Op::mul,        Op::pow,
                            Op::matmul, Op::reduce_prod, Op::reduce_sum, Op::reduce_sum_square,
                            Op::cumsum, Op::cast};
  const Operation& op = call.op();
  if (result.dtype() != int32 || llvm::none_of(growing, [&](Op kind) { return op.is(kind); }))
    return;
  AsReals reals(call);
  const Datum rough =
      op.is(Op::cast) ? *reals.datumOf(*op.operand("x")) : Call(op, reals).evaluate().front();
  const Elements<float> estimates(std::get<Tensor>(rough));
  const Elements<int32_t> given(result);
  for (int64_t i = 0; i < result.size(); ++i) {
    const float value = estimates[i];
    // Just at the limit, fp32 cannot tell, but a result that has wrapped has the other sign.
    const bool hasWrapped = std::abs(value - static_cast<float>(given[i])) > 0x1p31F;
    if (std::isfinite(value) && (std::abs(value) > 0x1p31F || hasWrapped)) {
      fail(op.location, Code::unsupportedOnnx,
           "this gives an integer near {:.0f}, and MIL's integers are int32", value);
    }
  }
}

Data ExactIntegers::evaluate(Call& call) {
  Data results = call.evaluate();
  const Tensor* only = results.size() == 1 ? std::get_if<Tensor>(&results.front()) : nullptr;
  if (only) requireExact(call, *only);
  return results;
}

}  // namespace milane::ir
