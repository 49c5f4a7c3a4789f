// What `compile` keeps off the ANE although no refusal is known. A new op stays off until it is
// listed here.
#include <llvm/ADT/STLExtras.h>

#include "ir/schema/op_def.h"
#include "passes/ane/support.h"
#include "passes/rules/rule.h"

namespace milane::passes::rules {
namespace {

using namespace ir;

/// Ops that are recorded to compile and to give the right numbers, on the chips that have them.
// clang-format off
constexpr std::string_view trustedOps[] = {
    "abs", "add", "affine", "atan", "avg_pool", "batch_norm", "batch_to_space", "cast", "ceil",
    "clamped_relu", "clip", "concat", "conv", "conv_transpose", "cos", "crop", "depth_to_space",
    "einsum", "elu", "equal", "erf", "exp", "exp2", "expand_dims", "flatten2d", "floor",
    "floor_div", "gelu", "greater", "greater_equal", "instance_norm", "inverse", "l2_norm",
    "l2_pool", "layer_norm", "leaky_relu", "less", "less_equal", "linear", "linear_activation",
    "local_response_norm", "log", "logical_not", "matmul", "max_pool", "maximum", "minimum", "mul",
    "not_equal", "pad", "pixel_shuffle", "pixel_unshuffle", "pow", "prelu", "real_div",
    "reduce_l1_norm", "reduce_l2_norm", "reduce_log_sum", "reduce_max", "reduce_mean",
    "reduce_min", "reduce_sum", "reduce_sum_square", "relu", "relu6", "resample", "reshape",
    "resize", "resize_bilinear", "resize_nearest_neighbor", "reverse", "round", "rsqrt",
    "scaled_tanh", "select", "sigmoid", "sigmoid_hard", "sign", "silu", "sin", "slice_by_index",
    "slice_by_size", "softmax", "softsign", "space_to_batch", "space_to_depth", "split", "sqrt",
    "square", "squeeze", "stack", "sub", "tanh", "threshold", "thresholded_relu", "tile",
    "transpose", "upsample_bilinear", "upsample_nearest_neighbor",
};
// clang-format on

Answer isUntrusted(const Operation& op, const Context&) {
  if (!llvm::is_contained(trustedOps, op.name())) {
    return Problem{fmt::format("milane does not give '{}' to the ANE", op.name())};
  }
  const auto isPlain = [](const Value& value) {
    return value.type.isTensor() && (floats | boolean).contains(value.dtype());
  };
  const auto refusal = [](const Value& value) {
    return Problem{fmt::format("{} is {}, and milane gives the ANE only tensors of fp16 and bool",
                               nameOf(value), value.type)};
  };
  for (const Operand& operand : op.operands()) {
    const Value& value = *operand.value();
    if (op.def()->param(operand.param)->role == Role::data) {
      if (!isPlain(value)) return refusal(value);
    } else if (!isStoredConstant(value.producer())) {
      return Problem{fmt::format("{}: '{}' is not a stored constant", op.name(), operand.param)};
    }
  }
  for (const Value& result : op.results()) {
    if (!isPlain(result)) return refusal(result);
  }
  return {};
}

}  // namespace

Rules choiceRules() {
  return {
      {.code = "ane-left-to-cpu",
       .topic = Topic::choice,
       .severities = alwaysWarning,
       .meaning = "No refusal is known, but `compile` does not give this op or element type to the "
                  "ANE. `check` never reports it.",
       .condition = isUntrusted,
       .confidence = Confidence::unrecorded,
       .evidence = "`compile` keeps to ops on fp16 and bool that are recorded to give the right "
                   "numbers. Quantised activations, `gather` and fused attention are among those "
                   "that it passes over."},
  };
}

}  // namespace milane::passes::rules
