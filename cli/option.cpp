#include "option.h"

#include <algorithm>
#include <charconv>

#include <fmt/ranges.h>
#include <llvm/ADT/StringRef.h>

namespace milane::cli {

Option Option::required() && {
  isRequired = true;
  return std::move(*this);
}

Option Option::taking(Count how) && {
  count = how;
  return std::move(*this);
}

Option Option::needs(std::string other) && {
  needed.push_back(std::move(other));
  return std::move(*this);
}

Option Option::excludes(std::string other) && {
  excluded.push_back(std::move(other));
  return std::move(*this);
}

Option flag(std::string names, std::string help, bool& isGiven) {
  return {std::move(names), "", std::move(help), [&](const std::string&) { isGiven = true; }};
}

Option text(std::string names, std::string value, std::string help, std::string& given) {
  return {std::move(names), std::move(value), std::move(help),
          [&given](const std::string& word) { given = word; }};
}

Option path(std::string names, std::string value, std::string help, std::string& given) {
  const auto take = [&given](const std::string& word) {
    if (word == "-") throw UsageError("expected a path; for a file called '-', write ./-");
    given = word;
  };
  return {.names = std::move(names),
          .value = std::move(value),
          .help = std::move(help),
          .take = take,
          .isPath = true};
}

Option number(std::string names, std::string value, std::string help, int least, int most,
              std::optional<int>& given) {
  const auto take = [least, most, &given](const std::string& word) {
    int parsed = 0;
    const char* const end = word.data() + word.size();
    const auto [stop, error] = std::from_chars(word.data(), end, parsed);
    if (error != std::errc{} || stop != end || parsed < least || parsed > most) {
      throw UsageError(
          fmt::format("expected a number from {} to {}, but found '{}'", least, most, word));
    }
    given = parsed;
  };
  return {std::move(names), std::move(value), std::move(help), take};
}

Option real(std::string names, std::string value, std::string help, double& given, bool takesZero) {
  const auto take = [takesZero, &given](const std::string& word) {
    if (llvm::StringRef(word).getAsDouble(given) || !(takesZero ? given >= 0 : given > 0)) {
      throw UsageError(fmt::format("expected a number {}, such as 0.02, but found '{}'",
                                   takesZero ? "of 0 or more" : "above 0", word));
    }
  };
  return {std::move(names), std::move(value), std::move(help), take};
}

Option oneOfWords(std::string names, std::string value, std::string help, const Words& words,
                  const std::function<void(std::size_t)>& take) {
  const auto choose = [words, take](const std::string& word) {
    const auto found = std::ranges::find(words, word);
    if (found == words.end()) {
      throw UsageError(fmt::format("expected {} or {}, but found '{}'",
                                   fmt::join(words.begin(), words.end() - 1, ", "), words.back(),
                                   word));
    }
    take(found - words.begin());
  };
  Option option{std::move(names), std::move(value), std::move(help), choose};
  option.offers = [words] { return words; };
  return option;
}

}  // namespace milane::cli
