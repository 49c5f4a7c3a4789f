// Convolution.
#pragma once

#include <optional>

#include "ir/tensor/kernels/sliding.h"

namespace milane::ir {

/// `x` is [batch, channels, inputs...], `weight` is [filters, channels / groups, taps...] and
/// `bias` is [filters]. The shapes agree with each other and with `axes`. The result is fp32.
Tensor convolve(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                const Sliding& axes, int64_t groups);

/// The adjoint of `convolve`: `x` is [batch, filters, outputs...], and `bias` is [channels]. The
/// result is [batch, channels, inputs...].
Tensor convolveTransposed(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                          const Sliding& axes, int64_t groups);

}  // namespace milane::ir
