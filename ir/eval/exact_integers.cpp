#include "ir/eval/exact_integers.h"

#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/operation.h"
#include "ir/tensor/elements.h"
#include "support/diagnostics.h"

namespace milane::ir {
namespace {

/// Shows the operands `x`, `y` and `weight` of an op as fp32.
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
    return &value == call_.op().operand("x") || &value == call_.op().operand("y") ||
           &value == call_.op().operand("weight");
  }

  const Call& call_;
};

}  // namespace

void requireExact(const Call& call, const Data& results) {
  constexpr Op growing[] = {Op::add,         Op::sub,        Op::mul,
                            Op::pow,         Op::matmul,     Op::linear,
                            Op::abs,         Op::square,     Op::reduce_l1_norm,
                            Op::reduce_prod, Op::reduce_sum, Op::reduce_sum_square,
                            Op::cumsum,      Op::cast};
  const Operation& op = call.op();
  if (llvm::none_of(growing, [&](Op kind) { return op.is(kind); })) return;
  const auto& result = std::get<Tensor>(results.front());
  if (result.dtype() != int32) return;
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

}  // namespace milane::ir
