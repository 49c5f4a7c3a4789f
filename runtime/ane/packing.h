// Moving tensors into and out of a port's padded memory.
#pragma once

#include <cstddef>

#include "codegen/port_layout.h"
#include "milane/tensor.h"

namespace milane::ane {

/// Writes the elements of `value` as `dtype`, and leaves the padding as it is. `value` is numeric
/// or bool, and has as many elements as `layout`.
void pack(const Tensor& value, DType dtype, const codegen::PortLayout& layout, std::byte* memory);

/// `shape` has as many elements as `layout`.
Tensor unpack(const std::byte* memory, const codegen::PortLayout& layout, DType dtype, Shape shape);

}  // namespace milane::ane
