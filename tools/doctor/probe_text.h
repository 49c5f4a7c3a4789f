// Writing a probe's program and its numbers.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "milane/tensor.h"

namespace milane::probing {

/// A tensor whose element `i`, in row-major order, is `element(i)`.
Tensor tabulate(const Shape& shape, const std::function<double(std::int64_t)>& element,
                DType dtype = fp16);

/// Integers from -6 to 6. Their period of 13 divides no stride, so misplaced elements show.
double smallInteger(std::int64_t index);
Tensor smallIntegers(const Shape& shape, DType dtype = fp16);

/// `tensor<fp16, [1, 2]>`.
std::string typeText(const Shape& shape, DType dtype = fp16);

/// A `const` statement.
std::string constantText(std::string_view name, const Tensor& value);

/// `main<ios18>`, with a `buildInfo`.
std::string programText(std::string_view inputs, std::string_view statements,
                        std::string_view outputs = "y");

/// A program from `x` to `y`, both fp16, which is `call` after any `constants`.
std::string oneOpText(const Shape& x, const Shape& y, std::string_view call,
                      std::string_view constants = {});

/// A call of `conv` with no padding, on `x` and the operands that are named.
std::string convText(std::size_t rank, std::string_view operands = "weight = w");

/// What that computes at a batch of 1, from the definition. `bias` is added to each channel.
Tensor convolution(const Tensor& x, const Tensor& weight, const std::vector<double>& bias = {});

}  // namespace milane::probing
