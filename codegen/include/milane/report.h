// Diagnostics for programs to read. docs/diagnostics.md describes both forms.
#pragma once

#include <span>
#include <string>

#include "milane/error.h"

namespace milane {

/// A JSON document. Bytes that are not UTF-8, as a path may hold, become U+FFFD.
std::string toJson(std::span<const Diagnostic> diagnostics);

/// A SARIF 2.1.0 log, as editors and code review tools take it.
std::string toSarif(std::span<const Diagnostic> diagnostics);

}  // namespace milane
