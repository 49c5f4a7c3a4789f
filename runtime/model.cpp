#include "milane/model.h"

#include <algorithm>

#include "codegen/folder/manifest.h"
#include "milane/read.h"
#include "runtime/ane/device_program.h"
#include "runtime/ane/host.h"
#include "runtime/ane/machine.h"
#include "runtime/compile/driver.h"
#include "runtime/model_impl.h"
#include "support/diagnostics.h"
#include "target/sim/methods.h"

namespace milane {

using runtime::Plan;
using runtime::Plans;

namespace {

[[noreturn]] void failNoDevice(const std::string& reason) {
  Diagnostic error = makeError({}, Code::noDevice, "cannot run on the Neural Engine: {}", reason);
  error.fix = "run on the simulator or the CPU instead, with --device sim or --device cpu";
  throw DeviceError({std::move(error)});
}

/// Whether to use the Neural Engine. Throws DeviceError if it is demanded and missing.
bool choosesAne(Device wanted) {
  if (wanted == Device::cpu || wanted == Device::sim) return false;
  const std::optional<std::string> obstacle = whyNoAne();
  if (obstacle && wanted == Device::ane) failNoDevice(*obstacle);
  return !obstacle;
}

std::string simulatorDescription(const Plan& plan, Chip chip) {
  std::vector<const ir::Function*> functions;
  for (const Step& step : plan.steps) {
    if (!plan.target || step.device == Device::ane)
      functions.push_back(&step.program.module().function());
  }
  const std::string inexact = target::sim::inexactOps(functions, chip);
  return fmt::format("sim (milane's simulator of {}{}{})", toString(chip),
                     inexact.empty() ? "" : ", in which ", inexact);
}

std::string routeDescription(const runtime::LoadedPlan& loaded, Route route) {
  const std::optional<coreml::ComputePlan> computePlan = loaded.computePlan();
  std::string text = tools::aneDescription();
  if (computePlan && !runtime::isOnAne(*computePlan)) text = "cpu (Core ML's), not " + text;
  text += fmt::format(", {} route", toString(route));
  if (loaded.forms.procedures) text += ", weights shared by functions";
  if (loaded.forms.states) text += ", native state";
  if (loaded.forms.positions) text += ", run-time positions";
  if (route != Route::coreMl) return text;
  return text + (computePlan ? "; Core ML plans " + computePlan->summary()
                             : "; Core ML does not tell where it runs the ops");
}

Plans plansFor(const Program& program, const ModelOptions& options) {
  if (!choosesAne(options.device)) return Plans::asWritten(program, options.function);
  return runtime::compileToSteps(program,
                                 {.function = options.function, .onWarning = options.onWarning},
                                 runtime::Sizes::asDeclared);
}

bool hasAneStep(const Plan& plan) {
  return std::ranges::count(plan.steps, Device::ane, &Step::device) > 0;
}

}  // namespace

std::string_view toString(Device device) {
  constexpr std::string_view names[] = {"auto", "cpu", "ane", "sim"};
  return names[static_cast<int>(device)];
}

Model::Impl::Impl(Plans given, const ModelOptions& options)
    : plans(std::move(given)),
      placement{.route = options.route, .needsAne = options.device == Device::ane},
      askedTarget(options.target),
      slots_(plans.all.size()) {
  const std::size_t first = options.function.empty() ? 0 : plans.find(options.function);
  const bool suitsAne = llvm::any_of(plans.all, hasAneStep);
  if (choosesAne(options.device) && suitsAne) placement.device = Device::ane;
  if (options.device == Device::ane && !suitsAne) failNoDevice("no op of this model can go to it");
  if (options.device == Device::sim) {
    placement.device = Device::sim;
    placement.simulated = ane::chipFor(options.target ? options.target : plans.all.front().target);
  }
  if (placement.device == Device::ane && placement.route == Route::automatic)
    placement.route = tools::chosenRoute();
  if (placement.device == Device::ane && options.function.empty()) loadFunctionsTogether();
  const std::optional<coreml::ComputePlan> computePlan = loaded(first).computePlan();
  isElsewhere = !placement.needsAne && computePlan && !runtime::isOnAne(*computePlan);

  // What the device is recorded to allow also bounds the threads of `runAsync` on the CPU.
  int depth = ane::usualQueueDepth;
  for (const runtime::StepRunner& runner : loaded(first).runners) {
    if (runner.program()) depth = std::min(depth, runner.program()->queueDepth());
  }
  turnstile = std::make_unique<runtime::Turnstile>(depth);
}

void Model::Impl::loadFunctionsTogether() {
  // Each with its default shapes. The others may be hundreds, and most are never run.
  std::vector<Plan> defaults;
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < plans.all.size(); ++i) {
    if (i > 0 && plans.all[i].function == plans.all[i - 1].function) continue;
    defaults.push_back(plans.all[i]);
    places.push_back(i);
  }
  if (defaults.size() < 2) return;
  runtime::LoadedPlans together = runtime::loadTogether(defaults, placement);
  for (auto&& [place, plan] : llvm::zip(places, together)) slots_[place].plan = std::move(plan);
}

const runtime::LoadedPlan& Model::Impl::loaded(std::size_t index) const {
  Slot& slot = slots_[index];
  const std::lock_guard lock(slot.loading);
  if (!slot.plan) slot.plan = runtime::loadPlan(plans.all[index], placement);
  return *slot.plan;
}

