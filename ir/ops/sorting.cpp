// Ops that put the elements along an axis in order.
#include "ir/schema/call.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/ranking.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::ir {
namespace {

Param sortedAxis() { return scalar("axis", int32).byDefault(int64_t{-1}).as(Role::axisNumbers); }

int64_t axisOf(const Call& call) { return call.axis("axis", call.rank("x")); }

Type inferArgsort(const Call& call) {
  axisOf(call);
  return {int32, call.shape("x")};
}

/// As many indices along `axis` as the result has room for.
Tensor sortedIndices(const Call& call) {
  const int64_t axis = axisOf(call);
  return rankedIndices(call.tensor("x"), axis, call.resultShape()[axis], call.flag("ascending"));
}

Types inferTopk(const Call& call) {
  const int64_t axis = axisOf(call);
  const int64_t size = call.shape("x")[axis];
  call.requireAtLeast("k", call.def().since < Opset::ios17 ? 0 : -1);
  const int64_t k = call.integer("k");
  if (size != unknownSize && k > size) {
    call.fail("k", Code::argumentValue, "'k' is {}, but axis {} of 'x' has only {}", k, axis,
              countOf(size, "element"));
  }
  Type values = call.type("x");
  if (k != -1) values.shape[axis] = k;

  constexpr std::string_view indexType = "output_indices_dtype";
  const bool isNarrow = call.has(indexType) && call.text(indexType) == "uint16";
  if (call.has("return_indices") && !call.flag("return_indices")) {
    if (!isNarrow) return {values};
    call.fail(indexType, Code::argumentValue, "'{}' is set, but 'return_indices' is false",
              indexType);
  }
  if (isNarrow && size - 1 > UINT16_MAX) {
    call.fail(indexType, Code::argumentValue,
              "uint16 holds indices up to {}, but axis {} of 'x' has {} elements", UINT16_MAX, axis,
              size);
  }
  return {values, Type(isNarrow ? DType::uint16 : int32, values.shape)};
}

Data evaluateTopk(const Call& call) {
  const Tensor indices = sortedIndices(call);
  const int64_t axis = axisOf(call);
  const AxisSplit from(call.shape("x"), axis);
  const int64_t blockSize = indices.shape()[axis] * from.inner;
  Shape positions = indices.values<int64_t>();
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    positions[i] = (i / blockSize * from.size + positions[i]) * from.inner + i % from.inner;
  }
  Data results{take(call.tensor("x"), positions, indices.shape())};
  if (call.resultCount() > 1) results.emplace_back(indices);
  return results;
}

}  // namespace

void declareSortingOps(OpTable& ops) {
  ops.declare(Op::argsort,
              "The indices that sort `x` along `axis`, greatest first unless `ascending`. NaN "
              "counts as the greatest, and equal elements keep their order.")
      .where(T, numbers)
      .param(input("x", T))
      .param(sortedAxis())
      .param(flag("ascending", false))
      .infer(inferArgsort)
      .evaluate(sortedIndices)
      .axes(AxisRule::aligned);

  ops.declare(Op::topk,
              "The `k` greatest elements along `axis`, or the least if `ascending`, and their "
              "indices, in the order of `argsort`. From ios17, a `k` of -1 takes them all.")
      .where(T, numbers)
      .param(input("x", T))
      .param(scalar("k", int32).byDefault(int64_t{1}))
      .param(sortedAxis())
      .param(flag("ascending", false))
      .infer(2, inferTopk)
      .evaluate(evaluateTopk)
      .axes(AxisRule::aligned)
      .revise(Opset::ios16)
      .param(flag("sort", true))
      .param(flag("return_indices", true))
      .infer(OpDef::anyCount, inferTopk)
      .revise(Opset::ios17)
      .where(T, numbers | smallIntegers)
      .param(scalar("k", DTypeSet{DType::int8, DType::int16, int32}).byDefault(int64_t{1}))
      .param(choice("output_indices_dtype", {"int32", "uint16"}).byDefault("int32"));
}

}  // namespace milane::ir
