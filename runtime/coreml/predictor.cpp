#include "runtime/coreml/predictor.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <optional>
#include <utility>

#include "ir/spelling.h"
#include "ir/tensor/dtype.h"
#include "ir/tensor/shape.h"
#include "runtime/ane/deadline.h"
#include "runtime/ane/errors.h"
#include "runtime/coreml/borrow.h"
#include "runtime/coreml/multi_array.h"
#include "runtime/coreml/package_impl.h"

namespace milane::coreml {
namespace {

/// A port, and how it passes through Core ML.
struct PortFeature {
  Port port;
  std::string name;
  /// Of its array.
  DType dtype = fp16;
};

/// Shares a new `T`. Releasing Core ML's objects may hang, so it is deleted within a deadline.
template <class T, class... Args>
std::shared_ptr<T> makeWithTimedRelease(Args&&... args) {
  return {new T(std::forward<Args>(args)...), [](T* object) {
            try {
              ane::runWithDeadline(ane::Work::unload, {}, [owner = std::unique_ptr<T>(object)] {});
            } catch (...) {  // NOLINT(bugprone-empty-catch): nobody could act on it.
            }
          }};
}

}  // namespace

struct LoadedFunction::Impl {
  Impl(const Package& from, const Package::Impl::Choice& choice,
       const std::vector<Port>& inputPorts, const std::vector<Port>& outputPorts)
      : package(from), model(api.runtime, load(choice)), placeholder(choice.changes.placeholder) {
    Id description = api.descriptionOf(model.get());
    for (const Port& port : inputPorts) {
      if (port.isState) {
        states.push_back(port);
      } else if (auto feature = find(api.inputsOf(description), port, ir::spelled(port.name))) {
        inputs.push_back(*std::move(feature));
      }
    }
    const auto& renamed = choice.changes.renamedOutputs;
    for (const Port& port : outputPorts) {
      if (port.isState) continue;
      const std::string& name = renamed.contains(port.name) ? renamed.at(port.name) : port.name;
      const std::optional<PortFeature> feature =
          find(api.outputsOf(description), port, ir::spelled(name));
      if (!feature) ane::failDevice(location, "Core ML's model has no output '{}'", port.name);
      outputs.push_back(*feature);
    }
  }

  Id load(const Package::Impl::Choice& choice) const {
    Id error = nullptr;
    Id loaded = api.load(api.foundation.folderUrl(package.impl().compiled.folder()),
                         makeConfiguration(api, choice.configured, location), &error);
    if (!loaded) failWith(api, error, location, "load");
    return loaded;
  }

  std::optional<PortFeature> find(Id descriptions, const Port& port,
                                  const std::string& name) const {
    Id feature = api.foundation.entry(descriptions, name.c_str());
    if (!feature) return std::nullopt;
    const std::optional<DType> dtype = dtypeOfCode(api.requiredType(api.constraintOf(feature)));
    if (!dtype) ane::failDevice(location, "Core ML's feature '{}' is no array of numbers", name);
    return PortFeature{port, name, *dtype};
  }

  const Package package;
  const Api& api = *package.impl().api;
  const Location& location = package.impl().location;
  const Retained model;
  const std::optional<std::string> placeholder;
  /// Those that the model takes. It lacks one that nothing reads.
  std::vector<PortFeature> inputs;
  std::vector<PortFeature> outputs;
  std::vector<Port> states;
};

LoadedFunction::LoadedFunction(const Package& package, const std::string& function,
                               std::vector<Port> inputs, std::vector<Port> outputs) {
  const Package::Impl& from = package.impl();
  try {
    if (std::ranges::any_of(inputs, &Port::isState)) {
      [[maybe_unused]] const StateApi states{*from.api};
    }
  } catch (const DeviceError& missing) {
    failTooOld(from.location, "keep a state", missing);
  }
  const auto ports = std::make_shared<const std::pair<std::vector<Port>, std::vector<Port>>>(
      std::move(inputs), std::move(outputs));
  from.open(function, [&](const Package::Impl::Choice& choice) {
    impl_ = ane::withDeadline(ane::Work::load, from.location, [package, choice, ports] {
      const AutoreleasePool pool(package.impl().api->runtime);
      return makeWithTimedRelease<Impl>(package, choice, ports->first, ports->second);
    });
  });
}

/// Apart from `inTurn`, everything needs an AutoreleasePool.
struct Predictor::Impl {
  explicit Impl(std::shared_ptr<const LoadedFunction::Impl> loaded)
      : function(std::move(loaded)), options(api.runtime, api.foundation.instance(api.options)) {
    for (const PortFeature& input : function->inputs) {
      if (ir::isStatic(input.port.shape))
        inputs.try_emplace(input.name, api, input.dtype, input.port.shape);
    }
    if (const std::optional<std::string>& name = function->placeholder)
      inputs.try_emplace(*name, api, fp16, Shape()).first->second.write(Tensor::zeros(fp16, {}));
    makeBackings();
    if (!function->states.empty()) makeState();
  }

  void makeBackings() {
    std::vector<std::pair<std::string, Id>> arrays;
    for (const PortFeature& output : function->outputs) {
      if (output.dtype != fp16 || !ir::isStatic(output.port.shape)) continue;
      const auto made = backings.try_emplace(output.name, api, fp16, output.port.shape).first;
      arrays.emplace_back(output.name, made->second.get());
    }
    api.setBackings(options.get(), api.foundation.dictionary(arrays));
  }

  void makeState() {
    // Its members refer to each other, so it may not be copied into place.
    stateApi.reset(new StateApi{api});  // NOLINT(modernize-make-unique)
    Id made = api.foundation.autoreleased(stateApi->newState(function->model.get()));
    if (!made) ane::failDevice(function->location, "Core ML made no state for this program");
    state = std::make_unique<const Retained>(api.runtime, made);
    // Core ML does not say what a new state holds.
    for (const Port& port : function->states)
      setState(port.name, Tensor::zeros(port.dtype, port.shape));
  }

