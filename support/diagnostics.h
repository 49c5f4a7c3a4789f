// Reporting problems: throw one at once with `fail`, or collect many in a Diagnostics.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "milane/error.h"
#include "support/location.h"

namespace milane::inline support {

enum class Code {
#define MILANE_CODE(enumerator, code, meaning) enumerator,
#include "support/codes.def"
#undef MILANE_CODE
};

struct CodeInfo {
  std::string_view code;
  std::string_view meaning;
};

/// Every code, in the order of the enumeration.
std::span<const CodeInfo> allCodes();

Diagnostic makeDiagnostic(Severity severity, const Location& location, Code code,
                          std::string message);

template <class... Args>
Diagnostic makeError(const Location& location, Code code, fmt::format_string<Args...> format,
                     Args&&... args) {
  return makeDiagnostic(Severity::error, location, code,
                        fmt::format(format, std::forward<Args>(args)...));
}

/// Throws Error.
[[noreturn]] void fail(Diagnostic diagnostic);

template <class... Args>
[[noreturn]] void fail(const Location& location, Code code, fmt::format_string<Args...> format,
                       Args&&... args) {
  fail(makeError(location, code, format, std::forward<Args>(args)...));
}

/// Hands `warning` to `onWarning`, or if that is empty writes it to standard error.
void deliver(const Diagnostic& warning, const WarningHandler& onWarning);
/// A WarningHandler for work whose warnings are of no use.
inline void ignoreWarning(const Diagnostic&) {}

/// Collects diagnostics, so that one run can report them all. `error` and `warning` return the new
/// entry, for a fix or notes to be added; the reference lasts until the next entry.
class Diagnostics {
 public:
  Diagnostic& add(Diagnostic diagnostic);
  void add(const Error& error);

  template <class... Args>
  Diagnostic& error(const Location& location, Code code, fmt::format_string<Args...> format,
                    Args&&... args) {
    return add(makeError(location, code, format, std::forward<Args>(args)...));
  }

  template <class... Args>
  Diagnostic& warning(const Location& location, Code code, fmt::format_string<Args...> format,
                      Args&&... args) {
    return add(makeDiagnostic(Severity::warning, location, code,
                              fmt::format(format, std::forward<Args>(args)...)));
  }

  std::size_t errorCount() const { return errorCount_; }

  /// Sorts by position. If there is an error, throws everything as one Error; otherwise hands the
  /// warnings to `onWarning`. Leaves this empty.
  void flush(const WarningHandler& onWarning);

 private:
  std::vector<Diagnostic> entries_;
  std::size_t errorCount_ = 0;
};

/// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string_view> nearest(std::string_view word,
                                        std::span<const std::string_view> candidates);

/// "did you mean 'x'?" for the nearest candidate, or nothing: the text of a Diagnostic's fix.
std::string didYouMean(std::string_view word, std::span<const std::string_view> candidates);

/// "a", "a or b", "a, b or c".
std::string listOf(std::span<const std::string_view> words, std::string_view conjunction = "or");

/// "1 result", "2 results".
std::string countOf(std::int64_t count, std::string_view noun, std::string_view plural = {});

}  // namespace milane::inline support
