// An iPhone has the engine of a Mac, and takes smaller programs.
#pragma once

#include "milane/chip.h"

namespace milane {

/// For a name that `parseChip` takes.
inline long long stepBytesFor(std::string_view chip) {
  return chip.starts_with('a') || chip.starts_with('A') ? phoneStepBytes : macStepBytes;
}

}  // namespace milane
