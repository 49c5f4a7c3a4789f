// The values of number and string tokens. Each function throws Error if the token is no such value.
#pragma once

#include <cstdint>
#include <string>

#include "grammar/text/input.h"
#include "milane/tensor.h"

namespace milane::grammar {

/// A double that converts to the `dtype` nearest to the number as written. Rounding to the nearest
/// double first would not do: that can land on a tie which the number itself was beside.
double readFloat(const Input& input, Text token, DType dtype);

/// For an integer type or bool. A uint64 beyond int64 wraps, and converts back exactly.
std::int64_t readInteger(const Input& input, Text token, DType dtype);

/// Appends the characters between the quotes, with escapes replaced.
void readString(const Input& input, Text token, std::string& out);

}  // namespace milane::grammar
