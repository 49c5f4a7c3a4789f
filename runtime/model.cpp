#include "milane/model.h"

#include <algorithm>

#include "codegen/folder/manifest.h"
#include "codegen/folder/model_folder.h"
#include "ir/ports.h"
#include "milane/read.h"
#include "milane/write.h"
#include "runtime/ane/device_program.h"
#include "runtime/ane/host.h"
#include "runtime/ane/machine.h"
#include "runtime/ane/program_cache.h"
#include "runtime/compile/driver.h"
#include "runtime/model_impl.h"
#include "support/diagnostics.h"
#include "support/files/temporary_folder.h"
#include "target/sim/methods.h"

namespace milane {

using runtime::Plan;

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

Plan planFor(const Program& program, const ModelOptions& options) {
  if (!choosesAne(options.device)) return Plan::asWritten(program, options.function);
  return runtime::compileToSteps(program,
                                 {.function = options.function, .onWarning = options.onWarning},
                                 runtime::Sizes::asDeclared);
}

}  // namespace

std::string_view toString(Device device) {
  constexpr std::string_view names[] = {"auto", "cpu", "ane", "sim"};
  return names[static_cast<int>(device)];
}

Model::Impl::Impl(Plan given, Device wanted, Route wantedRoute, std::optional<Chip> chip)
    : plan(std::move(given)), route(wantedRoute) {
  const bool hasAneStep = std::ranges::count(plan.steps, Device::ane, &Step::device) > 0;
  if (choosesAne(wanted) && hasAneStep) device = Device::ane;
  if (wanted == Device::ane && !hasAneStep) failNoDevice("no op of this model can go to it");
  if (wanted == Device::sim) {
    device = wanted;
    simulated = ane::chipFor(chip ? chip : plan.target);
  }
  if (device == Device::ane && route == Route::automatic) route = tools::chosenRoute();

  // Apple's compiler reads files, so a step that exists only in memory is written out for it.
  std::optional<TemporaryFolder> scratch;
  const auto folderOfStep = [&](std::size_t index) {
    if (!plan.stepFolders.empty()) return plan.stepFolders[index];
    if (!scratch) scratch.emplace(ane::stagingFolder());
    std::filesystem::path folder = scratch->path() / codegen::stepFolderName(index, true);
    milane::save(plan.steps[index].program, folder);
    return folder;
  };
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    const ir::Module& module = plan.steps[i].program.module();
    if (device == Device::ane && plan.steps[i].device == Device::ane) {
      runners.emplace_back(module.function(), folderOfStep(i), route);
    } else {
      const bool isForAne = !plan.target || plan.steps[i].device == Device::ane;
      runners.emplace_back(module, isForAne ? simulated : std::nullopt);
    }
  }

  // What the device is recorded to allow also bounds the threads of `runAsync` on the CPU.
  int depth = ane::usualQueueDepth;
  for (const runtime::StepRunner& runner : runners) {
    if (runner.program()) depth = std::min(depth, runner.program()->queueDepth());
  }
  turnstile = std::make_unique<runtime::Turnstile>(depth);
}

Tensors Model::Impl::run(const Tensors& inputs, const WarningHandler& onWarning) const {
  std::unique_ptr<runtime::Frame> frame;
  if (const std::lock_guard lock(idleFramesInUse); !idleFrames.empty()) {
    frame = std::move(idleFrames.back());
    idleFrames.pop_back();
  }
  if (!frame) frame = std::make_unique<runtime::Frame>(plan, runners);
  frame->setInputs(inputs, runtime::Frame::AbsentStates::becomeZeros);
  frame->run(onWarning);
  Tensors results = frame->outputs();
  for (const Port& port : plan.inputs) {
    if (port.isState) results[port.name] = frame->buffer(port.name).read();
  }
  frame->forget();
  const std::lock_guard lock(idleFramesInUse);
  idleFrames.push_back(std::move(frame));
  return results;
}

Model::Model(const Program& program, const ModelOptions& options)
    : Model(std::make_shared<Impl>(planFor(program, options), options.device, options.route,
                                   options.target)) {}

Model Model::open(const std::filesystem::path& path, const ModelOptions& options) {
  if (!codegen::isCompiledFolder(path)) {
    return Model(load(path, {.onWarning = options.onWarning}), options);
  }
  if (!options.function.empty() && options.function != "main") {
    fail(Location::inFile(path), Code::unknownFunction,
         "a compiled folder holds the one function that was chosen when it was compiled, so "
         "'{}' cannot be chosen now",
         options.function);
  }
  return Model(std::make_shared<Impl>(Plan::read(path, options.onWarning), options.device,
                                      options.route, options.target));
}

Model compile(const Program& program, const CompileOptions& options) {
  return Model(std::make_shared<Model::Impl>(
      runtime::compileToSteps(program, options, runtime::Sizes::fixed), options.device,
      options.route, options.target));
}

const std::vector<Port>& Model::inputs() const { return impl_->plan.inputs; }
const std::vector<Port>& Model::outputs() const { return impl_->plan.outputs; }
const std::vector<Step>& Model::steps() const { return impl_->plan.steps; }
std::optional<Chip> Model::target() const { return impl_->plan.target; }
Device Model::device() const { return impl_->device; }

std::string Model::deviceDescription() const {
  if (device() == Device::cpu) return "cpu (milane's interpreter)";
  std::string text = impl_->simulated ? simulatorDescription(impl_->plan, *impl_->simulated)
                                      : fmt::format("{}, {} route", tools::aneDescription(),
                                                    toString(impl_->route));
  if (const auto onCpu = std::ranges::count(steps(), Device::cpu, &Step::device);
      onCpu > 0 && target()) {
    return fmt::format("{}; {} of {} steps on cpu", text, onCpu, steps().size());
  }
  return text;
}

Tensors Model::run(const Tensors& inputs, const WarningHandler& onWarning) const {
  const runtime::Turn turn(*impl_->turnstile);
  return impl_->run(inputs, onWarning);
}

std::future<Tensors> Model::runAsync(Tensors inputs, WarningHandler onWarning) const {
  const auto task = [](const std::shared_ptr<const Impl>& impl, runtime::Turn&& waited,
                       const Tensors& given, const WarningHandler& handler) {
    const runtime::Turn turn(std::move(waited));  // It ends with the run, not with the future.
    return impl->run(given, handler);
  };
  return std::async(std::launch::async, task, impl_, runtime::Turn(*impl_->turnstile),
                    std::move(inputs), std::move(onWarning));
}

void Model::save(const std::filesystem::path& folder) const { impl_->plan.save(folder); }

}  // namespace milane
