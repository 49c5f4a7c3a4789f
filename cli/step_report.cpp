#include "step_report.h"

#include <algorithm>

#include <fmt/format.h>

#include "milane/statistics.h"
#include "passes/analysis/cost/op_counts.h"
#include "runtime/model_impl.h"
#include "terminal.h"
#include "tools/ports.h"

namespace milane::cli {
namespace {

std::string describeFirst(const std::vector<Port>& ports) {
  constexpr std::size_t mostShown = 3;
  std::string text;
  for (const Port& port : std::span(ports).first(std::min(ports.size(), mostShown))) {
    text += (text.empty() ? "" : ", ") + describe(port.name, port.dtype, port.shape);
  }
  if (ports.size() > mostShown) text += fmt::format(" and {} more", ports.size() - mostShown);
  return text;
}

std::int64_t transposesIn(const Statistics& counts) {
  const auto found = counts.opsByKind.find("transpose");
  return found == counts.opsByKind.end() ? 0 : found->second;
}

void printSizes(const Statistics& before, const runtime::Plan& plan) {
  Statistics after;
  for (const Step& step : plan.steps) after += passes::opCountsOf(step.program.module().function());
  const auto row = [](std::string_view name, const auto& left, const auto& right) {
    print(fmt::format("{:<14}{:>14}{:>14}\n", name, left, right));
  };
  row("", "Before", "After");
  row("Ops", before.ops, after.ops);
  row("Transposes", transposesIn(before), transposesIn(after));
  row("Weight bytes", before.weightBytes, after.weightBytes);
}

/// The first op for each rule.
void printCauses(const std::vector<Diagnostic>& causes) {
  for (auto cause = causes.begin(); cause != causes.end(); ++cause) {
    if (std::ranges::find(causes, cause->code, &Diagnostic::code) != cause) continue;
    const auto others = std::ranges::count(causes, cause->code, &Diagnostic::code) - 1;
    print(fmt::format("      line {}: {} [{}]{}\n", cause->position.line, cause->message,
                      cause->code, others > 0 ? fmt::format(", and {} more", others) : ""));
  }
}

}  // namespace

void printSteps(const Program& source, const Model& compiled) {
  const std::vector<runtime::Plan>& plans = runtime::ModelAccess::plansOf(compiled).all;
  const ir::Module& module = source.module();
  std::size_t index = 0;
  for (const runtime::Plan& plan : plans) {
    if (plans.size() > 1) print(titleOf(plan, plans) + ":\n");
    const bool isJoined = module.joined && plan.function == module.joined->function().name;
    printSizes(passes::opCountsOf(module.function(isJoined ? "" : plan.function)), plan);
    print(fmt::format("Compiled for {} into {}.\n", toString(*compiled.target()),
                      countOf(plan.steps.size(), "step")));
    for (const auto& [device, step, causes] : plan.steps) {
      print(fmt::format("  {} {} ({}) -> ({})\n", index++, toString(device),
                        describeFirst(tools::inputsOf(step)),
                        describeFirst(tools::outputsOf(step))));
      printCauses(causes);
    }
  }
}

}  // namespace milane::cli
