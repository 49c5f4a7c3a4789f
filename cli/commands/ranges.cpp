#include "milane/ranges.h"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "commands.h"
#include "milane/read.h"
#include "terminal.h"
#include "tools/ports.h"

namespace milane::cli {
namespace {

struct RangesArguments {
  std::string model;
  std::string inputs;
  std::optional<Chip> target;
  std::string function;
  bool all = false;
  bool denyWarnings = false;
};

Options optionsOf(RangesArguments& arguments) {
  return {
      modelArgument(arguments.model),
      path("--inputs", "IN.npz", "As for run", arguments.inputs),
      targetOption("m1..m6, a14..a19 or h13..h18. Default: m1, the strictest", arguments.target),
      functionOption(arguments.function),
      flag("--all", "Show every warning, not the first five of each kind", arguments.all),
      flag("--deny-warnings", "Fail if anything is found", arguments.denyWarnings)};
}

constexpr std::size_t mostShown = 5;

void printHeadroom(const std::vector<ValueRange>& values) {
  const auto shown = std::span(values).first(std::min(values.size(), mostShown));
  if (shown.empty()) return;
  print(fmt::format("{:>12}{:>9}{:>12}{:>7}  {}\n", "Largest", "Ceiling", "Headroom", "Line",
                    "Value"));
  for (const auto& [name, line, largest, ceiling] : shown) {
    print(fmt::format("{:>12.6g}{:>9}{:>12}{:>7}  {}\n", largest, ceiling,
                      largest == 0 ? "-" : fmt::format("{:.4g}x", ceiling / largest), line, name));
  }
}

void run(const RangesArguments& arguments) {
  const Program program = load(arguments.model, {.onWarning = report});
  const Chip target = arguments.target.value_or(Chip::m1);
  const Tensors inputs = inputsFor(tools::inputsOf(program, arguments.function), arguments.inputs);
  const Ranges ranges =
      measureRanges(program, inputs, {.target = target, .function = arguments.function});
  std::map<std::string, std::size_t> counts;
  for (const Diagnostic& finding : ranges.warnings) {
    if (++counts[finding.code] <= mostShown || arguments.all) report(finding);
  }
  printHeadroom(ranges.values);

  const std::size_t total = ranges.warnings.size();
  const std::string_view chip = toString(target);
  if (total == 0) return print(fmt::format("No known problem on {} with these inputs.\n", chip));
  print(fmt::format("{} for {} with these inputs{}:\n", countOf(total, "warning"), chip,
                    arguments.denyWarnings ? ", denied by --deny-warnings" : ""));
  for (const auto& [code, count] : counts) {
    const bool hidesSome = count > mostShown && !arguments.all;
    print(fmt::format("  {} {}{}\n", count, code, hidesSome ? " (--all shows every one)" : ""));
  }
  if (arguments.denyWarnings) throw AlreadyReported{};
}

}  // namespace

const Command rangesCommand{
    "ranges", "Find the values that overflow or diverge in fp16 on the ANE",
    "Runs the model on the CPU in fp32 and in fp16, and holds each value against the ceilings\n"
    "that are recorded for the chip. The answer holds for these inputs only.\n\n"
    "Example:\n  milane ranges encoder.mlmodelc --inputs in.npz --target m4",
    start<RangesArguments, optionsOf, run>};

}  // namespace milane::cli
