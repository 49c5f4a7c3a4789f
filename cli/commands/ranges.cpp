#include "milane/ranges.h"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "commands.h"
#include "milane/read.h"
#include "passes/analysis/ranges/extent.h"
#include "support/printable.h"
#include "terminal.h"
#include "tools/ports.h"
#include "tools/progress.h"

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
      modelOrCompiledArgument(arguments.model),
      path("--inputs", "IN.npz", "As for run", arguments.inputs),
      targetOption(
          "m1..m6, a14..a19 or h13..h18. Default: a compiled folder's, else m1, the strictest",
          arguments.target),
      functionOption(arguments.function),
      flag("--all", "Show every warning, and the faults that are cured or harmless", arguments.all),
      flag("--deny-warnings", "Fail if there is a warning", arguments.denyWarnings)};
}

constexpr std::size_t mostShown = 5;

/// Leaves out the values whose faults are cured, which would hide the others.
void printHeadroom(const Ranges& ranges) {
  std::vector<ValueRange> values = ranges.values;
  std::erase_if(values, [&](const ValueRange& value) {
    return value.largest > value.ceiling &&
           std::ranges::any_of(ranges.cured, [&](const Diagnostic& fault) {
             return fault.position.line == value.line;
           });
  });
  const auto shown = std::span(values).first(std::min(values.size(), mostShown));
  if (shown.empty()) return;
  print(fmt::format("{:>12}{:>9}{:>12}{:>7}  {}\n", "Largest", "Ceiling", "Headroom", "Line",
                    "Value"));
  for (const auto& [name, line, largest, ceiling] : shown) {
    print(fmt::format("{:>12.6g}{:>9}{:>12}{:>7}  {}\n", largest, ceiling,
                      largest == 0 ? "-" : fmt::format("{:.4g}x", ceiling / largest), line, name));
  }
}

std::pair<Ranges, Chip> measure(const RangesArguments& arguments) {
  if (tools::isCompiledFolder(arguments.model)) {
    const Model model =
        Model::open(arguments.model,
                    {.device = Device::cpu, .function = arguments.function, .onWarning = report});
    const Chip target = arguments.target.value_or(model.target().value_or(Chip::m1));
    return {
        measureRanges(model, tools::loadInputs(model.inputs(), arguments.inputs, report), target),
        target};
  }
  const auto [program, inputs] =
      tools::loadWithInputs(arguments.model, arguments.function, arguments.inputs, report);
  const Chip target = arguments.target.value_or(Chip::m1);
  return {measureRanges(program, inputs, {.target = target, .function = arguments.function}),
          target};
}

/// As in "7 fp16-overflow, from line 12; 1 ane-nan at line 30".
std::string summaryOf(const std::vector<Diagnostic>& faults) {
  std::string text;
  for (auto fault = faults.begin(); fault != faults.end(); ++fault) {
    if (std::ranges::find(faults, fault->code, &Diagnostic::code) != fault) continue;
    const auto count = std::ranges::count(faults, fault->code, &Diagnostic::code);
    text += fmt::format("{}{} {}", text.empty() ? "" : "; ", count, fault->code);
    if (const int line = fault->position.line) {
      text += fmt::format(" {} line {}", count > 1 ? "from" : "at", line);
    }
  }
  return text;
}

void setApart(std::string_view title, const std::vector<Diagnostic>& faults, bool showsAll) {
  if (faults.empty()) return;
  print(fmt::format("{}: {}.\n", title, summaryOf(faults)));
  for (Diagnostic fault : std::span(faults).first(showsAll ? faults.size() : 0)) {
    fault.severity = Severity::note;
    report(fault);
  }
}

void printErrors(const Ranges& ranges) {
  print("Against fp32, on the simulator:\n");
  for (std::size_t i = 0; i < ranges.compiled.size(); ++i) {
    const auto& [name, error] = ranges.compiled[i];
    print(fmt::format("  {} is off by {}{}\n", printable(name), passes::percentText(error),
                      ranges.asWritten.empty()
                          ? ""
                          : fmt::format(" once compiled, and by {} as it is written",
                                        passes::percentText(ranges.asWritten[i].error))));
  }
}

void run(const RangesArguments& arguments) {
  tools::Progress progress;
  progress.show("Measuring " + arguments.model);
  const auto [ranges, target] = measure(arguments);
  std::map<std::string, std::size_t> counts;
  bool hidesSome = false;
  for (const Diagnostic& finding : ranges.warnings) {
    const bool shows = ++counts[finding.code] <= mostShown || arguments.all;
    if (shows) report(finding);
    hidesSome |= !shows;
  }
  printHeadroom(ranges);
  setApart("`compile` cures", ranges.cured, arguments.all);
  setApart("No output is changed by", ranges.harmless, arguments.all);
  setApart("The simulator may be too forgiving of", ranges.doubts, arguments.all);

  const std::size_t total = ranges.warnings.size();
  if (total == 0) {
    print(fmt::format("No known problem on {} with these inputs{}.\n", toString(target),
                      ranges.cured.empty() ? "" : ", once it is compiled"));
  } else {
    print(fmt::format("{} for {} with these inputs{}: {}{}.\n", countOf(total, "warning"),
                      toString(target), arguments.denyWarnings ? ", denied by --deny-warnings" : "",
                      summaryOf(ranges.warnings), hidesSome ? " (--all shows every one)" : ""));
  }
  printErrors(ranges);
  if (arguments.denyWarnings && total > 0) throw AlreadyReported{};
}

}  // namespace

const Command rangesCommand{
    "ranges", "Find the values that overflow or diverge in fp16 on the ANE",
    "Runs the model in fp32 and on the simulator of the chip, names the ops that go wrong there,\n"
    "and gives the error of each output. The answer holds for these inputs only.\n\n"
    "Example:\n  milane ranges encoder.mlmodelc --inputs in.npz --target m4",
    start<RangesArguments, optionsOf, run>};

}  // namespace milane::cli
