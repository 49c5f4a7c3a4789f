// Whether Apple's ANE compiler is known to refuse a program. docs/ane-rules.md lists the rules.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "milane/chip.h"
#include "milane/error.h"
#include "milane/export.h"
#include "milane/program.h"

namespace milane {

/// Whether `compile` rewrites a program so that the problem goes.
enum class Cure { no, sometimes, yes };

/// "no", "sometimes" or "yes".
MILANE_API std::string_view toString(Cure cure);

/// What a Finding means for one chip.
struct AffectedChip {
  Chip chip = Chip::h13;
  Severity severity = Severity::error;
  /// For a rule about a size, the most that the chip is known to take.
  std::optional<std::int64_t> limit{};
};

/// One problem at one place, however many chips have it.
struct Finding {
  /// An error if it is one on any chip. Its message and fix also say what the other members do.
  Diagnostic diagnostic;
  /// Oldest first.
  std::vector<AffectedChip> chips;
  Cure cure = Cure::no;
};

/// What is known against handing the program's text, as it stands, to Apple's compiler for each of
/// `targets`, in source order. An empty answer is no promise that it will compile or run. Weights
/// are not needed. Throws Error if the program is not valid MIL.
MILANE_API std::vector<Finding> checkForAne(const Program& program, std::vector<Chip> targets);

}  // namespace milane
