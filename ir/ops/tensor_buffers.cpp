// Conversions at a port whose memory layout is spelt out. They change no element, and the
// interpreter holds a buffer as the dense tensor that it stands for.
#include "ir/schema/call.h"
#include "ir/schema/op_table.h"

namespace milane::ir {
namespace {

Type inferToBuffer(const Call& call) {
  for (std::string_view param : {"strides", "interleave_factors"}) {
    call.requireShape(param, Shape{call.rank("input")},
                      fmt::format("for 'input' of shape {}", shapeText(call.shape("input"))));
    call.requireAtLeast(param, 1);
  }
  return Type::buffer(call.type("input"), call.integers("strides"),
                      call.integers("interleave_factors"));
}

Tensor passInput(const Call& call) { return call.tensor("input"); }

}  // namespace

void declareTensorBufferOps(OpTable& ops) {
  ops.declare(Op::tensor_buffer_to_tensor, "The elements of the buffer `input`.", Opset::ios17)
      .param(input("input", numbersAndBool | smallIntegers).ofKind(TypeKind::buffer))
      .infer([](const Call& call) { return call.type("input").tensor(); })
      .evaluate(passInput);

  ops.declare(
         Op::tensor_to_tensor_buffer,
         "`input` as a buffer, with `strides` in elements and an interleave factor for each axis.",
         Opset::ios17)
      .param(input("input", numbersAndBool | smallIntegers))
      .param(constant("strides", DType::int64).rank(1))
      .param(constant("interleave_factors", DType::uint8).rank(1))
      .infer(inferToBuffer)
      .evaluate(passInput);
}

}  // namespace milane::ir
