// What the command shows its user.
#pragma once

#include <string>
#include <string_view>

#include "milane/error.h"
#include "milane/tensor.h"

namespace milane::cli {

/// Writes to standard error, in colour if that is a terminal and NO_COLOR is not set.
void report(const Diagnostic& diagnostic);

/// Writes to standard error.
void printAside(std::string_view text);

/// Writes to standard output. Throws Error if that fails, as on a full disk.
void print(std::string_view text);

/// `path` names the very file or pipe that standard output goes to.
bool isStandardOutput(const std::string& path);

/// "1 step", "2 steps".
std::string countOf(std::size_t count, std::string_view noun);

/// "1.250 ms".
std::string milliseconds(double seconds);

/// "x: fp16 [1, ?, 3]".
std::string describe(std::string_view name, DType dtype, const Shape& shape);

}  // namespace milane::cli
