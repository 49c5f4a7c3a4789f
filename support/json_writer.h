// Writing JSON. Include it only in sources: the library's header is slow to compile.
#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

namespace milane::inline support {

/// Keeps members in the order in which they were added.
using Json = nlohmann::ordered_json;

template <class T>
Json orNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// Indented, and with a final newline. Bytes that are not UTF-8 become U+FFFD.
inline std::string jsonText(const Json& document) {
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace milane::inline support
