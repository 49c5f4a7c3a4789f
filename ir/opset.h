// Opsets: the editions of MIL's op definitions.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace milane::ir {

/// In order of age. ios19 and later define no op of their own.
enum class Opset : std::uint8_t { ios15, ios16, ios17, ios18, ios19, ios26 };

/// In the order of the enumeration.
std::span<const std::string_view> opsetNames();

inline std::string_view nameOf(Opset opset) { return opsetNames()[static_cast<int>(opset)]; }

/// Also takes the protobuf's names, `CoreML5` to `CoreML9`.
std::optional<Opset> parseOpset(std::string_view name);

}  // namespace milane::ir
