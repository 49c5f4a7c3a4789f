#include "command_line.h"

#include <algorithm>
#include <cctype>

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>

#include "terminal.h"

namespace milane::cli {
namespace {

bool asksForHelp(std::string_view word) { return word == "-h" || word == "--help"; }

void give(const Option& option, const Words& values) {
  try {
    for (std::string value : values) {
      std::erase(value, '\0');  // See `guard`.
      if (value.empty() && !option.isFlag()) throw UsageError("the value is empty");
      option.take(value);
    }
  } catch (const UsageError& error) {
    throw UsageError(option.name() + ": " + error.what());
  }
  if (option.isFinal) throw CLI::Success();
}

void declare(const Options& options, CLI::App& app) {
  for (const Option& option : options) {
    if (option.count == Option::Count::rest) {
      app.add_option(option.names)
          ->description(option.help)
          ->option_text(" ")
          ->check([](const std::string&) { return "write -- before it"; });
      continue;
    }
    if (option.isFlag()) {
      CLI::Option* added =
          app.add_flag_callback(option.names, [&] { give(option, {""}); }, option.help);
      added->disable_flag_override()->trigger_on_parse(option.isFinal);
      if (option.help.empty()) added->group("");  // CLI11's way to hide it.
      continue;
    }
    const auto take = [&](const Words& values) { return give(option, values), true; };
    CLI::Option* added = app.add_option(option.names, take, option.help);
    added->required(option.isRequired)->option_text(option.isPositional() ? " " : option.value);
    if (option.count != Option::Count::one) added->take_all();
    if (option.count == Option::Count::list) added->delimiter(',');
    if (option.count == Option::Count::several && option.isPositional())
      added->expected(1, -1)->allow_extra_args();
  }
  for (const Option& option : options) {
    for (const std::string& other : option.needed) app.get_option(option.name())->needs(other);
    for (const std::string& other : option.excluded) app.get_option(option.name())->excludes(other);
  }
}

/// Left to itself, CLI11 takes the next option for a missing value, keeps the `=` of `-o=FILE`, and
/// reads the path `[a,b]` as a list. No word can hold a NUL, so one at the end prevents that.
void guard(Words& words, CLI::App& app) {
  const auto isOption = [](std::string_view word) {
    return word.size() > 1 && word[0] == '-' &&
           std::isdigit(static_cast<unsigned char>(word[1])) == 0;
  };
  for (auto word = words.begin(); word != words.end() && *word != "--"; ++word) {
    const std::string name = word->substr(0, word->find('='));
    const CLI::Option* option = isOption(name) ? app.get_option_no_throw(name) : nullptr;
    if (!option || option->get_expected() == 0) continue;
    if (*word == name + "=" || (*word == name && (word + 1 == words.end() || isOption(word[1])))) {
      throw UsageError(fmt::format("{0} needs a value: {0} {1}", name, option->get_option_text()));
    }
    if (name.size() == 2 && *word != name) word->erase(2, 1);
  }
  for (std::string& word : words) {
    if (word.ends_with(']')) word += '\0';
  }
}

/// With one empty line at its end, whichever version of CLI11 wrote it.
std::string helpOf(const CLI::App& app) {
  return llvm::StringRef(app.help()).rtrim().str() + "\n\n";
}

}  // namespace

std::string overview() {
  CLI::App app("milane compiles MIL for Apple's Neural Engine, and runs it.\n", "milane");
  app.set_help_flag("-h,--help", std::string(helpOnHelp));
  app.add_flag("--version")->description(std::string(helpOnVersion));
  app.require_subcommand(1);
  for (const Command* command : commands) {
    app.add_subcommand(std::string(command->name), std::string(command->summary));
  }
  return helpOf(app) +
         "Example:\n"
         "  milane compile encoder.mlmodelc -o encoder.ane\n"
         "  milane run encoder.ane --inputs in.npz -o out.npz\n\n"
         "`milane SUBCOMMAND --help` says more. Exit status: 0 done; 1 the model or its data is "
         "wrong;\n2 wrong usage; 3 the device is missing or failed.\n";
}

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

  const Invocation invocation = command->start();
  CLI::App app(std::string(command->summary) + "\n", "milane " + first);
  app.set_help_flag("-h,--help", std::string(helpOnHelp));
  declare(invocation.options, app);
  Words rest(words.begin() + 1, words.end());
  if (std::any_of(rest.begin(), std::ranges::find(rest, "--"), asksForHelp)) {
    return print(helpOf(app) + std::string(command->details) + "\n");
  }
  const auto tail = std::ranges::find(invocation.options, Option::Count::rest, &Option::count);
  if (tail != invocation.options.end()) {
    const auto dashes = std::ranges::find(rest, "--");
    if (rest.end() - dashes < 2) throw UsageError("expected -- and then " + tail->names);
    std::for_each(dashes + 1, rest.end(), tail->take);
    rest.erase(dashes, rest.end());
  }
  guard(rest, app);
  try {
    app.parse(Words(rest.rbegin(), rest.rend()));
  } catch (const CLI::Success&) {
    return;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  invocation.run();
}

}  // namespace milane::cli
