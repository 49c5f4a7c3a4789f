#include "milane/chip.h"

#include <llvm/ADT/StringRef.h>

#include "support/diagnostics.h"

namespace milane {
namespace {

struct ChipNames {
  std::string_view engine, phone, mac;
};

// In the order of Chip.
constexpr ChipNames chips[] = {{"h13", "a14", "m1"}, {"h14", "a15", "m2"}, {"h15", "a16", "m3"},
                               {"h16", "a17", "m4"}, {"h17", "a18", "m5"}, {"h18", "a19", "m6"}};

}  // namespace

Chip parseChip(std::string_view name) {
  const std::string lower = llvm::StringRef(name).lower();
  for (const ChipNames& chip : chips) {
    if (lower == chip.engine || lower == chip.phone || lower == chip.mac) {
      return static_cast<Chip>(&chip - chips);
    }
  }
  fail({}, Code::unknownTarget, "unknown chip '{}'; expected m1 to m6, a14 to a19, or h13 to h18",
       name);
}

std::string_view toString(Chip chip) { return chips[static_cast<int>(chip)].engine; }

}  // namespace milane
