// The inputs that `compile` measures on, with the answers that the source gives.
#pragma once

#include <optional>
#include <vector>

#include "ir/module.h"
#include "milane/model.h"

namespace milane::runtime {

struct Samples {
  /// Each has every input and state.
  std::vector<Tensors> inputs;
  /// In fp32.
  std::vector<Tensors> expected;
  bool areMadeUp = false;
};

/// Those of `options`, with anything that they lack made up. Throws Error if they are bad. If there
/// are none and no made-up ones will do, warns and gives nothing. A state that they lack is
/// taken from `states`, which earlier functions left, if it is there.
std::optional<Samples> samplesFor(const ir::Module& source, const CompileOptions& options,
                                  const Tensors& states);

/// `given`, with anything that it lacks made up. Throws Error if it is bad.
Tensors completedInputs(const ir::Function& function, const Tensors& given);

}  // namespace milane::runtime
