// The chips that milane compiles for.
#pragma once

#include <string_view>

#include "milane/export.h"

namespace milane {

/// A generation of the Neural Engine, oldest first. Apple calls them h13 to h18.
enum class Chip {
  h13,
  h14,
  h15,
  h16,
  h17,
  h18,
  m1 = h13,
  m2 = h14,
  m3 = h15,
  m4 = h16,
  m5 = h17,
  m6 = h18
};

/// Takes `m1` to `m6`, `a14` to `a19` and `h13` to `h18`, in either case. Throws Error.
MILANE_API Chip parseChip(std::string_view name);

/// The bytes of weights that one program is recorded to hold, in an iPhone and in a Mac.
inline constexpr long long phoneStepBytes = 950'000'000;
inline constexpr long long macStepBytes = 1'600'000'000;

/// "h13" to "h18".
MILANE_API std::string_view toString(Chip chip);

}  // namespace milane
