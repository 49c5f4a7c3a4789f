#include "milane/session.h"

#include "runtime/model_impl.h"

namespace milane {

using runtime::Frame;

struct Session::Impl {
  explicit Impl(Model given) : model(std::move(given)), frames(model.impl_->plans.all.size()) {}

  /// That of the plan at `index`, which then holds the latest value of each of its states.
  Frame& enter(std::size_t index) {
    model.selected_ = index;
    if (current && current == frames[index].get()) return *current;
    if (!frames[index]) {
      const runtime::LoadedPlan& loaded = model.impl_->loaded(index);
      frames[index] = std::make_unique<Frame>(loaded.plan, loaded.runners);
    }
    Frame& frame = *frames[index];
    for (const Port& port : model.inputs()) {
      if (!port.isState) continue;
      Frame*& holder = holders[{port.name, port.dtype, port.shape}];
      if (holder && holder != &frame) frame.takeState(port.name, *holder);
      holder = &frame;
    }
    return *(current = &frame);
  }

  Model model;
  std::vector<std::unique_ptr<Frame>> frames;
  Frame* current = nullptr;
  std::map<std::tuple<std::string, DType, Shape>, Frame*> holders;
};

Session::Session(Model model) : impl_(std::make_unique<Impl>(std::move(model))) {
  if (const auto first = impl_->model.selected_) impl_->enter(*first);
}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Session& Session::select(std::string_view function, const InputShapes& shapes) {
  impl_->enter(impl_->model.impl_->plans.find(function, shapes));
  return *this;
}

Tensors Session::run(const Tensors& inputs, const WarningHandler& onWarning) {
  const Model& model = impl_->model;
  Frame& frame = impl_->enter(model.impl_->plans.findFor(model.selected(), inputs));
  frame.setInputs(inputs, Frame::AbsentStates::stay);
  runInPlace(onWarning);
  return frame.outputs();
}

PortBuffer& Session::buffer(std::string_view name) {
  return impl_->enter(impl_->model.selected()).buffer(name);
}

void Session::runInPlace(const WarningHandler& onWarning) {
  Frame& frame = impl_->enter(impl_->model.selected());
  const runtime::Turn turn(*impl_->model.impl_->turnstile);
  frame.run(onWarning);
}

}  // namespace milane
