#include "help.h"

#include <fmt/format.h>

namespace milane::cli {
namespace {

std::string helpRow(std::string_view name, std::string_view help) {
  return fmt::format("  {:<24}{}\n", name, help);
}

}  // namespace

std::string overview() {
  std::string text =
      "milane compiles MIL for Apple's Neural Engine, and runs it.\n\n"
      "Usage: milane SUBCOMMAND [ARGUMENTS]\n\nSubcommands:\n";
  for (const Command* command : commands) text += helpRow(command->name, command->summary);
  return text + "\nOptions:\n" + helpRow("-h, --help", helpOnHelp) +
         helpRow("--version", helpOnVersion) +
         "\nExample:\n"
         "  milane compile encoder.mlmodelc -o encoder.ane\n"
         "  milane run encoder.ane --inputs in.npz -o out.npz\n\n"
         "`milane SUBCOMMAND --help` says more. Exit status: 0 done; 1 the model or its data is "
         "wrong;\n2 wrong usage; 3 the device is missing or failed.\n";
}

std::string helpFor(const Command& command) {
  std::string usage;
  std::string rows;
  for (const Option& option : command.start().options) {
    std::string spelling = option.name() + (option.value.empty() ? "" : " " + option.value);
    if (option.isPositional()) {
      if (option.count != Option::Count::one) spelling += "...";
      usage += option.isRequired ? " " + spelling : " [" + spelling + "]";
    } else if (option.isRequired) {
      usage += " " + spelling;
    }
    if (!option.shortName().empty()) spelling.insert(0, option.shortName() + ", ");
    rows += helpRow(spelling, option.help);
  }
  return fmt::format("{}\n\nUsage: milane {}{} [OPTIONS]\n\n{}{}\n{}\n", command.summary,
                     command.name, usage, rows, helpRow("-h, --help", helpOnHelp), command.details);
}

}  // namespace milane::cli
