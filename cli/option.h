// Declaring what a subcommand takes. Parsing, `--help` and the completion scripts follow from it.
#pragma once

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace milane::cli {

/// An argument is wrong, or several do not go together.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using Words = std::vector<std::string>;

struct Option {
  enum class Count {
    one,
    several,  ///< It may be given again.
    list,     ///< That too, and commas part its values.
    rest,     ///< A positional argument that gets every word after `--`, as it is.
  };

  /// "-o,--output", or for a positional argument a word in capitals.
  std::string names;
  /// What `--help` calls the value. Empty for a flag and for a positional argument.
  std::string value;
  /// A flag with none is hidden from `--help` and from completions.
  std::string help;
  /// Gets each value, which is not empty, or "" for a flag. Throws UsageError.
  std::function<void(const std::string&)> take;

  Count count = Count::one;
  bool isRequired = false;
  /// A flag that is taken at once, and then ends the command, as `--help` does.
  bool isFinal = false;
  /// Long names of other options.
  Words needed{}, excluded{};

  /// What a shell offers for the value.
  bool isPath = false;
  std::function<Words()> offers{};

  /// "--output" and "-o". The second may be empty.
  std::string name() const { return names.substr(names.find(',') + 1); }
  std::string shortName() const { return name() == names ? "" : names.substr(0, names.find(',')); }
  bool isPositional() const { return !names.starts_with('-'); }
  bool isFlag() const { return !isPositional() && value.empty(); }

  Option required() &&;
  Option taking(Count how) &&;
  Option needs(std::string other) &&;
  Option excludes(std::string other) &&;
};

using Options = std::vector<Option>;

Option flag(std::string names, std::string help, bool& isGiven);
Option text(std::string names, std::string value, std::string help, std::string& given);
/// It refuses "-", which others take for standard input or output.
Option path(std::string names, std::string value, std::string help, std::string& given);
Option number(std::string names, std::string value, std::string help, int least, int most,
              std::optional<int>& given);

/// Above 0, or with `takesZero` also 0.
Option real(std::string names, std::string value, std::string help, double& given,
            bool takesZero = false);

/// `take` gets the index of the word that was given.
Option oneOfWords(std::string names, std::string value, std::string help, const Words& words,
                  const std::function<void(std::size_t)>& take);

template <class Choice>
Option oneOf(std::string names, std::string value, std::string help,
             const std::vector<std::pair<std::string_view, std::type_identity_t<Choice>>>& choices,
             Choice& given) {
  Words words;
  words.reserve(choices.size());
  for (const auto& choice : choices) words.emplace_back(choice.first);
  return oneOfWords(std::move(names), std::move(value), std::move(help), words,
                    [choices, &given](std::size_t index) { given = choices[index].second; });
}

}  // namespace milane::cli
