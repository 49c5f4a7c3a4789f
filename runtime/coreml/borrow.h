// Using what Core ML lends only for the length of a block.
#pragma once

#include <exception>

#include "runtime/ane/errors.h"
#include "runtime/coreml/api.h"

namespace milane::coreml {

/// Gives `lend` a block that calls `use` with `Args`, and that is called before `lend` returns.
/// What `use` throws is thrown from here, and never passes through Apple's code.
template <class... Args, class Lend, class Use>
void borrow(const Api& api, const Lend& lend, const Use& use) {
  bool wasCalled = false;
  std::exception_ptr failure;
  ane::Block<Args...> block(api.runtime.symbols, [&](Args... args) {
    wasCalled = true;
    try {
      use(args...);
    } catch (...) {
      failure = std::current_exception();
    }
  });
  lend(block.get());
  if (failure) std::rethrow_exception(failure);
  if (!wasCalled) ane::failDevice({}, "Core ML did not lend the memory of an array");
}

}  // namespace milane::coreml
