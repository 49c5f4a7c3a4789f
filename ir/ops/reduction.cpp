// Ops that fold some axes of a tensor away.
#include "ir/kernels/reduction.h"

#include <ranges>

#include "ir/op_table.h"
#include "ir/ops/named_axes.h"

namespace milane::ir {
namespace {

Type inferReduction(const Call& call) {
  const Shape axes = namedAxes(call);
  Shape shape = collapsed(call.shape("x"), axes);
  if (!call.flag("keep_dims")) {
    for (int64_t axis : std::views::reverse(axes)) shape.erase(shape.begin() + axis);
  }
  return {call.dtype("x"), shape};
}

/// `kernel` leaves the axes in place, with size 1.
template <Tensor (*kernel)(const Tensor&, Ints)>
void declareReduction(OpTable& ops, std::string_view name, std::string_view doc) {
  ops.declare(name, doc)
      .where(T, numbers)
      .param(input("x", T))
      .param(axesOfX())
      .param(flag("keep_dims", false))
      .infer(inferReduction)
      .evaluate([](const Call& call) {
        return kernel(call.tensor("x"), namedAxes(call)).reshaped(call.resultShape());
      })
      .axes(AxisRule::reduced);
}

}  // namespace

void declareReductions(OpTable& ops) {
  declareReduction<mean>(ops, "reduce_mean",
                         "The mean over `axes`. That of integers is truncated.");
}

}  // namespace milane::ir
