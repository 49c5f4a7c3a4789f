// A random function while it grows, and the operands that a recipe can draw from it.
#pragma once

#include <vector>

#include <llvm/ADT/ArrayRef.h>

#include "harness/random/conditioning.h"
#include "harness/random/dice.h"
#include "ir/module.h"
#include "ir/op_builder.h"

namespace milane::test::random {

using ir::NamedArgument;
using ir::Opset;
using ir::Value;

using ir::Op;

class Draft : public Dice, public ir::OpBuilder {
 public:
  static constexpr int64_t mostOps = 40;

  /// Gives the empty `function` its first inputs.
  Draft(ir::Function& function, Dice dice);

  /// Lets `recipe` add ops and return the result of the last. Takes them out again if it returns
  /// null or throws Error, or if they are too many, too large or ill conditioned.
  void attempt(Value* (*recipe)(Draft&));
  /// What nothing uses, for the most part.
  std::vector<Value*> chooseOutputs();

  /// Without constants, and without the ops of nested blocks.
  int64_t opCount() const { return opCount_; }
  const Tensors& inputs() const { return inputs_; }
  const Conditioning& conditioning() const { return conditioning_; }
  bool isAllFp32() const { return floatType_ == fp32 && !mixesFloats_; }

  /// Only a run on the inputs can show that fp16 needs help with it.
  bool needsMeasuring = false;

  // Values that exist. They are mostly recent ones, so that chains form.
  Value* any();
  Value* real();
  /// Reshaped, if its rank is outside the range.
  Value* real(int64_t leastRank, int64_t mostRank = 5);
  /// Null if there is none.
  Value* existing(llvm::function_ref<bool(const Value&)> suits);
  /// One of this type: an existing value, else a new input, else a constant.
  Value* variable(DType dtype, const Shape& shape);

  /// A new input that holds `tensor`, and that no other recipe draws.
  Value* input(const Tensor& tensor);
  /// A state for values like `x`: one that exists, or a new one. Null if the opset has none.
  Value* stateFor(const Value& x);

  // Constants.
  Tensor tensor(DType dtype, const Shape& shape, double low = -1, double high = 1);
  Value* noise(DType dtype, const Shape& shape, double low = -1, double high = 1);
  /// `value` in the element type of `like`.
  Value* scalar(const Value* like, double value);
  /// Floats within about `bound` of zero, at times compressed, or computed from other constants.
  Value* weight(DType dtype, const Shape& shape, double bound);

  // Types and axes.
  DType floatType() { return mixesFloats_ ? pick({fp16, fp32}) : floatType_; }
  /// Often 1, and often the same as others.
  int64_t size();
  Shape shape(int64_t rank);
  /// `rank` sizes whose product is `count`. `rank` is 0 only if `count` is 1.
  Shape factored(int64_t count, int64_t rank);
  /// A shape that broadcasts to `full`.
  Shape narrowed(Shape full);
  /// `axis`, or the negative number that means the same.
  int64_t spelled(int64_t axis, int64_t rank) { return chance(35) ? axis - rank : axis; }
  Shape spelled(Shape axes, int64_t rank);
  /// At least one, in order. `rank` is not 0.
  Shape someAxes(int64_t rank);

  // Arguments.
  Value* maybe(Value* value) { return chance(65) ? value : nullptr; }
  /// Left out at times, if `isDefault`.
  NamedArgument setting(std::string_view param, ir::Setting value, bool isDefault);
  NamedArgument flag(std::string_view param, bool value) { return setting(param, value, !value); }

  Value* unary(Op op, Value* x) { return create(op, {{"x", x}}); }
  Value* binary(Op op, Value* x, Value* y) { return create(op, {{"x", x}, {"y", y}}); }
  Value* binary(Op op, Value* x, double y) { return binary(op, x, scalar(x, y)); }
  /// With its operands in either order.
  Value* commuted(Op op, Value* x, Value* y);
  Value* commuted(Op op, Value* x, double y) { return commuted(op, x, scalar(x, y)); }

 private:
  Value* addInput(DType dtype, const Shape& shape);
  Value* compressed(DType dtype, const Shape& shape, double bound);
  bool admit(llvm::ArrayRef<ir::Operation*> ops, const Value& result);

  ir::Block& body_;
  std::string name_;
  Conditioning conditioning_;
  DType floatType_;
  bool mixesFloats_;
  int64_t favouriteSize_;
  int64_t opCount_ = 0;
  Tensors inputs_;
  /// The values that are sound, oldest first.
  std::vector<Value*> pool_;
};

}  // namespace milane::test::random
