// Fitting one weight in one form.
#pragma once

#include "ir/op_builder.h"
#include "milane/weight_form.h"
#include "passes/compress/feedback.h"

namespace milane::passes {

/// An element is its code times its row's scale, or that entry of its group's palette.
struct CodedWeight {
  WeightForm form;
  /// Any shape, with the output channels first.
  Tensor codes;
  /// The scales, or the palettes as [groups, entries]. They are fp32, with values that fp16 holds.
  Tensor levels{};
  /// The squared error, as a share of the squared weight, with each channel by its importance.
  double error = 0;

  std::int64_t bytes() const;
  /// The `constexpr_*` ops that give it, as `type`.
  ir::Value* build(const ir::Type& type, ir::OpBuilder& builder) const;
};

/// `weight` is [outputs, inputs, any...]. `form` is int8 or a palette. `feedback` may be null.
CodedWeight encode(const Tensor& weight, WeightForm form, ir::Opset opset,
                   const Feedback* feedback);

}  // namespace milane::passes
