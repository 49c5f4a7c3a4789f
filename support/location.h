// Where in the user's source a piece of IR came from.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "milane/error.h"

namespace milane::inline support {

/// A MIL file's name and its text as UTF-8, or just the name of a file whose text we do not hold.
class Source {
 public:
  explicit Source(std::string name) : name_(std::move(name)) {}
  Source(std::string name, std::string text)
      : name_(std::move(name)), text_(std::move(text)), hasText_(true) {}

  const std::string& name() const { return name_; }
  /// Followed in memory by a zero byte.
  std::string_view text() const { return text_; }
  bool hasText() const { return hasText_; }

  /// Line, column and excerpt of `length` bytes at `offset` in the text.
  Position position(std::size_t offset, std::size_t length) const;

 private:
  std::string name_;
  std::string text_;
  bool hasText_ = false;
  mutable std::once_flag indexed_;
  mutable std::vector<std::size_t> lineStarts_;  // Built on the first diagnostic.
};

/// A range of bytes in a Source. If the Source has no text, `offset` is a line number instead, and
/// 0 means the whole file.
struct Location {
  std::shared_ptr<const Source> source{};
  std::uint32_t offset = 0;
  std::uint32_t length = 0;

  static Location inFile(std::string name, std::uint32_t line = 0);

  explicit operator bool() const { return source != nullptr; }
  /// This location if it is known, else `fallback`.
  const Location& orElse(const Location& fallback) const { return source ? *this : fallback; }
  Position position() const;
};

}  // namespace milane::inline support
