// Completion scripts for shells, made from the options that the command declares.
#pragma once

#include <string>
#include <vector>

namespace milane::cli {

struct OptionSyntax {
  /// With their dashes. None for a positional argument.
  std::vector<std::string> names;
  /// As `--help` shows it: "DIR", or with its choices, "N:{1,2}". Empty for a flag.
  std::string value;
  std::string help;
};

struct CommandSyntax {
  std::string name;
  std::string help;
  std::vector<OptionSyntax> options;
};

/// Describes a CLI::App. It is a template so that only main.cpp includes CLI11.
template <class Parser>
CommandSyntax syntaxOf(const Parser& parser) {
  CommandSyntax command{parser.get_name(), parser.get_description(), {}};
  for (const auto* option : parser.get_options()) {
    OptionSyntax& syntax = command.options.emplace_back();
    for (const std::string& name : option->get_snames()) syntax.names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) syntax.names.push_back("--" + name);
    if (syntax.names.empty()) syntax.value = option->get_name();
    if (option->get_items_expected_max() > 0) syntax.value += option->get_type_name();
    syntax.help = option->get_description();
  }
  return command;
}

/// Prints the script for `shell`, which is bash, zsh or fish.
void completionsCommand(const std::string& shell, const CommandSyntax& program,
                        const std::vector<CommandSyntax>& subcommands);

}  // namespace milane::cli
