// Asking `MLComputePlan` where each op of a package runs.
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ane/deadline.h"
#include "runtime/ane/errors.h"
#include "runtime/coreml/package_impl.h"

namespace milane::coreml {
namespace {

/// From macOS 14.4.
struct PlanApi {
  const ane::Runtime& runtime;

  Class plan{runtime, "MLComputePlan", Class::unchecked};
  ClassMethod<void(Id, Id, BlockRef)> load{plan,
                                           "loadContentsOfURL:configuration:completionHandler:"};
  Method<Id()> structureOf{plan, "modelStructure"};
  Method<Id(Id)> usageOf{plan, "computeDeviceUsageForMLProgramOperation:"};
  Method<Id(Id)> costOf{plan, "estimatedCostOfMLProgramOperation:"};

  Class usage{runtime, "MLComputePlanDeviceUsage", Class::unchecked};
  Method<Id()> deviceOf{usage, "preferredComputeDevice"};
  Class neuralEngine{runtime, "MLNeuralEngineComputeDevice", Class::unchecked};
  Class gpu{runtime, "MLGPUComputeDevice", Class::unchecked};

  Class structure{runtime, "MLModelStructure", Class::unchecked};
  Method<Id()> programOf{structure, "program"};
  Method<Id()> pipelineOf{structure, "pipeline"};
  Class pipeline{runtime, "MLModelStructurePipeline", Class::unchecked};
  Method<Id()> stagesOf{pipeline, "subModels"};
  Class program{runtime, "MLModelStructureProgram", Class::unchecked};
  Method<Id()> functionsOf{program, "functions"};
  Class function{runtime, "MLModelStructureProgramFunction", Class::unchecked};
  Method<Id()> bodyOf{function, "block"};
  Class block{runtime, "MLModelStructureProgramBlock", Class::unchecked};
  Method<Id()> opsOf{block, "operations"};
  Class op{runtime, "MLModelStructureProgramOperation", Class::unchecked};
  Method<Id()> kindOf{op, "operatorName"};
  Method<Id()> resultsOf{op, "outputs"};
  Method<Id()> blocksOf{op, "blocks"};
  Class result{runtime, "MLModelStructureProgramNamedValueType", Class::unchecked};
  Method<Id()> nameOf{result, "name"};
};

/// One request for a plan. Core ML's thread shares it, and may answer after we have given up.
class PlanRequest {
 public:
  /// Throws DeviceError if this Core ML has no plans.
  explicit PlanRequest(const Package& package)
      : package_(package), api_(*package.impl().api), plans_{api_.runtime} {}

  static std::optional<ComputePlan> make(const std::shared_ptr<PlanRequest>& request,
                                         const Package::Impl::Choice& choice) {
    const Api& api = request->api_;
    const Package::Impl& package = request->package_.impl();
    const AutoreleasePool pool(api.runtime);
    ane::Block<Id, Id> handler(api.runtime.symbols, [request](Id plan, Id error) {
      request->plan_.emplace(request->api_.runtime, plan);
      request->error_.emplace(request->api_.runtime, error);
      request->answered_.set_value();
    });
    const std::shared_future<void> answer = request->answered_.get_future();
    request->plans_.load(api.foundation.folderUrl(package.compiled.folder()),
                         makeConfiguration(api, choice.configured, package.location),
                         handler.get());
    ane::await(answer, ane::Work::load, package.location);
    return request->read(choice.name);
  }

 private:
  static Id objectIn(const std::optional<Retained>& held) { return held ? held->get() : nullptr; }

  std::vector<Id> each(Id array) const {
    return api_.foundation.elements(array).value_or(std::vector<Id>());
  }

  std::optional<ComputePlan> read(const std::string& function) {
    const Location& location = package_.impl().location;
    if (!objectIn(plan_)) failWith(api_, objectIn(error_), location, "plan");
    if (!addModel(plans_.structureOf(objectIn(plan_)), function))
      ane::failDevice(location, "Core ML's plan has no ML Program with a function '{}'", function);
    // A plan that places none of the work would read as one with all of it on the ANE.
    if (found_.ops.empty() && hasWork_) return std::nullopt;
    return found_;
  }

  /// Returns whether the model, or a stage of it, has the function.
  bool addModel(Id structure, const std::string& name) {
    Id function =
        api_.foundation.entry(plans_.functionsOf(plans_.programOf(structure)), name.c_str());
    addBlock(plans_.bodyOf(function));
    bool hasFunction = function != nullptr;
    for (Id stage : each(plans_.stagesOf(plans_.pipelineOf(structure))))
      hasFunction |= addModel(stage, name);
    return hasFunction;
  }

  void addBlock(Id block) {
    for (Id op : each(plans_.opsOf(block))) {
      const std::string kind = kindOf(op);
      hasWork_ |= kind != "const" && !kind.starts_with("constexpr_");
      if (Id device = plans_.deviceOf(plans_.usageOf(objectIn(plan_), op)))
        found_.ops.push_back(describe(op, device));
      for (Id inner : each(plans_.blocksOf(op))) addBlock(inner);
    }
  }

  std::string kindOf(Id op) const {
    const std::string name = api_.foundation.text(plans_.kindOf(op)).value_or("");  // "ios18.conv"
    return name.substr(name.rfind('.') + 1);
  }

  PlannedOp describe(Id op, Id device) const {
    const ane::Foundation& foundation = api_.foundation;
    const std::vector<Id> results = each(plans_.resultsOf(op));
    return {kindOf(op),
            foundation.text(plans_.nameOf(results.empty() ? nullptr : results[0])).value_or(""),
            foundation.isA(device, plans_.neuralEngine) ? Processor::ane
            : foundation.isA(device, plans_.gpu)        ? Processor::gpu
                                                        : Processor::cpu,
            foundation.realProperty(plans_.costOf(objectIn(plan_), op), "weight")};
  }

  Package package_;
  const Api& api_;
  PlanApi plans_;
  std::promise<void> answered_;
  std::optional<Retained> plan_;
  std::optional<Retained> error_;
  ComputePlan found_;
  bool hasWork_ = false;
};

}  // namespace

std::optional<ComputePlan> Package::plan(const std::string& function) const {
  try {
    [[maybe_unused]] const PlanApi plans{impl_->api->runtime};
  } catch (const DeviceError&) {
    return std::nullopt;
  }
  std::optional<ComputePlan> found;
  impl_->open(function, [&](const Impl::Choice& choice) {
    // The call that asks for the plan may hang too, and so may reading it.
    found = ane::withDeadline(ane::Work::load, impl_->location, [package = *this, choice] {
      return PlanRequest::make(std::make_shared<PlanRequest>(package), choice);
    });
  });
  return found;
}

}  // namespace milane::coreml
