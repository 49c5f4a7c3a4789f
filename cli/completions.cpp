#include "completions.h"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "commands.h"
#include "terminal.h"

namespace milane::cli {
namespace {

/// What to offer for an option's value.
struct Offer {
  /// Separated by spaces.
  std::string words{};
  bool isPath = false;
};

std::string chipWords() {
  std::vector<std::string> names;
  for (const char family : {'m', 'a', 'h'}) {
    for (int number = 1; number < 40; ++number) {
      const std::string name = family + std::to_string(number);
      try {
        parseChip(name);
      } catch (const Error&) {
        continue;
      }
      names.push_back(name);
    }
  }
  return fmt::format("{}", fmt::join(names, " "));
}

template <class... Enums>
std::string wordsFor(Enums... values) {
  return fmt::format("{}", fmt::join(std::vector{std::string(toString(values))...}, " "));
}

Offer offerFor(const OptionSyntax& option) {
  const std::string& value = option.value;
  if (const std::size_t open = value.find('{'); open != std::string::npos) {
    std::string words = value.substr(open + 1, value.find('}') - open - 1);
    std::ranges::replace(words, ',', ' ');
    return {words};
  }
  if (value.starts_with("CHIP")) return {chipWords()};
  if (value.starts_with("PASS")) {
    std::vector<std::string_view> names;
    for (const PassInfo& pass : listPasses()) names.push_back(pass.name);
    return {fmt::format("{}", fmt::join(names, " "))};
  }
  if (value == "DEVICE") return {wordsFor(Device::automatic, Device::cpu, Device::ane)};
  if (value == "ROUTE") return {wordsFor(Route::automatic, Route::client, Route::inMemory)};
  if (value == "FORMAT") return {"text json sarif"};
  if (value == "ACTION") return {"list clear"};
  if (value == "SHELL") return {"bash zsh fish"};
  const auto holds = [&](const char* part) { return value.find(part) != std::string::npos; };
  return {.isPath = std::ranges::any_of(std::array{"MODEL", "PATH", "FILE", "DIR", ".npz"}, holds)};
}

std::string escapedWithBackslashes(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) result += '\\';
    result += c;
  }
  return result;
}

/// One word, for zsh and for fish.
std::string shellWord(std::string_view text) {
  std::string result = "'";
  for (const char c : text) {
    result += c == '\'' || c == '\\' ? fmt::format("'\\{}'", c) : std::string(1, c);
  }
  return result + "'";
}

/// The arms of a `case` on "SUBCOMMAND PREVIOUS-WORD".
std::string bashCases(const std::string& name, const CommandSyntax& command, Offer positional) {
  const auto assign = [](const Offer& offer) {
    return offer.isPath ? "paths=1" : fmt::format("words='{}'", offer.words);
  };
  std::string text;
  std::vector<std::string> all;
  for (const OptionSyntax& option : command.options) {
    if (option.names.empty()) positional = offerFor(option);
    for (const std::string& spelling : option.names) {
      all.push_back(spelling);
      if (option.value.empty()) continue;
      text += fmt::format("    '{} {}') {} ;;\n", name, spelling, assign(offerFor(option)));
    }
  }
  return text + fmt::format("    '{} '*) options='{}' {} ;;\n", name, fmt::join(all, " "),
                            assign(positional));
}

std::string bashScript(const CommandSyntax& program, const std::vector<CommandSyntax>& commands) {
  std::string cases;
  std::vector<std::string_view> names;
  for (const CommandSyntax& command : commands) {
    cases += bashCases(command.name, command, {});
    names.push_back(command.name);
  }
  cases += bashCases("", program, {fmt::format("{}", fmt::join(names, " "))});
  return R"sh(_milane() {
  local word=$2 previous=$3 subcommand= options= words= paths= head= match
  ((COMP_CWORD < 2)) || subcommand=${COMP_WORDS[1]}
  [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
  case "$subcommand $previous" in
)sh" + cases +
         R"sh(  esac
  [[ $word != -* ]] || words=$options paths=
  COMPREPLY=()
  if [[ $paths ]]; then
    while IFS= read -r match; do COMPREPLY+=("$match"); done < <(compgen -f -- "$word")
  else
    [[ $word != *,* ]] || head=${word%,*},
    COMPREPLY=($(compgen -P "$head" -W "$words" -- "${word##*,}"))
  fi
}
complete -o filenames -F _milane milane
)sh";
}

/// The arguments of `_arguments`.
std::string zshSpecs(const CommandSyntax& command) {
  std::string text;
  for (const OptionSyntax& option : command.options) {
    const Offer offer = offerFor(option);
    std::string action = offer.isPath ? "_files" : " ";
    if (!offer.words.empty()) {
      action = option.value.find(",...") == std::string::npos
                   ? fmt::format("({})", offer.words)
                   : fmt::format("_sequence compadd - {}", offer.words);
    }
    const std::string value =
        option.value.empty()
            ? ""
            : fmt::format(":{}:{}", option.value.substr(0, option.value.find(':')), action);
    if (option.names.empty()) text += " \\\n      " + shellWord("*" + value);
    for (const std::string& name : option.names) {
      const bool takesEquals = !value.empty() && name.starts_with("--");
      text += " \\\n      " +
              shellWord(fmt::format("*{}{}[{}]{}", name, takesEquals ? "=" : "",
                                    escapedWithBackslashes(option.help, "[]\\"), value));
    }
  }
  return text;
}

std::string zshScript(const CommandSyntax& program, const std::vector<CommandSyntax>& commands) {
  std::string summaries;
  std::string cases;
  for (const CommandSyntax& command : commands) {
    summaries += "    " + shellWord(command.name + ":" + command.help) + "\n";
    cases += fmt::format("  {})\n    _arguments{} ;;\n", command.name, zshSpecs(command));
  }
  return fmt::format(R"sh(#compdef milane
if ((CURRENT == 2)); then
  local -a subcommands=(
{}  )
  _arguments{} \
      '1:subcommand:{{_describe subcommand subcommands}}'
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)sh",
                     summaries, zshSpecs(program), cases);
}

std::string fishLines(const std::string& condition, const CommandSyntax& command) {
  std::string text;
  for (const OptionSyntax& option : command.options) {
    const Offer offer = offerFor(option);
    text += "complete -c milane -n " + shellWord(condition);
    for (const std::string& name : option.names) {
      text += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
    }
    if (!option.names.empty() && !option.value.empty()) text += " -r";
    text += offer.isPath ? " -F" : " -f";
    if (!offer.words.empty()) text += " -a " + shellWord(offer.words);
    text += " -d " + shellWord(option.help) + "\n";
  }
  return text;
}

std::string fishScript(const CommandSyntax& program, const std::vector<CommandSyntax>& commands) {
  std::string text = R"sh(function __milane_in
    set -l words (commandline -opc)
    test "$words[2]" = "$argv[1]"
end
)sh" + fishLines("__milane_in", program);
  for (const CommandSyntax& command : commands) {
    text += fmt::format("complete -c milane -n __milane_in -f -a {} -d {}\n", command.name,
                        shellWord(command.help));
    text += fishLines("__milane_in " + command.name, command);
  }
  return text;
}

}  // namespace

void completionsCommand(const std::string& shell, const CommandSyntax& program,
                        const std::vector<CommandSyntax>& subcommands) {
  if (shell == "bash") return print(bashScript(program, subcommands));
  if (shell == "zsh") return print(zshScript(program, subcommands));
  if (shell == "fish") return print(fishScript(program, subcommands));
  throw UsageError("SHELL: expected bash, zsh or fish, but found '" + shell + "'");
}

}  // namespace milane::cli
