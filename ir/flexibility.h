// The shapes that a function's flexible inputs may take.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/module.h"

namespace milane::ir {

/// The function attribute in which Apple's compiler lists them.
inline constexpr std::string_view flexibilityAttribute = "FlexibleShapeInformation";

/// By input.
using Shapes = std::map<std::string, Shape, std::less<>>;

struct SizeRange {
  int64_t least = 1;
  int64_t most = unknownSize;  ///< Negative if there is no bound.

  bool holds(int64_t size) const { return size >= least && (most < 0 || size <= most); }
};

struct Flexibility {
  Shapes defaults;
  /// The inputs of one entry take their shapes together.
  std::vector<Shapes> listed;
  /// For each axis of an input.
  std::map<std::string, std::vector<SizeRange>, std::less<>> ranges;

  /// Leaves out whatever is not in the form that Apple writes.
  static Flexibility of(const Function& function);
};

/// Gives each `?` of an input the size that one of `given` has on an axis of the same name.
void shareNamedSizes(Function& function, const Origin& origin, const Shapes& given);

}  // namespace milane::ir
