#include "runtime/plan_loader.h"

#include <numeric>

#include "ir/ports.h"
#include "passes/analysis/depth.h"
#include "passes/ane/partition.h"
#include "passes/ane/support.h"
#include "runtime/ane/device_program.h"
#include "runtime/ane/errors.h"
#include "runtime/forms/native_plan.h"
#include "runtime/forms/procedures.h"
#include "runtime/route_choice.h"
#include "support/files/temporary_folder.h"
#include "target/limits.h"

namespace milane::runtime {
namespace {

using Groups = std::vector<std::vector<std::size_t>>;

/// With `needsAne`, throws unless it has the work on the Neural Engine.
std::optional<coreml::ComputePlan> computePlanOf(const coreml::Package& package,
                                                 const std::string& function, bool needsAne,
                                                 const Location& location) {
  std::optional<coreml::ComputePlan> plan;
  try {
    plan = package.plan(function);
  } catch (const ane::Hang&) {
    throw;
  } catch (const DeviceError&) {
    if (needsAne) throw;
  }
  if (!needsAne || (plan && isOnAne(*plan))) return plan;
  Diagnostic error = makeError(
      location, Code::noDevice, "cannot run on the Neural Engine: {}",
      plan ? "Core ML would do the work elsewhere. It plans " + plan->summary()
           : "Core ML may use the CPU instead, and it does not tell, as before macOS 14.4");
  error.fix = "use another --route, or --device auto to let Core ML choose";
  throw DeviceError({std::move(error)});
}

/// A runner for each of `steps`, which become the functions of one program. `isAsStored` says that
/// there is one, whose folder has its very text.
std::vector<StepRunner> loadAsOne(std::span<const StepSource> steps, bool isAsStored,
                                  const Placement& placement, ane::Fallback fallback) {
  std::vector<StepRunner> runners;
  if (placement.route == Route::coreMl) {
    const Location& location = steps.front().program.module().function().location;
    const coreml::Package package(joinProcedures(steps), location);
    for (const StepSource& step : steps) {
      const std::string name = procedureName(runners.size());
      runners.emplace_back(step.program.module().function(), name, package,
                           computePlanOf(package, name, placement.needsAne, location));
    }
    return runners;
  }
  // Apple's compiler reads files.
  std::filesystem::path folder = steps.front().folder;
  std::optional<TemporaryFolder> scratch;
  if (!isAsStored) {
    folder = scratch.emplace(ane::stagingFolder()).path() / "step-ane";
    stageProcedures(steps, folder);
  }
  const auto program =
      std::make_shared<const ane::DeviceProgram>(folder, placement.route, fallback);
  for (const StepSource& step : steps)
    runners.emplace_back(step.program.module().function(), procedureName(runners.size()), program);
  return runners;
}

StepSource sourceOf(const Plan& plan, std::size_t step) {
  return {plan.steps[step].program, step < plan.stepFolders.size() ? plan.stepFolders[step] : ""};
}

/// Plans in the forms that suit them, and their ANE steps in order.
struct Reformed {
  /// Takes those of `allowed` that change a plan, and that work by `route`.
  Reformed(std::span<const Plan> plans, Forms allowed, Route route) {
    for (const Plan& plan : plans) {
      Plan& form = running.emplace_back(plan);
      Forms& taken = forms.emplace_back();
      const auto apply = [&](bool Forms::* which, std::optional<Plan> (*change)(const Plan&)) {
        std::optional<Plan> changed = allowed.*which ? change(form) : std::nullopt;
        if (!changed || !takes(route, which)) return;
        form = *std::move(changed);
        taken.*which = isNative = true;
      };
      apply(&Forms::positions, withPositions);
      apply(&Forms::states, withNativeStates);
      for (std::size_t i = 0; i < form.steps.size(); ++i) {
        if (form.steps[i].device == Device::ane) steps.push_back(sourceOf(form, i));
      }
    }
  }

  LoadedPlans load(std::span<const Plan> plans, const Groups& groups, const Placement& placement,
                   ane::Fallback fallback = ane::Fallback::exists) {
    std::vector<std::optional<StepRunner>> onAne(steps.size());
    std::vector<bool> isShared(steps.size());
    for (const std::vector<std::size_t>& group : groups) {
      std::vector<StepSource> members;
      members.reserve(group.size());
      for (const std::size_t step : group) members.push_back(steps[step]);
      std::vector<StepRunner> runners = loadAsOne(members, false, placement, fallback);
      for (auto&& [step, runner] : llvm::zip(group, runners)) {
        onAne[step].emplace(std::move(runner));
        isShared[step] = group.size() > 1;
      }
    }
    LoadedPlans loaded;
    std::size_t next = 0;
    for (auto&& [plan, form, taken] : llvm::zip(plans, running, forms)) {
      std::vector<StepRunner> runners;
      for (const Step& step : form.steps) {
        if (step.device != Device::ane) {
          runners.emplace_back(step.program.module(), std::nullopt);
          continue;
        }
        taken.procedures |= isShared[next];
        runners.push_back(*std::move(onAne[next++]));
      }
      loaded.push_back(std::make_unique<LoadedPlan>(plan, form, std::move(runners), taken));
    }
    return loaded;
  }

