// LLVM has this too, but under no name that both its release 14 and its release 22 accept.
#pragma once

#include <utility>

namespace milane::inline support {

/// Calls `action` when the scope ends, by an exception too.
template <class Action>
class OnExit {
 public:
  explicit OnExit(Action action) : action_(std::move(action)) {}
  OnExit(const OnExit&) = delete;
  ~OnExit() { action_(); }

 private:
  Action action_;
};

}  // namespace milane::inline support
