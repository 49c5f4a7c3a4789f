#include "ir/opset.h"

namespace milane::ir {

std::span<const std::string_view> opsetNames() {
  static constexpr std::string_view names[] = {"ios15", "ios16", "ios17",
                                               "ios18", "ios19", "ios26"};
  return names;
}

std::optional<Opset> parseOpset(std::string_view name) {
  static constexpr std::string_view protobufNames[] = {"CoreML5", "CoreML6", "CoreML7", "CoreML8",
                                                       "CoreML9"};
  for (std::span<const std::string_view> names : {opsetNames(), {protobufNames}}) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names[i] == name) return static_cast<Opset>(i);
    }
  }
  return std::nullopt;
}

}  // namespace milane::ir
