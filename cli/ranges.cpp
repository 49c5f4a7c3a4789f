#include "milane/ranges.h"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "commands.h"
#include "inputs.h"
#include "milane/read.h"
#include "terminal.h"

namespace milane::cli {
namespace {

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

}  // namespace

void rangesCommand(const RangesArguments& arguments) {
  const Program program = load(arguments.model, {.onWarning = report});
  const Model model(program, {.device = Device::cpu, .function = arguments.function});
  const Ranges ranges = measureRanges(program, inputsFor(model, arguments.inputs),
                                      {.target = arguments.target, .function = arguments.function});
  std::map<std::string, std::size_t> counts;
  for (const Diagnostic& finding : ranges.findings) {
    if (++counts[finding.code] <= mostShown || arguments.all) report(finding);
  }
  printHeadroom(ranges.values);

  const std::size_t total = ranges.findings.size();
  const std::string_view chip = toString(arguments.target);
  if (total == 0) return print(fmt::format("No known problem on {} with these inputs.\n", chip));
  print(fmt::format("{} warning{} for {} with these inputs{}:\n", total, total == 1 ? "" : "s",
                    chip, arguments.denyWarnings ? ", denied by --deny-warnings" : ""));
  for (const auto& [code, count] : counts) {
    const bool hidesSome = count > mostShown && !arguments.all;
    print(fmt::format("  {} {}{}\n", count, code, hidesSome ? " (--all shows every one)" : ""));
  }
  if (arguments.denyWarnings) throw AlreadyReported{};
}

}  // namespace milane::cli
