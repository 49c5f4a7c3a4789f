// What the command shows its user.
#pragma once

#include <string>
#include <string_view>

#include "milane/error.h"
#include "milane/tensor.h"
#include "support/diagnostics.h"

namespace milane::cli {

/// Writes to standard error, in colour if that is a terminal and NO_COLOR is not set.
void report(const Diagnostic& diagnostic);

/// Writes to standard error.
void printAside(std::string_view text);

/// Writes to standard output. Throws Error if that fails, as on a full disk.
void print(std::string_view text);

/// `path` names the very file or pipe that standard output goes to.
bool isStandardOutput(const std::string& path);

/// `text` after `label`, wrapped to a terminal's usual width with a hanging indent.
std::string paragraph(std::string_view label, std::string_view text);

/// "1.250 ms".
std::string milliseconds(double seconds);

/// "x: fp16 [1, ?, 3]".
std::string describe(std::string_view name, DType dtype, const Shape& shape);

}  // namespace milane::cli
