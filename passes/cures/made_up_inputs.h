// Plausible inputs for a model that nobody gave any for.
#pragma once

#include <span>

#include "ir/module.h"
#include "milane/program.h"

namespace milane::passes {

/// What to try, in turn, until the model runs and gives finite numbers.
enum class Caution {
  none,      ///< Indices span their tables, and floats are normally distributed.
  positive,  ///< Floats are positive, and integers at most 3.
  timid,     ///< Floats lie between 0 and 1, and integers are 1.
  zeros,     ///< Integers are 0.
};

/// One for each of `ports`, which are those of `function` and have known sizes. What each holds
/// goes by how the function uses it. The same on every platform.
Tensors madeUpInputs(const ir::Function& function, std::span<const Port> ports, std::uint32_t seed,
                     Caution caution);

}  // namespace milane::passes
