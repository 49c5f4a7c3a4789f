// The text that is being read, and what has been found wrong with it.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "support/diagnostics.h"
#include "support/location.h"

namespace milane::grammar {

/// A piece of the input's text, such as a token. Its address tells where it is.
using Text = std::string_view;

/// From the start of `first` to the end of `last`.
inline Text spanning(Text first, Text last) {
  const std::size_t size = last.data() - first.data() + last.size();
  return {first.data(), size};  // NOLINT(bugprone-suspicious-stringview-data-usage): it is sized.
}

struct Input {
  std::shared_ptr<const Source> source;
  Diagnostics diagnostics{};

  Location at(Text text) const {
    return {source, static_cast<std::uint32_t>(text.data() - source->text().data()),
            static_cast<std::uint32_t>(text.size())};
  }
  /// Nothing follows `text`, not even a line end, so it may be half of what was written.
  bool endsWith(Text text) const {
    return text.data() + text.size() == source->text().data() + source->text().size();
  }
  Text textAt(const Location& location) const {
    return source->text().substr(location.offset, location.length);
  }
};

/// `text` in quotes for a message, cut short if it is long.
inline std::string quote(Text text) {
  std::size_t length = 60;
  if (text.size() <= length) return fmt::format("'{}'", text);
  while ((text[length] & 0xC0) == 0x80) --length;  // Keeps characters whole.
  return fmt::format("'{}...'", text.substr(0, length));
}

}  // namespace milane::grammar
