// What Apple's compiler is recorded to refuse, beyond text that is not valid MIL. This is written
// apart from milane's own rules, so that a mistake in either shows.
#pragma once

#include <stdexcept>

#include "ir/module.h"

namespace milane::test {

/// Apple's parser would not take the text.
struct Invalid : std::runtime_error {
  using runtime_error::runtime_error;
};

/// The program is valid, but is not for the Neural Engine.
struct Unsupported : std::runtime_error {
  using runtime_error::runtime_error;
};

/// The generation that the double plays, 13 to 18: MILANE_ANE_DOUBLE_CHIP, such as `h13`, else 16.
/// Throws Invalid for any other setting.
int playedGeneration();

/// Throws one of them, or nothing.
void refuseAsAppleDoes(const ir::Module& module);

}  // namespace milane::test
