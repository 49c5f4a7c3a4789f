// The ways in which the reducer makes a program smaller.
#pragma once

#include <compare>
#include <span>

#include "ir/module.h"

namespace milane::tools {

/// In the order in which they matter.
struct ProgramSize {
  std::int64_t functions = 0;
  /// Other than constants.
  std::int64_t ops = 0;
  std::int64_t ports = 0;
  /// Of float weights that are not all zeros.
  std::int64_t elements = 0;

  auto operator<=>(const ProgramSize&) const = default;
};

ProgramSize sizeOf(const ir::Module& module);

/// `end` is past the last.
struct Places {
  std::int64_t first, end;
};

struct Edit {
  /// How many subjects the module has for it.
  std::int64_t (*count)(const ir::Module&);
  /// Changes those at `places`. It may leave the module ill-typed, or throw Error.
  void (*apply)(ir::Module&, Places);
};

/// The bolder ones come first.
std::span<const Edit> allEdits();

}  // namespace milane::tools
