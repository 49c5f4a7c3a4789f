#include "tools/cost.h"

#include <fmt/ranges.h>

#include "codegen/folder/manifest.h"
#include "codegen/folder/model_folder.h"
#include "support/diagnostics.h"
#include "support/json.h"
#include "milane/read.h"
#include "target/figures.h"
#include "runtime/ane/host.h"

namespace milane::tools {
namespace {

using ir::jsonString;

Cost costOfSteps(const std::filesystem::path& folder, const CostOptions& options) {
  const auto location = ir::Location::inFile(folder / codegen::manifestFileName);
  if (!options.shapes.empty() || (!options.function.empty() && options.function != "main")) {
    ir::fail(location, ir::Code::badOption,
             "a compiled folder's function and shapes were chosen when it was compiled");
  }
  const codegen::Manifest manifest = codegen::readManifest(folder);
  Cost cost{.function = "main", .steps = {}, .total = {}};
  try {
    cost.target = options.target ? *options.target : parseChip(manifest.target);
  } catch (const Error& error) {
    ir::fail(location, ir::Code::badManifest, "{}", error.diagnostics().front().message);
  }
  for (const auto& [onAne, path] : manifest.steps) {
    const Program program = load(path, {.checks = Checks::types, .onWarning = options.onWarning});
    Statistics step = statistics(program, {.target = cost.target});
    if (!onAne) {
      step.paddingBytes = step.portPaddingBytes = 0;
      step.estimate = Estimate{};
    }
    cost.total += step;
    cost.steps.push_back({onAne ? Device::ane : Device::cpu, std::move(step)});
  }
  return cost;
}

std::string json(std::optional<std::int64_t> count) {
  return count ? std::to_string(*count) : "null";
}

std::string json(const std::optional<Estimate>& estimate) {
  if (!estimate) return "null";
  return fmt::format(R"({{"total": {:.6g}, "dispatch": {:.6g}, "arithmetic": {:.6g}, )"
                     R"("weights": {:.6g}, "activations": {:.6g}}})",
                     estimate->total(), estimate->dispatch, estimate->arithmetic, estimate->weights,
                     estimate->activations);
}

std::string members(const Statistics& statistics, bool isEstimated) {
  std::vector<std::string> kinds;
  kinds.reserve(statistics.opsByKind.size());
  for (const auto& [kind, count] : statistics.opsByKind) {
    kinds.push_back(fmt::format("{}: {}", jsonString(kind), count));
  }
  return fmt::format(R"("ops": {}, "ops_by_kind": {{{}}}, "multiply_accumulates": {}, )"
                     R"("weight_bytes": {}, "padding_bytes": {}, "port_padding_bytes": {}, )"
                     R"("estimated_seconds": {})",
                     statistics.ops, fmt::join(kinds, ", "), json(statistics.multiplyAccumulates),
                     statistics.weightBytes, json(statistics.paddingBytes),
                     json(statistics.portPaddingBytes),
                     isEstimated ? json(statistics.estimate) : "null");
}

}  // namespace

Cost costOf(const std::filesystem::path& model, const CostOptions& options) {
  if (codegen::isCompiledFolder(model)) return costOfSteps(model, options);
  const Program program = load(model, {.checks = Checks::types, .onWarning = options.onWarning});
  const Chip target = options.target.value_or(ane::hostChip().value_or(Chip::m1));
  const std::string& function = program.module().function(options.function).name;
  return {target, function, {}, statistics(program, {target, function, options.shapes})};
}

std::string toJson(const Cost& cost) {
  std::vector<std::string> steps;
  steps.reserve(cost.steps.size());
  for (const auto& [device, statistics] : cost.steps) {
    steps.push_back(fmt::format("\n  {{\"device\": \"{}\", {}}}", toString(device),
                                members(statistics, device == Device::ane)));
  }
  std::vector<std::string> figures;
  for (const Figure& figure : figuresFor(cost.target)) {
    figures.push_back(fmt::format(
        "\n  {{\"name\": \"{}\", \"value\": {}, \"unit\": \"{}\", \"measured_on\": \"{}\"}}",
        figure.name, figure.value, figure.unit, toString(figure.measuredOn)));
  }
  return fmt::format(
      "{{\"version\": 1, \"target\": \"{}\", \"function\": {},\n\"total\": {{{}}},\n"
      "\"steps\": [{}],\n\"figures\": [{}]}}\n",
      toString(cost.target), jsonString(cost.function), members(cost.total, true),
      fmt::join(steps, ","), fmt::join(figures, ","));
}

}  // namespace milane::tools
