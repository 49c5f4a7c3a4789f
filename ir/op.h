// The ops, as an enum that the build makes from the declarations in ir/ops/.
#pragma once

#include <cstdint>
#include <string_view>

#include <fmt/format.h>

namespace milane::ir {

/// In MIL's spelling, but for `const_`, and in alphabetical order.
enum class Op : std::uint8_t {
#define MILANE_OP(enumerator, name) enumerator,
#include "generated/ops.def"
#undef MILANE_OP
  /// Unknown in its opset, and only carried along.
  opaque
};

inline constexpr std::size_t opCount = static_cast<std::size_t>(Op::opaque);

std::string_view toString(Op op);
/// `opaque` if no opset has it.
Op opNamed(std::string_view name);

}  // namespace milane::ir

template <>
struct fmt::formatter<milane::ir::Op> : fmt::formatter<std::string_view> {
  auto format(milane::ir::Op op, format_context& context) const {
    return formatter<std::string_view>::format(toString(op), context);
  }
};
