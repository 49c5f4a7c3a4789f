// ONNX's element types, in those that MIL computes with.
#pragma once

#include "formats/onnx/onnx_file.h"
#include "support/diagnostics.h"

namespace milane::grammar::onnx {

inline bool isWideUnsigned(std::optional<DType> stored) {
  return stored == DType::uint32 || stored == DType::uint64;
}

/// Wider integers become int32, and other floats fp32.
inline DType heldAs(DType stored) {
  using enum DType;
  if (stored == int64 || isWideUnsigned(stored)) return DType::int32;
  return stored == fp64 || stored == bf16 ? DType::fp32 : stored;
}

/// The type for a value of ONNX's type `code` that is computed at run time. Throws Error.
inline DType computedType(std::int64_t code, const Location& location) {
  const std::optional<DType> stored = formats::onnxElementType(code);
  if (!stored || *stored == DType::bf16 || *stored == DType::int4 || *stored == DType::uint4) {
    fail(location, Code::unsupportedOnnx, "MIL cannot compute in {}", formats::onnxTypeName(code));
  }
  return heldAs(*stored);
}

}  // namespace milane::grammar::onnx
