// CLI11 is slow to compile, so only this file includes it. It is also slow to take declarations, so
// it gets those of the chosen subcommand alone.
#include "command_line.h"

#include <sstream>

#include <CLI/CLI.hpp>

#include "terminal.h"

namespace milane::cli {
namespace {

CLI::Option* declareFlag(CLI::App& parser, const Option& option) {
  const auto take = [&option] {
    option.take("");
    if (option.isFinal) throw CLI::Success();
  };
  return parser.add_flag_callback(option.names, take, option.help)
      ->trigger_on_parse(option.isFinal);
}

CLI::Option* declareValued(CLI::App& parser, const Option& option) {
  const auto take = [&option](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) option.take(value);
    } catch (const UsageError& error) {
      throw UsageError(option.names.substr(option.names.find(',') + 1) + ": " + error.what());
    }
    return true;
  };
  CLI::Option* declared =
      parser.add_option(option.names, CLI::callback_t(take), option.help)->type_name(option.value);
  if (option.count != Option::Count::one) {
    declared->expected(1, -1)->allow_extra_args(option.isPositional());
  }
  return option.count == Option::Count::list ? declared->delimiter(',') : declared;
}

void declare(CLI::App& parser, const Option& option) {
  CLI::Option* declared =
      option.isFlag() ? declareFlag(parser, option) : declareValued(parser, option);
  declared->required(option.isRequired);
  for (const std::string& other : option.needed) declared->needs(parser.get_option(other));
  for (const std::string& other : option.excluded) declared->excludes(parser.get_option(other));
}

/// Later releases of CLI11 would run the examples together as a paragraph.
template <class Formatter>
void keepLineBreaks(Formatter& formatter) {
  if constexpr (requires { formatter.enable_footer_formatting(false); }) {
    formatter.enable_footer_formatting(false);
  }
}

/// Parses `words`, or returns the text that they ask for instead.
std::optional<std::string> parse(CLI::App& parser, std::span<char*> words) {
  try {
    parser.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    parser.exit(request, text);
    return text.str();
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  return std::nullopt;
}

}  // namespace

const Command* chosenCommand(std::span<char*> words) {
  for (const Command* command : commands) {
    if (words.size() > 1 && command->name == words[1]) return command;
  }
  return nullptr;
}

std::function<void()> parseCommandLine(std::span<char*> words) {
  const auto printing = [](std::string text) { return [text = std::move(text)] { print(text); }; };
  const Command* command = chosenCommand(words);
  if (!command) {
    const std::string word = words[1];
    if (word == "-h" || word == "--help") return printing(overview());
    if (word == "--version") return printing("milane " MILANE_VERSION "\n");
    throw UsageError("there is no command or option '" + word + "'");
  }
  const Invocation invocation = command->start();
  CLI::App parser(std::string(command->summary), "milane " + std::string(command->name));
  keepLineBreaks(*parser.get_formatter());
  parser.footer(std::string(command->details));
  for (const Option& option : invocation.options) declare(parser, option);
  if (auto text = parse(parser, words.subspan(1))) return printing(std::move(*text));
  return invocation.run;
}

std::string overview() {
  CLI::App parser("milane compiles MIL for Apple's Neural Engine, and runs it.", "milane");
  parser.set_version_flag("--version", "");
  parser.require_subcommand(1);
  keepLineBreaks(*parser.get_formatter());
  for (const Command* command : commands) {
    parser.add_subcommand(std::string(command->name), std::string(command->summary));
  }
  parser.footer(
      "Example:\n"
      "  milane compile encoder.mlmodelc -o encoder.ane\n"
      "  milane run encoder.ane --inputs in.npz -o out.npz\n\n"
      "`milane SUBCOMMAND --help` says more. Exit status: 0 done; 1 the model or its data is "
      "wrong;\n2 wrong usage; 3 the device is missing or failed.");
  return parser.help();
}

}  // namespace milane::cli
