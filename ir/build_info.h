// A program's attribute `buildInfo`, where milane notes what MIL has no other place for.
#pragma once

#include <optional>
#include <string_view>

namespace milane::ir {

struct Module;

std::optional<std::string_view> noteOf(const Module& module, std::string_view key);
/// An entry that is there already stays.
void addNote(Module& module, std::string_view key, std::string_view text);

/// A folder that milane writes names its default function under this key.
inline constexpr std::string_view defaultFunctionKey = "milane-default-function";

/// What becomes of an int32 result that does not fit.
enum class Integers {
  wrapping,
  /// It is an error, since int32 stands for a wider type, as ONNX's int64.
  exact,
};

Integers integersOf(const Module& module);
void demandExactIntegers(Module& module);

}  // namespace milane::ir
