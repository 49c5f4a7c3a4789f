// Ops that map between floats and 8-bit integers, with one scale in all or one along an axis.
#include "ir/schema/call.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/compression.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::ir {
namespace {

constexpr DTypeSet bytes{DType::int8, DType::uint8};

/// Fails unless `scale` and `zero_point`, where they are vectors, run along `axis` of `data`.
void checkAlongAxis(const Call& call, std::string_view data) {
  const int64_t axis = call.axis("axis", call.rank(data));
  for (const std::string_view param : {"scale", "zero_point"}) {
    if (!call.has(param) || call.rank(param) == 0) continue;
    call.requireShape(
        param, Shape{call.shape(data)[axis]},
        fmt::format("for axis {} of '{}' of shape {}", axis, data, shapeText(call.shape(data))));
  }
}

/// `quantize` and `dequantize` take scalars and no axis, or vectors and an axis.
void checkScale(const Call& call) {
  if (call.has("zero_point")) call.requireShape("zero_point", call.shape("scale"), "like 'scale'");
  if (call.rank("scale") == 0) {
    if (!call.has("axis")) return;
    call.fail("axis", Code::argumentValue, "'axis' must be left out when 'scale' is a scalar");
  }
  if (!call.has("axis")) {
    call.fail("scale", Code::missingArgument, "'scale' is a vector, so 'axis' must be given");
  }
  checkAlongAxis(call, "input");
}

/// Runs `kernel` on `data`, with the scale and zero point shaped to cut it into blocks.
Tensor withScale(const Call& call, std::string_view data, decltype(quantised) kernel) {
  const Tensor& x = call.tensor(data);
  Shape blocks(x.shape().size(), 1);
  if (call.has("axis")) {
    const int64_t axis = call.axis("axis", call.rank(data));
    blocks[axis] = x.shape()[axis];
  }
  const auto perBlock = [&](std::string_view param) {
    if (!call.has(param)) return Tensor::zeros(fp32, blocks);
    return broadcastTo(call.tensor(param), {elementCount(blocks)}).reshaped(blocks);
  };
  return kernel(x, perBlock("scale"), perBlock("zero_point"));
}

Type inferQuantize(const Call& call) {
  checkScale(call);
  const DType dtype = call.text("output_dtype") == "int8" ? DType::int8 : DType::uint8;
  if (call.has("zero_point") && call.dtype("zero_point") != dtype) {
    call.fail("zero_point", Code::argumentType,
              "'zero_point' must be {}, as 'output_dtype' says, but is {}", dtype,
              call.dtype("zero_point"));
  }
  if (call.rank("scale") == 0 && call.isKnown("scale") && call.real("scale") == 0) {
    call.fail("scale", Code::argumentValue, "'scale' is a divisor, but is 0");
  }
  return {dtype, call.shape("input")};
}

Type inferDequantize(const Call& call) {
  checkScale(call);
  return {call.dtype("scale"), call.shape("input")};
}

Type inferAffineDequantize(const Call& call) {
  checkAlongAxis(call, "quantized_data");
  return {call.dtype("scale"), call.shape("quantized_data")};
}

}  // namespace

void declareQuantization(OpTable& ops) {
  ops.declare(Op::quantize,
              "`round(input / scale) + zero_point`, clipped to the range of `output_dtype`. Ties "
              "round to even. `scale` and `zero_point` are scalars, or vectors along `axis`.",
              Opset::ios17)
      .where(T, floats)
      .where(U, bytes)
      .param(input("input", T))
      .param(constant("zero_point", U).rank(0, 1).as(Role::setting).optional())
      .param(constant("scale", T).rank(0, 1).as(Role::setting))
      .param(scalar("axis", int32).as(Role::axisNumbers).optional())
      .param(choice("output_dtype", {"int8", "uint8"}))
      .infer(inferQuantize)
      // The conversion to the result's type saturates.
      .evaluate([](const Call& call) { return withScale(call, "input", quantised); })
      .axes(AxisRule::aligned);

  ops.declare(Op::dequantize,
              "`scale * (input - zero_point)`. `scale` and `zero_point` are scalars, or vectors "
              "along `axis`.",
              Opset::ios17)
      .where(T, floats)
      .where(U, bytes)
      .param(input("input", U))
      .param(constant("zero_point", U).rank(0, 1).as(Role::setting).optional())
      .param(constant("scale", T).rank(0, 1).as(Role::setting))
      .param(scalar("axis", int32).as(Role::axisNumbers).optional())
      .infer(inferDequantize)
      .evaluate([](const Call& call) { return withScale(call, "input", dequantised); })
      .axes(AxisRule::aligned);

  ops.declare(Op::constexpr_affine_dequantize,
              "The constant `scale * (quantized_data - zero_point)`. Each of `scale` and "
              "`zero_point` is a scalar, or a vector along `axis`.",
              Opset::ios16)
      .where(T, floats)
      .param(constant("quantized_data", bytes).rankAtLeast(1))
      .param(constant("zero_point", bytes | fp32).rank(0, 1))
      .param(constant("scale", T).rank(0, 1))
      .param(scalar("axis", int32).as(Role::axisNumbers))
      .infer(inferAffineDequantize)
      .evaluate([](const Call& call) { return withScale(call, "quantized_data", dequantised); })
      .compressed()
      .takesAttributes();
}

}  // namespace milane::ir
