// Moving tensors into and out of a port's padded memory.
#pragma once

#include <cstddef>

#include "milane/tensor.h"
#include "target/port_layout.h"

namespace milane::ane {

// `dense` has as many elements as `layout`, in row-major order, and each takes whole bytes. These
// two convert as Tensor::to does, and allocate nothing.

/// Leaves the padding of rows as it is.
void packFrom(const std::byte* dense, DType denseType, const target::PortLayout& layout,
              DType portType, std::byte* memory);
void unpackInto(const std::byte* memory, DType portType, const target::PortLayout& layout,
                DType denseType, std::byte* dense);

/// `value` is numeric or bool.
void pack(const Tensor& value, DType dtype, const target::PortLayout& layout, std::byte* memory);

}  // namespace milane::ane
