// Text from a file, in a form that a terminal only displays.
#pragma once

#include <string>
#include <string_view>

namespace milane::inline support {

/// Control and invisible characters become `<U+001B>`, and bytes that are not UTF-8 become `<FF>`.
std::string printable(std::string_view text);

/// Takes the first character off `text`, which is not empty, and returns it as `printable` does.
std::string takePrintable(std::string_view& text);

}  // namespace milane::inline support
