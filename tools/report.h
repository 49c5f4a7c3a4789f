// Diagnostics for programs to read. docs/diagnostics.md describes both forms.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "milane/error.h"

namespace milane::tools {

/// What a report adds to the diagnostic of an ANE rule. With no chips, it adds nothing.
struct RuleDetails {
  struct OnChip {
    std::string chip;
    Severity severity = Severity::error;
    std::optional<std::int64_t> limit{};
  };

  std::string meaning{};
  std::string cure{};
  std::vector<OnChip> chips{};
};

/// A JSON document. `details[i]`, if there is one, belongs to `diagnostics[i]`. Bytes that are not
/// UTF-8, as a path may hold, become U+FFFD.
std::string toJson(std::span<const Diagnostic> diagnostics,
                   std::span<const RuleDetails> details = {});

/// A SARIF 2.1.0 log, as editors and code review tools take it.
std::string toSarif(std::span<const Diagnostic> diagnostics,
                    std::span<const RuleDetails> details = {});

}  // namespace milane::tools
