// Facts about element types, and sets of them.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "milane/tensor.h"

namespace milane::ir {

constexpr bool isFloat(DType t) { return t >= DType::fp8e4m3fn && t <= DType::fp64; }
constexpr bool isInteger(DType t) { return t >= DType::int4 && t <= DType::uint64; }
constexpr bool isSignedInteger(DType t) { return t >= DType::int4 && t <= DType::int64; }

/// Bits that one element takes in memory: 8 for bool, 0 for string.
int bitWidth(DType dtype);

/// Bytes that `count` packed elements take.
inline std::int64_t byteSize(DType dtype, std::int64_t count) {
  return (count * bitWidth(dtype) + 7) / 8;
}

/// The least and the greatest finite value, rounded to double for 64-bit integers.
double lowestValue(DType dtype);
double highestValue(DType dtype);

std::optional<DType> parseDType(std::string_view name);

class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> members) {
    for (DType member : members) bits_ |= 1U << static_cast<int>(member);
  }
  static constexpr DTypeSet all() { return DTypeSet((2U << static_cast<int>(DType::string)) - 1); }

  constexpr bool contains(DType dtype) const { return (bits_ >> static_cast<int>(dtype)) & 1; }
  constexpr DTypeSet operator|(DTypeSet other) const { return DTypeSet(bits_ | other.bits_); }
  constexpr DTypeSet operator|(DType other) const { return *this | DTypeSet{other}; }
  bool operator==(const DTypeSet&) const = default;

  /// MIL's names for the members.
  std::vector<std::string_view> names() const;

 private:
  constexpr explicit DTypeSet(std::uint32_t bits) : bits_(bits) {}
  std::uint32_t bits_ = 0;
};

}  // namespace milane::ir

template <>
struct fmt::formatter<milane::DType> : formatter<string_view> {
  auto format(milane::DType dtype, format_context& context) const {
    return formatter<string_view>::format(milane::toString(dtype), context);
  }
};
