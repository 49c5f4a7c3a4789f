// Small .hwx files, written field by field.
#pragma once

#include <cstdint>
#include <string>

namespace milane::test {

struct HwxRecipe {
  /// 4 is h13, whose tasks are linked. From 5, they start with their lengths.
  std::uint32_t subtype = 4;
  std::string compiler = "zin_ane_compiler v1.2.3";
  std::string input = "x";
  /// As later compilers write them, with 64-bit addresses.
  bool hasWideBindings = false;
  bool hasShapeSymbols = true;
};

/// It has an input [2, 3, 5, 7] and an output "y@output" [1, 4, 1, 40] in the procedure "net", 96
/// bytes of constants, and three tasks. The tasks are its last `hwxTaskBytes` bytes.
std::string hwxFile(const HwxRecipe& recipe = {});

inline constexpr std::uint32_t hwxTaskBytes = 192;

}  // namespace milane::test
