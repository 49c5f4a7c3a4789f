// The parameters that convolutions and pooling share: `strides`, `pad_type`, `pad` and `dilations`.
// They describe the spatial axes of `x`, which is [batch, channels, spatial...].
#pragma once

#include "ir/schema/call.h"
#include "ir/tensor/kernels/sliding.h"

namespace milane::ir {

/// `strides` or `dilations`: an entry for each spatial axis, 1 by default.
Param spatialSteps(std::string_view name);
/// `pad`: two entries for each spatial axis, 0 by default. Only "custom" padding reads it.
Param spatialPad();
/// `pad_type`, as `opset` has it.
Param padType(Opset opset);

/// The entries of `param`. Fails unless each spatial axis has one, and it is positive.
Shape spatialIntegers(const Call& call, std::string_view param);

/// Checks the shared parameters and lays a window of `taps` over the spatial sizes `input`. An axis
/// where either is unknown has an unknown output. With `keepsPartialWindow`, the last window may
/// overhang the end. Fails if an axis has no room for a window.
Sliding slideWindow(const Call& call, Ints input, Ints taps, bool keepsPartialWindow = false);

/// The reverse, for a transposed convolution: finds the input that has `output` windows. Several
/// may have; `output_shape`, which has the rank of `x` if it is given, then says which.
Sliding spreadWindow(const Call& call, Ints output, Ints taps);

/// The sizes after the first two.
inline Ints spatialSizes(Ints shape) { return shape.subspan(2); }

}  // namespace milane::ir
