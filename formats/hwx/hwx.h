// The `.hwx` file that Apple's ANE compiler writes: a Mach-O file with another magic number.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/location.h"

namespace milane::formats {

inline constexpr std::string_view hwxMagic = "\xCE\xFA\xEF\xBE";

struct HwxAxis {
  char letter = '?';
  std::uint64_t extent = 0;
  /// In bytes.
  std::uint64_t stride = 0;

  bool operator==(const HwxAxis&) const = default;
};

struct HwxPort {
  std::string role, procedure, name, type;
  /// Outermost first.
  std::vector<HwxAxis> axes;
  std::uint32_t interleave = 0;
  /// Of the buffer, as the file has it. That covers one batch element.
  std::uint64_t bytes = 0;
};

/// Strings are the file's own bytes. A value that has no known name is given as a number.
struct Hwx {
  std::string target, compiler;
  std::vector<HwxPort> ports;
  std::uint64_t constantBytes = 0;
  std::uint64_t taskBytes = 0;
  /// Where each starts in `__text`. Nothing if the target's form of task is unknown.
  std::optional<std::vector<std::uint64_t>> tasks;
};

/// Checks every offset and size that it follows. Throws Error at `location`.
Hwx readHwx(std::string_view bytes, const Location& location);

}  // namespace milane::formats