const Plan& Model::Impl::plan(std::size_t index) const {
  const std::lock_guard lock(slots_[index].loading);
  return slots_[index].plan ? slots_[index].plan->plan : plans.all[index];
}

Plans runtime::ModelAccess::loadAll(const Model& model) {
  Plans plans = model.impl_->plans;
  for (std::size_t i = 0; i < plans.all.size(); ++i) plans.all[i] = model.impl_->loaded(i).plan;
  return plans;
}

Model runtime::ModelAccess::movedTo(const Model& model, Device device) {
  const Model::Impl& from = *model.impl_;
  if (!model.target() && choosesAne(device))
    fail({}, Code::badOption, "this model is not compiled, so it cannot move to the Neural Engine");
  Model moved = model;
  moved.impl_ = std::make_shared<Model::Impl>(
      from.plans,
      ModelOptions{.device = device, .route = from.placement.route, .target = from.askedTarget});
  return moved;
}

Model::Model(std::shared_ptr<const Impl> impl, std::string_view function) : impl_(std::move(impl)) {
  if (!function.empty() || impl_->plans.hasDefault) selected_ = impl_->plans.find(function);
}

Model::Model(const Program& program, const ModelOptions& options)
    : Model(std::make_shared<Impl>(plansFor(program, options), options), options.function) {}

Model Model::open(const std::filesystem::path& path, const ModelOptions& options) {
  if (!codegen::isCompiledFolder(path)) {
    return Model(load(path, {.onWarning = options.onWarning}), options);
  }
  return {std::make_shared<Impl>(Plans::read(path, options.onWarning), options), options.function};
}

Model compile(const Program& program, const CompileOptions& options) {
  const ModelOptions running{
      .device = options.device, .route = options.route, .target = options.target};
  Model model(std::make_shared<Model::Impl>(
                  runtime::compileToSteps(program, options, runtime::Sizes::fixed), running),
              {});
  if (model.device() == Device::ane) runtime::ModelAccess::loadAll(model);
  return model;
}

std::size_t Model::selected() const { return selected_ ? *selected_ : impl_->plans.find({}); }

std::vector<std::string> Model::functions() const {
  std::vector<std::string> names;
  for (const Plan& plan : impl_->plans.all) {
    if (names.empty() || names.back() != plan.function) names.push_back(plan.function);
  }
  return names;
}

Model Model::select(std::string_view function, const InputShapes& shapes) const {
  Model other = *this;
  other.selected_ = impl_->plans.find(function, shapes);
  return other;
}

std::vector<InputShapes> Model::shapes() const {
  const std::string& function = impl_->plans.all[selected()].function;
  std::vector<InputShapes> sets;
  for (const Plan& plan : impl_->plans.all) {
    if (plan.function != function) continue;
    InputShapes& set = sets.emplace_back();
    for (const Port& port : plan.inputs) set[port.name] = port.shape;
  }
  return sets;
}

const Metadata& Model::metadata() const { return impl_->plans.metadata; }
const std::vector<Port>& Model::inputs() const { return impl_->plans.all[selected()].inputs; }
const std::vector<Port>& Model::outputs() const { return impl_->plans.all[selected()].outputs; }
const std::vector<Step>& Model::steps() const { return impl_->plan(selected()).steps; }
std::optional<Chip> Model::target() const { return impl_->plans.all.front().target; }
Device Model::device() const { return impl_->isElsewhere ? Device::cpu : impl_->placement.device; }

std::string Model::deviceDescription() const {
  const runtime::Placement& placement = impl_->placement;
  if (placement.device == Device::cpu) return "cpu (milane's interpreter)";
  const std::size_t index = selected_.value_or(0);
  const Plan& plan = placement.simulated ? impl_->plan(index) : impl_->loaded(index).running;
  std::string text = placement.simulated ? simulatorDescription(plan, *placement.simulated)
                                         : routeDescription(impl_->loaded(index), placement.route);
  if (const auto onCpu = std::ranges::count(plan.steps, Device::cpu, &Step::device);
      onCpu > 0 && target()) {
    return fmt::format("{}; {} of {} steps on cpu", text, onCpu, plan.steps.size());
  }
  return text;
}

Tensors Model::run(const Tensors& inputs, const WarningHandler& onWarning) const {
  const runtime::Turn turn(*impl_->turnstile);
  return impl_->loaded(impl_->plans.findFor(selected(), inputs)).run(inputs, onWarning);
}

std::future<Tensors> Model::runAsync(Tensors inputs, WarningHandler onWarning) const {
  const auto task = [](const Model& model, runtime::Turn&& waited, const Tensors& given,
                       const WarningHandler& handler) {
    const runtime::Turn turn(std::move(waited));  // It ends with the run, not with the future.
    const Impl& impl = *model.impl_;
    return impl.loaded(impl.plans.findFor(model.selected(), given)).run(given, handler);
  };
  return std::async(std::launch::async, task, *this, runtime::Turn(*impl_->turnstile),
                    std::move(inputs), std::move(onWarning));
}

void Model::save(const std::filesystem::path& folder) const {
  Plans plans = impl_->plans;
  for (std::size_t i = 0; i < plans.all.size(); ++i) plans.all[i] = impl_->plan(i);
  plans.save(folder);
}

}  // namespace milane
