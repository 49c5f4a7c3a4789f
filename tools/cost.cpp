#include "tools/cost.h"

#include "codegen/folder/manifest.h"
#include "milane/read.h"
#include "runtime/ane/host.h"
#include "runtime/compile/plan.h"
#include "support/diagnostics.h"
#include "support/json_writer.h"
#include "target/speeds.h"

namespace milane::tools {
namespace {

Cost costOfSteps(const std::filesystem::path& folder, const CostOptions& options) {
  const auto plans = runtime::Plans::read(folder, options.onWarning, Checks::types);
  const runtime::Plan& plan = plans.all[plans.find(options.function, options.shapes)];
  Cost cost = costOf(plan.steps, options.target.value_or(plan.target.value_or(Chip::m1)));
  cost.function = plan.function;
  return cost;
}

Json countsOf(const Statistics& statistics, bool isEstimated) {
  Json seconds;
  if (const auto& estimate = statistics.estimate; estimate && isEstimated) {
    seconds = {{"total", estimate->total()},
               {"dispatch", estimate->dispatch},
               {"arithmetic", estimate->arithmetic},
               {"weights", estimate->weights},
               {"activations", estimate->activations}};
  }
  return {{"ops", statistics.ops},
          {"ops_by_kind", statistics.opsByKind},
          {"multiply_accumulates", orNull(statistics.multiplyAccumulates)},
          {"weight_bytes", statistics.weightBytes},
          {"padding_bytes", orNull(statistics.paddingBytes)},
          {"port_padding_bytes", orNull(statistics.portPaddingBytes)},
          {"estimated_seconds", seconds}};
}

}  // namespace

Cost costOf(std::span<const Step> steps, Chip target) {
  Cost cost{.target = target, .function = {}, .steps = {}, .total = {}};
  for (const Step& each : steps) {
    Statistics step = statistics(each.program, {.target = target});
    if (each.device != Device::ane) {
      step.paddingBytes = step.portPaddingBytes = 0;
      step.estimate = Estimate{};
    }
    cost.total += step;
    cost.steps.push_back({each.device, std::move(step)});
  }
  return cost;
}

Cost costOf(const std::filesystem::path& model, const CostOptions& options) {
  if (codegen::isCompiledFolder(model)) return costOfSteps(model, options);
  const Program program = load(
      model, {.checks = Checks::types, .onWarning = options.onWarning, .shapes = options.shapes});
  const Chip target = ane::chipFor(options.target);
  const std::string& function = program.module().function(options.function).name;
  return {target, function, {}, statistics(program, {target, function, options.shapes})};
}

std::string toJson(const Cost& cost) {
  Json steps = Json::array();
  for (const auto& [device, statistics] : cost.steps) {
    steps.push_back({{"device", toString(device)}});
    steps.back().update(countsOf(statistics, device == Device::ane));
  }
  Json figures = Json::array();
  for (const auto& [name, value, unit, measuredOn] : target::figuresFor(cost.target)) {
    figures.push_back(
        {{"name", name}, {"value", value}, {"unit", unit}, {"measured_on", toString(measuredOn)}});
  }
  return jsonText({{"version", 1},
                   {"target", toString(cost.target)},
                   {"function", cost.function},
                   {"total", countsOf(cost.total, true)},
                   {"steps", steps},
                   {"figures", figures}});
}

}  // namespace milane::tools
