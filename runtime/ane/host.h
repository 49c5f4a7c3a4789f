// The machine that milane runs on.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "milane/chip.h"

namespace milane::ane {

/// Such as "Apple M4 Pro". Empty unless this machine is a Mac.
std::string processorName();

/// Nothing unless this machine has an Apple chip.
std::optional<Chip> hostChip();

/// `chosen`, else this machine's chip, else `m1`.
inline Chip chipFor(std::optional<Chip> chosen = {}) {
  return chosen ? *chosen : hostChip().value_or(Chip::m1);
}

/// The chip in a processor's name, such as "Apple M4 Pro" or "Apple A18 Pro". One that is newer
/// than all that milane knows counts as the newest.
std::optional<Chip> chipOfBrand(std::string_view brand);

}  // namespace milane::ane
