// Element types, and kinds of value and port.
#include "ir/schema/op_def.h"
#include "passes/rules/doubts.h"
#include "passes/rules/rule.h"

namespace milane::passes::rules {
namespace {

using namespace ir;

template <DType Refused>
Answer holds(const Value& value, const Context&) {
  if (value.dtype() != Refused || value.type.kind() == TypeKind::pixelBuffer) return {};
  return Problem{
      .message = fmt::format("{} is {}, and the ANE computes in fp16", nameOf(value), Refused),
      .isDoubtful = Refused == int32 && isPosition(value)};
}

Answer holdsRareElements(const Value& value, const Context&) {
  constexpr DTypeSet recorded{fp16, boolean, DType::int8, DType::uint8, fp32, int32, DType::bf16};
  if (recorded.contains(value.dtype())) return {};
  return Problem{fmt::format("{} is {}, which the ANE may not take", nameOf(value), value.dtype())};
}

Answer hasUnknownSize(const Value& value, const Context&) {
  if (isStatic(value.shape())) return {};
  return Problem{fmt::format("{} has shape {}, and the ANE needs every size", nameOf(value),
                             shapeText(value.shape()))};
}

Answer isEmpty(const Value& value, const Context&) {
  if (elementCount(value.shape()) != 0) return {};
  return Problem{fmt::format("{} has shape {}, and the ANE takes no empty axis", nameOf(value),
                             shapeText(value.shape()))};
}

Answer isPixelBuffer(const Value& value, const Context&) {
  if (value.type.kind() != TypeKind::pixelBuffer) return {};
  return Problem{nameOf(value) + " is a pixel_buffer, which needs Core ML"};
}

Answer isRaggedState(const Value& value, const Context&) {
  constexpr int64_t multiple = 32;
  if (value.type.kind() != TypeKind::state || value.rank() == 0) return {};
  const int64_t width = value.shape().back();
  if (width == unknownSize || width % multiple == 0) return {};
  return Problem{
      .message = fmt::format("state {} has width {}, and widths that are no multiple of {} are "
                             "reported to fail",
                             nameOf(value), width, multiple),
      .advice = fmt::format("pad it to {}", (width / multiple + 1) * multiple)};
}

Answer givesInt8(const Operand& output, const Context&) {
  if (output.value()->dtype() != DType::int8) return {};
  const Operation* source = output.value()->producer();
  return Problem{.message = fmt::format("output '{}' is int8", output.param),
                 .isDoubtful = source && (source->is(Op::quantize) || source->is(Op::cast))};
}

}  // namespace

Rules typeRules() {
  return {
      {.code = "ane-int32",
       .topic = Topic::type,
       .severities = alwaysError,
       .meaning = "An input or a value computed at run time is int32. Constant settings may be, "
                  "and the position of a slice only warns.",
       .condition = holds<int32>,
       .confidence = Confidence::independentSources,
       .evidence = "Apple's compiler calls int32 an unsupported data type in sums, casts and the "
                   "result of `reduce_argmax`, for h16 and h18 (the M6 study). ironmill and "
                   "ane-guide agree.",
       .cure = Cure::sometimes,
       .rewrite = "folds what follows from constants and known shapes"},
      {.code = "ane-bf16",
       .topic = Topic::type,
       .severities = alwaysError,
       .meaning = "An input or a value computed at run time is bf16.",
       .condition = holds<DType::bf16>,
       .confidence = Confidence::independentSources,
       .evidence = "ane-guide saw it refused, and Apple's own guidance allows only fp16.",
       .advice = "convert it to fp16 on the host"},
      {.code = "ane-element-type",
       .topic = Topic::type,
       .severities = alwaysWarning,
       .meaning = "An input or a value computed at run time has an element type with no clear "
                  "record, such as int4 or uint16.",
       .condition = holdsRareElements,
       .confidence = Confidence::disputed,
       .evidence = "fp16, bool, int8 and uint8 are recorded to work. ironmill saw int4 refused, "
                   "while ane-guide and ANEForge ran int4 weights. The rest are untested."},
      {.code = "ane-unknown-size",
       .topic = Topic::type,
       .severities = alwaysError,
       .meaning = "A size is `?`.",
       .condition = hasUnknownSize,
       .confidence = Confidence::independentSources,
       .evidence = "ane-guide saw it refused, and Apple's own guidance asks for static shapes.",
       .cure = Cure::sometimes,
       .rewrite = "fixes the inputs to their default shapes, or to those given with `--shape`"},
      {.code = "ane-empty-tensor",
       .topic = Topic::type,
       .severities = alwaysError,
       .meaning = "A size is 0.",
       .condition = isEmpty,
       .confidence = Confidence::independentSources,
       .evidence = "The ranges in Apple's own error message start at 1 on every axis, as quoted by "
                   "the M6 study and by several other projects."},
      {.code = "ane-pixel-buffer",
       .topic = Topic::type,
       .severities = alwaysError,
       .meaning = "A port is a `pixel_buffer`.",
       .condition = isPixelBuffer,
       .confidence = Confidence::oneSource,
       .evidence = "Without Core ML it parses and is then refused (ane-guide).",
       .advice = "take a uint8 tensor and dequantize it"},
      {.code = "ane-int8-output",
       .topic = Topic::type,
       .severities = alwaysError,
       .meaning = "An output is int8. One that `quantize` or `cast` makes only warns.",
       .condition = givesInt8,
       .confidence = Confidence::oneSource,
       .evidence = "ironmill saw an int8 output refused, although an int8 input worked. The tests "
                   "of computer-graphics-tools/ane get int8 results.",
       .advice = "return fp16, and convert it on the host"},
      {.code = "ane-state-width",
       .topic = Topic::type,
       .severities = alwaysWarning,
       .meaning = "The last axis of a state is no multiple of 32.",
       .condition = isRaggedState,
       .confidence = Confidence::oneSource,
       .evidence = "One user's model failed on an M4's ANE at width 270 and worked at 256, through "
                   "Core ML (coremltools issue 2631).",
       .cure = Cure::yes,
       .rewrite = "passes the state as an input and an output"},
      {.code = "ane-fp32",
       .topic = Topic::precision,
       .severities = alwaysWarning,
       .meaning = "An input or a value computed at run time is fp32.",
       .condition = holds<fp32>,
       .confidence = Confidence::disputed,
       .evidence =
           "ane-guide and Apple's guidance rule out fp32 arithmetic, but it compiled in "
           "ironmill; the hardware computes in fp16 either way. An fp32 port beside a `cast` "
           "worked on an M4 (Orion, maderix/ANE), was refused in ANEForge, and is reported "
           "both ways on an M1.",
       .cure = Cure::yes,
       .rewrite = "lowers the ops to fp16, and converts at the ports"},
  };
}

}  // namespace milane::passes::rules
