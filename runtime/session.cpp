#include "milane/session.h"

#include "runtime/model_impl.h"

namespace milane {

struct Session::Impl {
  explicit Impl(Model given)
      : model(std::move(given)), frame(model.impl_->plan, model.impl_->runners) {}

  Model model;
  runtime::Frame frame;
};

Session::Session(Model model) : impl_(std::make_unique<Impl>(std::move(model))) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Tensors Session::run(const Tensors& inputs, const WarningHandler& onWarning) {
  impl_->frame.setInputs(inputs, runtime::Frame::AbsentStates::stay);
  runInPlace(onWarning);
  return impl_->frame.outputs();
}

PortBuffer& Session::buffer(std::string_view name) { return impl_->frame.buffer(name); }

void Session::runInPlace(const WarningHandler& onWarning) {
  const runtime::Turn turn(*impl_->model.impl_->turnstile);
  impl_->frame.run(onWarning);
}

}  // namespace milane
