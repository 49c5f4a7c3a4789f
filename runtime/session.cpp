#include <algorithm>

#include "ir/ports.h"
#include "runtime/model_impl.h"

namespace milane {
namespace {

using Feedback = ane::LoadedProgram::Feedback;

bool takes(const runtime::StepRunner& step, std::string_view name) {
  return std::ranges::count(step.inputs(), name, &Port::name) > 0;
}

}  // namespace

struct Session::Impl {
  explicit Impl(Model given) : model(std::move(given)), loaded(*model.impl_) {
    for (const runtime::StepRunner& step : loaded.runners) {
      const codegen::NextStates links = statesOfOnly(step);
      const bool feedsBack = step.program() && !links.empty();
      feedbacks.push_back(feedsBack ? std::make_unique<Feedback>(*step.program(), links) : nullptr);
    }
    for (const Port& port : loaded.plan.inputs) {
      if (port.isState && !holderOf(port) && ir::isStatic(port.shape)) {
        hostStates[port.name] = Tensor::zeros(port.dtype, port.shape);
      }
    }
  }

  /// The states of which no other step needs the old value, and none the new.
  codegen::NextStates statesOfOnly(const runtime::StepRunner& step) const {
    codegen::NextStates links = loaded.plan.nextStates;
    std::erase_if(links, [&](const auto& link) {
      const auto interferes = [&](const runtime::StepRunner& other) {
        return takes(other, link.first) != (&other == &step) || takes(other, link.second);
      };
      return std::ranges::any_of(loaded.runners, interferes) ||
             std::ranges::count(loaded.plan.outputs, link.first, &Port::name) > 0 ||
             std::ranges::count(loaded.plan.outputs, link.second, &Port::name) > 0;
    });
    return links;
  }

  /// Null unless `port` is a state that stays on the device.
  Feedback* holderOf(const Port& port) const {
    for (const auto& feedback : feedbacks) {
      if (feedback && feedback->holds(port.name)) return feedback.get();
    }
    return nullptr;
  }

  Model model;
  const Model::Impl& loaded;
  /// For each step; null for most.
  std::vector<std::unique_ptr<Feedback>> feedbacks;
  Tensors hostStates;
};

Session::Session(Model model) : impl_(std::make_unique<Impl>(std::move(model))) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Tensors Session::run(const Tensors& inputs) {
  const runtime::Plan& plan = impl_->loaded.plan;
  std::vector<Port> expected = plan.inputs;
  std::erase_if(expected, [&](const Port& port) {
    const bool isKept = impl_->holderOf(port) || impl_->hostStates.contains(port.name);
    return isKept && !inputs.contains(port.name);
  });
  Tensors values = ir::conformInputs(expected, inputs, plan.location);
  for (const Port& port : expected) {
    if (Feedback* holder = impl_->holderOf(port)) {
      holder->write(port.name, values.at(port.name));
    } else if (port.isState) {
      impl_->hostStates[port.name] = values.at(port.name);
    }
  }
  values.insert(impl_->hostStates.begin(), impl_->hostStates.end());

  for (std::size_t i = 0; i < impl_->feedbacks.size(); ++i) {
    impl_->loaded.runners[i].run(values, impl_->feedbacks[i].get());
  }

  for (const auto& feedback : impl_->feedbacks) {
    if (feedback) feedback->advance();
  }
  for (const Port& port : plan.inputs) {
    const auto state = impl_->hostStates.find(port.name);
    if (state != impl_->hostStates.end()) state->second = impl_->loaded.stateIn(values, port);
  }
  return impl_->loaded.outputsIn(values);
}

Tensors Session::states() const {
  Tensors states = impl_->hostStates;
  for (const Port& port : impl_->loaded.plan.inputs) {
    const Feedback* holder = impl_->holderOf(port);
    if (holder) states[port.name] = holder->read(port.name).to(port.dtype);
  }
  return states;
}

}  // namespace milane
