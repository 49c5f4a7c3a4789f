// Bounds on what milane reads, far above any real model. They keep recursion shallow and size
// arithmetic inside 64 bits. docs/formats.md states them for users.
#pragma once

#include <cstdint>

namespace milane::inline support::limits {

/// Brackets of any kind, open at once.
inline constexpr int nesting = 128;
inline constexpr int rank = 32;
/// One axis: MIL's own shapes are int32.
inline constexpr std::int64_t axisSize = INT32_MAX;
/// One tensor, counting empty and unknown axes as 1.
inline constexpr std::int64_t elements = std::int64_t{1} << 40;
/// One MIL file.
inline constexpr std::int64_t textBytes = INT32_MAX;
/// What is read from a pipe or a device, which may have no end.
inline constexpr std::int64_t streamBytes = textBytes;

}  // namespace milane::inline support::limits
