// Completion scripts for shells, made from the options that the subcommands declare.
#include <fmt/ranges.h>

#include "command_line.h"
#include "commands.h"
#include "terminal.h"

namespace milane::cli {
namespace {

enum class Shell { bash, zsh, fish };

struct CompletionsArguments {
  Shell shell = Shell::bash;
};

Options optionsOf(CompletionsArguments& arguments) {
  return {oneOf("SHELL", "", "bash, zsh or fish",
                {{"bash", Shell::bash}, {"zsh", Shell::zsh}, {"fish", Shell::fish}},
                arguments.shell)
              .required()};
}

/// What to offer for an option's value.
struct Offer {
  /// Separated by spaces.
  std::string words{};
  bool isPath = false;
};

struct OptionSyntax {
  /// With their dashes. None for a positional argument.
  Words names;
  /// As `--help` shows it. Empty for a flag.
  std::string value;
  std::string help;
  Offer offer{};
};

struct CommandSyntax {
  std::string name;
  std::string help;
  std::vector<OptionSyntax> options{{{"-h", "--help"}, "", std::string(helpOnHelp)}};
};

CommandSyntax syntaxOf(const Command& command) {
  CommandSyntax syntax{std::string(command.name), std::string(command.summary)};
  for (const Option& option : command.start().options) {
    if (option.isFlag() && option.help.empty()) continue;
    Words names;
    if (!option.shortName().empty()) names.push_back(option.shortName());
    if (!option.isPositional()) names.push_back(option.name());
    const Words offers = option.offers ? option.offers() : Words{};
    syntax.options.push_back({names,
                              option.isPositional() ? option.names : option.value,
                              option.help,
                              {fmt::format("{}", fmt::join(offers, " ")), option.isPath}});
  }
  return syntax;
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
    if (option.names.empty()) positional = option.offer;
    for (const std::string& spelling : option.names) {
      all.push_back(spelling);
      if (option.value.empty()) continue;
      text += fmt::format("    '{} {}') {} ;;\n", name, spelling, assign(option.offer));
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
    const Offer& offer = option.offer;
    std::string action = offer.isPath ? "_files" : " ";
    if (!offer.words.empty()) {
      action = option.value.find(",...") == std::string::npos
                   ? fmt::format("({})", offer.words)
                   : fmt::format("_sequence compadd - {}", offer.words);
    }
    const std::string value =
        option.value.empty() ? "" : fmt::format(":{}:{}", option.value, action);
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
    const Offer& offer = option.offer;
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

void run(const CompletionsArguments& arguments) {
  CommandSyntax program{"milane", ""};
  program.options.push_back({{"--version"}, "", std::string(helpOnVersion)});
  std::vector<CommandSyntax> subcommands;
  subcommands.reserve(commands.size());
  for (const Command* command : commands) subcommands.push_back(syntaxOf(*command));
  const auto script = arguments.shell == Shell::bash  ? bashScript
                      : arguments.shell == Shell::zsh ? zshScript
                                                      : fishScript;
  print(script(program, subcommands));
}

}  // namespace

const Command completionsCommand{
    "completions", "Print a shell's completion script",
    "Example:\n  milane completions fish > ~/.config/fish/completions/milane.fish",
    start<CompletionsArguments, optionsOf, run>};

}  // namespace milane::cli
