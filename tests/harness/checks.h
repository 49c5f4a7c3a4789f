// Assertions about tensors and errors.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include <gtest/gtest.h>

#include "milane/error.h"
#include "milane/program.h"
#include "milane/tensor.h"
#include "passes/verify/seeded_inputs.h"

namespace milane {

/// How GoogleTest shows a tensor.
void PrintTo(const Tensor& tensor, std::ostream* out);  // NOLINT(readability-identifier-naming)

namespace test {

/// Same type and shape. Integers are equal, and each float is within `tolerance * (1 + |expected|)`
/// or is the same infinity or NaN.
testing::AssertionResult isClose(const Tensor& actual, const Tensor& expected, double tolerance);
testing::AssertionResult areClose(const Tensors& actual, const Tensors& expected, double tolerance);

/// `action` throws Error, whose first error has `code` and which says `words` somewhere.
testing::AssertionResult failsWith(const std::function<void()>& action, std::string_view code,
                                   std::string_view words = {});

using passes::seededInputs;
using passes::seededTensor;

}  // namespace test
}  // namespace milane
