// What the families of elementwise ops share.
#pragma once

#include "ir/schema/call.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/map.h"

namespace milane::ir {

/// The result has the type of `x`.
inline Type likeX(const Call& call) { return call.type("x"); }

/// The kernel that applies `function` to each element of `x`.
template <float (*function)(float)>
Tensor mapX(const Call& call) {
  return mapFloats<function>(call.tensor("x"));
}

/// Declares an op that maps each element of `x`, a float tensor, to one of the same type.
inline Declaration declareUnary(OpTable& ops, Op op, std::string_view doc) {
  return ops.declare(op, doc)
      .where(T, floats)
      .param(input("x", T))
      .infer(likeX)
      .axes(AxisRule::elementwise);
}

/// Declares an op that maps `x` and `y`, two tensors of numbers, to one. It has no inference yet.
inline Declaration declareBinary(OpTable& ops, Op op, std::string_view doc) {
  return ops.declare(op, doc)
      .where(T, numbers)
      .param(input("x", T))
      .param(input("y", T))
      .axes(AxisRule::elementwise);
}

/// The shape that the arguments `params` broadcast to. Fails the call if there is none.
Shape broadcastArguments(const Call& call, std::initializer_list<std::string_view> params);

}  // namespace milane::ir