  /// Empty if Apple does not take it.
  LoadedPlans tryToLoad(std::span<const Plan> plans, const Groups& groups,
                        const Placement& placement) try {
    return load(plans, groups, placement);
  } catch (const ane::Hang&) {
    throw;
  } catch (const DeviceError&) {
    return {};  // If the cause is not the form, the plain one shows it.
  }

  std::vector<Plan> running;
  std::vector<Forms> forms;
  std::vector<StepSource> steps;
  bool isNative = false;
};

constexpr Forms nativeForms{.states = true, .positions = true};

/// Returns false if there is no reason to think that the halves would fare better.
bool halve(Plan& plan, std::size_t index) {
  const Program whole = plan.steps[index].program;
  const auto isComputed = [](const ir::Operation& op) { return !passes::isStoredConstant(&op); };
  if (passes::depthOf(whole.module().function().body, isComputed) <= target::longestChain)
    return false;
  ir::NamePool names;
  for (const Port& port : plan.inputs) names.claim(port.name);
  for (const Step& step : plan.steps) {
    for (const Port& port : ir::outputPorts(step.program.module().function()))
      names.claim(port.name);
  }
  std::vector<Step> halves;
  for (passes::PlannedStep& half : passes::halve(whole.module(), names)) {
    halves.push_back({half.onAne ? Device::ane : Device::cpu, Program(std::move(half.module))});
  }
  if (std::ranges::count(halves, Device::ane, &Step::device) < 2) return false;
  const auto at = static_cast<std::ptrdiff_t>(index);
  plan.steps.insert(plan.steps.erase(plan.steps.begin() + at), halves.begin(), halves.end());
  plan.stepFolders.insert(plan.stepFolders.erase(plan.stepFolders.begin() + at), halves.size(), {});
  return true;
}

std::unique_ptr<const LoadedPlan> loadPlain(Plan plan, const Placement& placement) {
  plan.stepFolders.resize(plan.steps.size());
  std::vector<StepRunner> runners;
  while (runners.size() < plan.steps.size()) {
    const Step& step = plan.steps[runners.size()];
    if (placement.device != Device::ane || step.device != Device::ane) {
      const bool isForAne = !plan.target || step.device == Device::ane;
      runners.emplace_back(step.program.module(), isForAne ? placement.simulated : std::nullopt);
      continue;
    }
    try {
      const StepSource source = sourceOf(plan, runners.size());
      runners.push_back(std::move(
          loadAsOne({&source, 1}, !source.folder.empty(), placement, ane::Fallback::none).front()));
    } catch (const ane::CompilerRefusal&) {
      if (!halve(plan, runners.size())) throw;
    }
  }
  return std::make_unique<LoadedPlan>(plan, plan, std::move(runners), Forms());
}

}  // namespace

std::unique_ptr<const LoadedPlan> loadPlan(const Plan& plan, const Placement& placement) {
  if (placement.device != Device::ane) return loadPlain(plan, placement);
  Reformed reformed({&plan, 1}, nativeForms, placement.route);
  if (reformed.isNative) {
    Groups apart;
    for (std::size_t i = 0; i < reformed.steps.size(); ++i) apart.push_back({i});
    LoadedPlans loaded = reformed.tryToLoad({&plan, 1}, apart, placement);
    if (!loaded.empty()) return std::move(loaded.front());
  }
  return loadPlain(plan, placement);
}

LoadedPlans loadTogether(std::span<const Plan> plans, const Placement& placement) {
  for (const Forms allowed : {nativeForms, Forms()}) {
    Reformed reformed(plans, allowed, placement.route);
    const Groups groups = groupByWeights(reformed.steps);
    if (groups.size() == reformed.steps.size() || !takes(placement.route, &Forms::procedures))
      break;
    LoadedPlans loaded = reformed.tryToLoad(plans, groups, placement);
    if (!loaded.empty() || !reformed.isNative) return loaded;
  }
  return {};
}

LoadedPlans loadAsProcedures(std::span<const Plan> plans, Route route, Forms forms) {
  Reformed asGiven(plans, {}, route);
  Groups all(1, std::vector<std::size_t>(asGiven.steps.size()));
  std::iota(all[0].begin(), all[0].end(), 0);
  return asGiven.load(plans, all, {Device::ane, route},
                      forms == Forms() ? ane::Fallback::none : ane::Fallback::exists);
}

bool isOnAne(const coreml::ComputePlan& plan) {
  constexpr double leastShare = 0.9;
  return plan.shareOnAne() >= leastShare;
}

}  // namespace milane::runtime
