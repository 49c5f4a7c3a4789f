#include "milane/session.h"

#include <deque>
#include <exception>

#include "runtime/ane/errors.h"
#include "runtime/model_impl.h"

namespace milane {

using runtime::Frame;

struct Session::Impl {
  explicit Impl(Model given) : model(std::move(given)), frames(model.impl_->plans.all.size()) {}

  Impl(const Impl&) = delete;
  ~Impl() {
    try {
      finish();
    } catch (...) {  // NOLINT(bugprone-empty-catch): nobody could act on it.
    }
  }

  void finish() {
    std::exception_ptr first;
    for (; !queued.empty(); queued.pop_front()) {
      try {
        queued.front().wait();
      } catch (const ane::Hang&) {
        throw;  // It is still queued, and each later one would take as long.
      } catch (const DeviceError&) {
        if (!first) first = std::current_exception();
      }
    }
    if (first) std::rethrow_exception(first);
  }

  /// That of the plan at `index`, which then holds the latest value of each of its states.
  Frame& enter(std::size_t index) {
    if (current && current == frames[index].get()) return *current;
    if (!frames[index]) {
      const runtime::LoadedPlan& loaded = model.impl_->loaded(index);
      frames[index] = std::make_unique<Frame>(loaded.running, loaded.runners);
    }
    Frame& frame = *frames[index];
    for (const Port& port : model.impl_->plans.all[index].inputs) {
      if (!port.isState) continue;
      Frame*& holder = holders[{port.name, port.dtype, port.shape}];
      // A copy must wait for the runs that write the state.
      if (holder && holder != &frame) frame.takeState(port.name, *holder, [&] { finish(); });
      holder = &frame;
    }
    model.selected_ = index;
    return *(current = &frame);
  }

  Model model;
  std::vector<std::unique_ptr<Frame>> frames;
  std::deque<ane::QueuedRun> queued;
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
  finish();
  const Model& model = impl_->model;
  Frame& frame = impl_->enter(model.impl_->plans.findFor(model.selected(), inputs));
  frame.setInputs(inputs, Frame::AbsentStates::stay);
  runInPlace(onWarning);
  return frame.outputs();
}

PortBuffer& Session::buffer(std::string_view name) {
  return impl_->enter(impl_->model.selected()).buffer(name);
}

void Session::enqueue(const RunEvents& events) {
  impl_->queued.push_back(impl_->enter(impl_->model.selected()).enqueue(events));
}

void Session::finish() { impl_->finish(); }

void Session::runInPlace(const WarningHandler& onWarning) {
  finish();
  Frame& frame = impl_->enter(impl_->model.selected());
  const runtime::Turn turn(*impl_->model.impl_->turnstile);
  frame.run(onWarning);
}

}  // namespace milane
