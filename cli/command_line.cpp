#include "command_line.h"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "help.h"
#include "terminal.h"

namespace milane::cli {
namespace {

/// Not "-", and not a negative number.
bool looksLikeOption(std::string_view word) {
  return word.size() > 1 && word[0] == '-' &&
         std::isdigit(static_cast<unsigned char>(word[1])) == 0;
}

bool asksForHelp(std::string_view word) { return word == "-h" || word == "--help"; }

class Parser {
 public:
  Parser(const Options& options, std::span<char*> words) : options_(options), rest_(words) {}

  /// Returns false if a final option has ended the command.
  bool takeAll() {
    bool isAfterOptions = false;
    while (!rest_.empty()) {
      const std::string word = next();
      if (isAfterOptions || !looksLikeOption(word)) {
        takePositional(word);
      } else if (word == "--") {
        isAfterOptions = true;
      } else if (takeOption(word).isFinal) {
        return false;
      }
    }
    std::ranges::for_each(options_, [&](const Option& option) { checkCompany(option); });
    return true;
  }

 private:
  std::string next() {
    std::string word = rest_.front();
    rest_ = rest_.subspan(1);
    return word;
  }

  bool isGiven(const std::string& name) const { return std::ranges::count(given_, name) > 0; }

  void takePositional(const std::string& word) {
    const auto option = std::ranges::find_if(options_, &Option::isPositional);
    if (option == options_.end() ||
        (option->count == Option::Count::one && isGiven(option->name()))) {
      throw UsageError("did not expect the argument '" + word + "'");
    }
    give(*option, word);
  }

  /// `word` is "--name", "--name=VALUE", "-n", "-nVALUE" or "-n=VALUE".
  const Option& takeOption(const std::string& word) {
    const std::string name = word.substr(0, word[1] == '-' ? word.find('=') : 2);
    const auto option = std::ranges::find_if(options_, [&](const Option& candidate) {
      return candidate.name() == name || candidate.shortName() == name;
    });
    if (option == options_.end()) throw UsageError("there is no option '" + name + "'");
    const bool holdsValue = word.size() > name.size();
    if (option->isFlag()) {
      if (holdsValue) throw UsageError(name + " takes no value");
      give(*option, "");
      return *option;
    }
    if (option->count == Option::Count::one && isGiven(option->name())) {
      throw UsageError(option->name() + " is given twice");
    }
    if (!holdsValue && (rest_.empty() || looksLikeOption(rest_.front()))) {
      throw UsageError(fmt::format("{} needs a value: {} {}", name, name, option->value));
    }
    std::string value = holdsValue ? word.substr(name.size() + (word[name.size()] == '=')) : next();
    while (option->count == Option::Count::list && value.find(',') != std::string::npos) {
      give(*option, value.substr(0, value.find(',')));
      value.erase(0, value.find(',') + 1);
    }
    give(*option, value);
    return *option;
  }

  void give(const Option& option, const std::string& value) {
    if (!isGiven(option.name())) given_.push_back(option.name());
    try {
      if (value.empty() && !option.isFlag()) throw UsageError("the value is empty");
      option.take(value);
    } catch (const UsageError& error) {
      throw UsageError(option.name() + ": " + error.what());
    }
  }

  void checkCompany(const Option& option) const {
    if (!isGiven(option.name())) {
      if (option.isRequired) throw UsageError(option.name() + " is required");
      return;
    }
    for (const std::string& other : option.needed) {
      if (!isGiven(other)) throw UsageError(option.name() + " needs " + other);
    }
    for (const std::string& other : option.excluded) {
      if (isGiven(other)) throw UsageError(option.name() + " does not go with " + other);
    }
  }

  const Options& options_;
  std::span<char*> rest_;
  Words given_;
};

}  // namespace

const Command* commandNamed(std::string_view name) {
  const auto* found = std::ranges::find(commands, name, &Command::name);
  return found == commands.end() ? nullptr : *found;
}

void runCommandLine(std::span<char*> words) {
  const std::string first = words.front();
  if (asksForHelp(first)) return print(overview());
  if (first == "--version") return print("milane " MILANE_VERSION "\n");
  const Command* command = commandNamed(first);
  if (!command) throw UsageError("there is no command or option '" + first + "'");

  const auto afterOptions = std::ranges::find(words, std::string_view("--"));
  if (std::any_of(words.begin(), afterOptions, asksForHelp)) return print(helpFor(*command));
  const Invocation invocation = command->start();
  if (Parser(invocation.options, words.subspan(1)).takeAll()) invocation.run();
}

}  // namespace milane::cli
