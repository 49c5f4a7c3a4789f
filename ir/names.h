// The names of values.
#pragma once

#include <string>
#include <string_view>

#include <llvm/ADT/StringMap.h>

#include "ir/module.h"

namespace milane::ir {

/// A keyword of MIL, which Apple's parser refuses as the name of a value.
bool isReservedName(std::string_view name);

/// It matches `[A-Za-z_][A-Za-z0-9_]*`.
bool isIdentifier(std::string_view name);

/// Hands out names that are valid and differ from each other.
class NamePool {
 public:
  /// Takes exactly `name`. Returns false if it was taken already.
  bool claim(std::string_view name) { return suffixes_.try_emplace(name, 0).second; }
  /// Takes `wish` if it is free and valid, else the nearest name that is.
  std::string fresh(std::string_view wish);

 private:
  llvm::StringMap<int> suffixes_;  // For each name taken, the last number tried after it.
};

/// In elements.
inline constexpr int64_t longestInline = 9;

/// A constant that is too long to read inside its user, or that is returned.
bool deservesStatement(const Value& constant);

/// Makes a function printable after it was built or rewritten. Inputs keep their names. Each output
/// value gets the name of its output, through an `identity` if it has to keep another. Every other
/// value keeps its name if it can, or gets one from its op. Weights get statements of their own.
void settleNames(Function& function);

}  // namespace milane::ir