  Tensors run(const Tensors& given) {
    Id features = provide(given);
    Id model = function->model.get();
    Id error = nullptr;
    Id results = state ? stateApi->predict(model, features, state->get(), options.get(), &error)
                       : api.predict(model, features, options.get(), &error);
    if (!results) failWith(api, error, function->location, "run");
    Tensors values;
    for (const PortFeature& output : function->outputs) {
      Id array = api.arrayOf(api.valueNamed(results, api.foundation.string(output.name)));
      if (!array) ane::failDevice(function->location, "Core ML gave no '{}'", output.port.name);
      const auto backing = backings.find(output.name);
      const bool isBacked = backing != backings.end() && backing->second.sharesPixelsWith(array);
      values[output.port.name] =
          asDeclared(output.port, isBacked ? backing->second.read() : readArray(api, array));
    }
    return values;
  }

  /// Fills the inputs' arrays, and gives the feature provider that has them.
  Id provide(const Tensors& given) {
    for (const PortFeature& input : function->inputs) {
      const auto value = given.find(input.port.name);
      if (value == given.end())
        ane::failDevice(function->location, "the input '{}' is missing", input.port.name);
      const Shape& shape = value->second.shape();
      requireShape(input.port, shape);
      if (inputs.contains(input.name) && inputs.at(input.name).shape() != shape)
        inputs.erase(input.name);
      inputs.try_emplace(input.name, api, input.dtype, shape).first->second.write(value->second);
    }
    std::vector<std::pair<std::string, Id>> values;
    values.reserve(inputs.size());
    for (const auto& [name, array] : inputs)
      values.emplace_back(name, api.valueWithArray(array.get()));
    Id dictionary = api.foundation.dictionary(values);
    Id error = nullptr;
    Id provider = api.initProvider(api.foundation.allocate(api.provider), dictionary, &error);
    if (!provider) failWith(api, error, function->location, "take the inputs of");
    return api.foundation.autoreleased(provider);
  }

  Tensor stateValue(const std::string& name) const {
    const Port& port = statePort(name);
    Tensor value;
    withStateArray(name, [&](Id array) { value = readArray(api, array); });
    return asDeclared(port, value);
  }

  void setState(const std::string& name, const Tensor& value) const {
    requireShape(statePort(name), value.shape());
    withStateArray(name, [&](Id array) { writeArray(api, array, value); });
  }

  const Port& statePort(const std::string& name) const {
    const auto port = std::ranges::find(function->states, name, &Port::name);
    if (port != function->states.end()) return *port;
    ane::failDevice(function->location, "this function has no state '{}'", name);
  }

  void withStateArray(const std::string& name, llvm::function_ref<void(Id)> use) const {
    Id key = api.foundation.string(ir::spelled(name));
    borrow<Id>(api, [&](BlockRef block) { stateApi->lendArray(state->get(), key, block); }, use);
  }

  void requireShape(const Port& port, const Shape& shape) const {
    if (ir::compatible(port.shape, shape)) return;
    ane::failDevice(function->location, "'{}' has shape {}, but must have shape {}", port.name,
                    ir::shapeText(shape), ir::shapeText(port.shape));
  }

  /// Core ML's array may have another type, and other axes of size 1.
  Tensor asDeclared(const Port& port, const Tensor& value) const {
    if (ir::isStatic(port.shape) && ir::elementCount(port.shape) == value.size())
      return value.to(port.dtype).reshaped(port.shape);
    requireShape(port, value.shape());
    return value.to(port.dtype);
  }

  /// Gives what `call` makes of `self`, within a deadline. A call that has hung keeps the arrays
  /// and the state to itself until it ends.
  template <class Call>
  static auto inTurn(const std::shared_ptr<Impl>& self, Call call) {
    const Location& location = self->function->location;
    if (self->isBusy.exchange(true)) {
      throw ane::Hang({makeError(location, Code::deviceFailed,
                                 "Core ML has still not answered an earlier call")});
    }
    std::shared_ptr<Impl> turn(self.get(), [self](Impl* impl) { impl->isBusy = false; });
    return ane::withDeadline(ane::Work::run, location,
                             [turn = std::move(turn), call = std::move(call)] {
                               const AutoreleasePool pool(turn->api.runtime);
                               return call(*turn);
                             });
  }

  const std::shared_ptr<const LoadedFunction::Impl> function;
  const Api& api = function->api;
  const Retained options;
  /// By feature.
  std::map<std::string, OwnArray> inputs;
  std::map<std::string, OwnArray> backings;
  /// Both are null if the function has no state.
  std::unique_ptr<const StateApi> stateApi;
  std::unique_ptr<const Retained> state;
  std::atomic<bool> isBusy = false;
};

Predictor::Predictor(const LoadedFunction& function)
    : impl_(ane::withDeadline(ane::Work::load, function.impl_->location, [loaded = function.impl_] {
        const AutoreleasePool pool(loaded->api.runtime);
        return makeWithTimedRelease<Impl>(loaded);
      })) {}

Tensors Predictor::run(const Tensors& inputs) {
  return Impl::inTurn(impl_, [inputs](Impl& impl) { return impl.run(inputs); });
}

Tensor Predictor::state(const std::string& name) const {
  return Impl::inTurn(impl_, [name](const Impl& impl) { return impl.stateValue(name); });
}

void Predictor::setState(const std::string& name, const Tensor& value) {
  Impl::inTurn(impl_, [name, value](const Impl& impl) {
    impl.setState(name, value);
    return true;
  });
}

}  // namespace milane::coreml
