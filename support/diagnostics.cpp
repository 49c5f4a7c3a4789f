#include "support/diagnostics.h"

#include <algorithm>
#include <cstdio>
#include <tuple>
#include <utility>

#include <llvm/ADT/StringRef.h>

namespace milane::inline support {

std::span<const CodeInfo> allCodes() {
  static constexpr CodeInfo codes[] = {
#define MILANE_CODE(enumerator, code, meaning) {code, meaning},
#include "support/codes.def"
#undef MILANE_CODE
  };
  return codes;
}

Diagnostic makeDiagnostic(Severity severity, const Location& location, Code code,
                          std::string message) {
  Diagnostic diagnostic;
  diagnostic.severity = severity;
  diagnostic.code = allCodes()[static_cast<std::size_t>(code)].code;
  diagnostic.message = std::move(message);
  diagnostic.position = location.position();
  return diagnostic;
}

void fail(Diagnostic diagnostic) { throw Error({std::move(diagnostic)}); }

Diagnostic& Diagnostics::add(Diagnostic diagnostic) {
  errorCount_ += diagnostic.severity == Severity::error;
  return entries_.emplace_back(std::move(diagnostic));
}

void Diagnostics::add(const Error& error) {
  for (const Diagnostic& diagnostic : error.diagnostics()) add(diagnostic);
}

void deliver(const Diagnostic& warning, const WarningHandler& onWarning) {
  if (onWarning) return onWarning(warning);
  std::fputs(render(warning).c_str(), stderr);
}

void Diagnostics::flush(const WarningHandler& onWarning) {
  std::vector<Diagnostic> entries = std::exchange(entries_, {});
  std::ranges::stable_sort(entries, {}, [](const Diagnostic& d) {
    return std::tie(d.position.file, d.position.line, d.position.column);
  });
  if (std::exchange(errorCount_, 0) > 0) throw Error(std::move(entries));
  for (const Diagnostic& entry : entries) deliver(entry, onWarning);
}

std::optional<std::string_view> nearest(std::string_view word,
                                        std::span<const std::string_view> candidates) {
  constexpr std::size_t longestWord = 256;  // Edit distance is quadratic.
  if (word.size() > longestWord) return std::nullopt;
  const std::string lower = llvm::StringRef(word).lower();
  std::optional<std::string_view> best;
  auto bestDistance = static_cast<unsigned>(word.size() + 1) / 3 + 1;
  for (std::string_view candidate : candidates) {
    const auto [shorter, longer] = std::minmax({word.size(), candidate.size()});
    if (longer - shorter >= bestDistance) continue;
    const std::string other = llvm::StringRef(candidate).lower();
    unsigned distance = llvm::StringRef(lower).edit_distance(other, true, bestDistance + 1);
    // Two swapped letters are one slip of the fingers.
    if (distance == 2 && std::ranges::is_permutation(lower, other)) distance = 1;
    if (distance < bestDistance) std::tie(best, bestDistance) = std::pair(candidate, distance);
  }
  return best;
}

std::string didYouMean(std::string_view word, std::span<const std::string_view> candidates) {
  const auto match = nearest(word, candidates);
  return match ? fmt::format("did you mean '{}'?", *match) : "";
}

std::string listOf(std::span<const std::string_view> words, std::string_view conjunction) {
  std::string text;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i > 0) text += i + 1 < words.size() ? ", " : fmt::format(" {} ", conjunction);
    text += words[i];
  }
  return text;
}

std::string countOf(std::int64_t count, std::string_view noun, std::string_view plural) {
  if (count == 1) return fmt::format("1 {}", noun);
  return plural.empty() ? fmt::format("{} {}s", count, noun) : fmt::format("{} {}", count, plural);
}

}  // namespace milane::inline support
