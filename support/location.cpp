#include "support/location.h"

#include <algorithm>

namespace milane::inline support {
namespace {

/// Bytes of a long line that an excerpt shows on each side of the caret.
constexpr std::size_t excerptReach = 100;

bool continuesCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

/// A whole file may be one line, with thousands of errors in it. Short runs are counted in a byte,
/// which vector instructions do many times faster.
int countCharacters(std::string_view text) {
  constexpr std::size_t run = 192;
  std::size_t count = text.size();
  for (; text.size() >= run; text.remove_prefix(run)) {
    std::uint8_t continuations = 0;
    for (std::size_t i = 0; i < run; ++i) continuations += continuesCharacter(text[i]);
    count -= continuations;
  }
  return static_cast<int>(count - std::ranges::count_if(text, continuesCharacter));
}

std::vector<std::size_t> findLineStarts(std::string_view text) {
  std::vector<std::size_t> starts{0};
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\n' || (text[i] == '\r' && !text.substr(i).starts_with("\r\n"))) {
      starts.push_back(i + 1);
    }
  }
  return starts;
}

}  // namespace

Position Source::position(std::size_t offset, std::size_t length) const {
  std::call_once(indexed_, [&] { lineStarts_ = findLineStarts(text_); });
  offset = std::min(offset, text_.size());
  const auto next = std::ranges::upper_bound(lineStarts_, offset);
  const std::size_t start = *(next - 1);
  std::string_view line =
      text().substr(start, next == lineStarts_.end() ? SIZE_MAX : *next - start);
  while (line.ends_with('\n') || line.ends_with('\r')) line.remove_suffix(1);
  const std::size_t caret = std::min(offset - start, line.size());

  std::size_t first = caret > excerptReach ? caret - excerptReach : 0;
  while (first < caret && continuesCharacter(line[first])) ++first;
  std::size_t last = std::min(line.size(), first + 2 * excerptReach);
  while (last > caret && last < line.size() && continuesCharacter(line[last])) --last;

  Position result;
  result.file = name_;
  result.line = static_cast<int>(next - lineStarts_.begin());
  result.column = countCharacters(line.substr(0, caret)) + 1;
  result.length = countCharacters(line.substr(caret, length));
  result.excerpt = first > 0 ? "..." : "";
  result.excerpt += line.substr(first, caret - first);
  result.excerptColumn = countCharacters(result.excerpt) + 1;
  result.excerpt += line.substr(caret, last - caret);
  if (last < line.size()) result.excerpt += "...";
  return result;
}

Location Location::inFile(std::string name, std::uint32_t line) {
  return {std::make_shared<Source>(std::move(name)), line};
}

Position Location::position() const {
  if (source && source->hasText()) return source->position(offset, length);
  Position result;
  if (source) result.file = source->name();
  result.line = static_cast<int>(offset);
  return result;
}

}  // namespace milane::inline support
