#include "ir/schema/describe.h"

namespace milane::ir {

std::string describeDefault(const Param& param) {
  if (const auto* computed = std::get_if<Param::Computed>(&param.fallback)) {
    return std::string(computed->description);
  }
  const auto* setting = std::get_if<Setting>(&param.fallback);
  if (!setting) return {};
  const auto spell = []<class Given>(const Given& value) {
    if constexpr (std::is_same_v<Given, Shape>) {
      return intsText(value);
    } else if constexpr (std::is_same_v<Given, std::string_view>) {
      return fmt::format("\"{}\"", value);
    } else {
      return fmt::format("{}", value);
    }
  };
  return std::visit(spell, *setting);
}

}  // namespace milane::ir
