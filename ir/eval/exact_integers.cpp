#include "ir/eval/exact_integers.h"

#include <algorithm>
#include <utility>

#include "ir/operation.h"
#include "ir/tensor/elements.h"
#include "support/diagnostics.h"

namespace milane::ir {
namespace {

/// Kernels compute integers in int64, and this keeps their results so.
class Unnarrowed final : public Environment {
 public:
  explicit Unnarrowed(Environment& inner) : inner_(inner) {}

  Type typeOf(const Value& value) override { return inner_.typeOf(value); }
  std::optional<Datum> datumOf(const Value& value) override { return inner_.datumOf(value); }
  DType heldAs(DType declared) const override {
    return declared == int32 ? DType::int64 : declared;
  }

 private:
  Environment& inner_;
};

}  // namespace

bool mayOverflow(const Operation& op) {
  using enum Op;
  return op.resultCount() == 1 && op.result()->dtype() == int32 &&
         op.isAmong({add,
                     sub,
                     mul,
                     real_div,
                     floor_div,
                     pow,
                     abs,
                     square,
                     cast,
                     matmul,
                     linear,
                     cumsum,
                     reduce_sum,
                     reduce_prod,
                     reduce_sum_square,
                     reduce_l1_norm,
                     reduce_l2_norm,
                     scatter,
                     scatter_along_axis,
                     scatter_nd});
}

Data evaluateExactly(Call& call) {
  if (!mayOverflow(call.op())) return call.evaluate();
  Unnarrowed unnarrowed(call.environment());
  const Data results = Call(call.op(), unnarrowed).evaluate();
  const auto& wide = std::get<Tensor>(results.front());
  Buffer<std::int32_t> narrow(wide.shape(), Unfilled{});
  std::ranges::transform(Elements<int64_t>(wide), narrow.begin(), [&](int64_t element) {
    if (std::in_range<std::int32_t>(element)) return static_cast<std::int32_t>(element);
    // A cast saturates, and int32's limits stand for int64's.
    if (call.op().is(Op::cast) && (element == INT64_MAX || element == INT64_MIN))
      return element > 0 ? INT32_MAX : INT32_MIN;
    fail(call.op().location, Code::unsupportedOnnx,
         "this gives an integer near {}, and MIL's integers are int32", element);
  });
  return {narrow.finish()};
}

}  // namespace milane::ir
