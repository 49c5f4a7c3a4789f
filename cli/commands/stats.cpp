#include <algorithm>

#include <fmt/format.h>

#include "commands.h"
#include "target/speeds.h"
#include "terminal.h"
#include "tools/cost.h"

namespace milane::cli {
namespace {

struct StatsArguments {
  std::string model;
  tools::CostOptions options{.onWarning = report};
  Format format = Format::text;
};

Options optionsOf(StatsArguments& arguments) {
  return {modelOrCompiledArgument(arguments.model),
          targetOption("Default: a compiled folder's, else this machine's, else m1",
                       arguments.options.target),
          functionOption(arguments.options.function), shapeOption(arguments.options.shapes),
          textOrJsonOption("text (the default) or json", arguments.format)};
}

/// "1,234,567".
std::string grouped(std::optional<std::int64_t> count) {
  if (!count) return "unknown";
  std::string text = std::to_string(*count);
  for (auto at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

std::string timeOf(const Statistics& statistics) {
  return statistics.estimate ? milliseconds(statistics.estimate->total()) : "unknown";
}

void row(std::string_view name, std::string_view value, std::string_view remark = {}) {
  print(fmt::format("{:<32}{:>18}{}{}\n", name, value, remark.empty() ? "" : "  ", remark));
}

void printCounts(const Statistics& total) {
  row("Ops", grouped(total.ops));
  std::vector<std::pair<std::string, std::int64_t>> kinds(total.opsByKind.begin(),
                                                          total.opsByKind.end());
  std::ranges::stable_sort(kinds, std::greater(), [](const auto& kind) { return kind.second; });
  for (const auto& [kind, count] : kinds) row("  " + kind, grouped(count));
  row("Multiply-accumulates", grouped(total.multiplyAccumulates));
  row("Weight bytes", grouped(total.weightBytes));
  row("Bytes lost to row padding", grouped(total.paddingBytes));
  row("  at inputs and outputs", grouped(total.portPaddingBytes));
}

void printSteps(const std::vector<tools::StepCost>& steps) {
  const auto line = [](const auto&... cells) {
    print(fmt::format("{:<5}{:<7}{:>7}{:>22}{:>16}{:>15}{:>14}\n", cells...));
  };
  print("\n");
  line("Step", "Device", "Ops", "Multiply-accumulates", "Weight bytes", "Padding bytes",
       "Estimate");
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Statistics& step = steps[i].statistics;
    const bool onAne = steps[i].device == Device::ane;
    line(i, toString(steps[i].device), grouped(step.ops), grouped(step.multiplyAccumulates),
         grouped(step.weightBytes), onAne ? grouped(step.paddingBytes) : "-",
         onAne ? timeOf(step) : "-");
  }
}

void printEstimate(const tools::Cost& cost) {
  print("\n");
  row(fmt::format("Estimated time on {}", toString(cost.target)), timeOf(cost.total),
      cost.steps.empty() ? "if every op ran on the ANE, as written" : "for the ANE steps only");
  if (const auto& estimate = cost.total.estimate) {
    row("  dispatch", milliseconds(estimate->dispatch));
    row("  ops bound by arithmetic", milliseconds(estimate->arithmetic));
    row("  ops bound by weights", milliseconds(estimate->weights));
    row("  ops bound by activations", milliseconds(estimate->activations));
  }
  print("\nThis is a roofline estimate. It rests on others' measurements:\n");
  for (const target::Figure& figure : target::figuresFor(cost.target)) {
    std::string name(figure.name);
    std::ranges::replace(name, '_', ' ');
    row("  " + name, fmt::format("{} {}", figure.value, figure.unit),
        figure.measuredOn == cost.target
            ? ""
            : fmt::format("borrowed from {}", toString(figure.measuredOn)));
  }
}

void run(const StatsArguments& arguments) {
  const tools::Cost cost = tools::costOf(arguments.model, arguments.options);
  if (arguments.format == Format::json) return print(tools::toJson(cost));
  printCounts(cost.total);
  if (!cost.steps.empty()) printSteps(cost.steps);
  printEstimate(cost);
  if (!cost.total.estimate || !cost.total.multiplyAccumulates || !cost.total.paddingBytes) {
    print(
        "\nWhat is unknown depends on a `?`, on an unknown op, or on how often a block runs.\n"
        "--shape NAME=1x128 fixes the sizes of an input.\n");
  }
}

}  // namespace

const Command statsCommand{
    "stats", "Count a model's work, and estimate its time on the ANE",
    "Opens no weight file. The time is a roofline estimate, fitted to recorded times.\n\n"
    "Example:\n  milane stats encoder.mlmodelc --target m4 --shape tokens=1x128",
    start<StatsArguments, optionsOf, run>};

}  // namespace milane::cli
