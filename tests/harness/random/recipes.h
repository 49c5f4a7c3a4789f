// The ways in which a random program grows. Each family has a file in this folder.
#pragma once

#include <span>

#include "harness/random/draft.h"

namespace milane::test::random {

struct Recipe {
  /// How often it is tried, beside the others.
  int weight;
  /// See Draft::attempt. It need not check what inference checks.
  Value* (*build)(Draft&);
};

std::span<const Recipe> movementRecipes();
std::span<const Recipe> arithmeticRecipes();
std::span<const Recipe> layerRecipes();
std::span<const Recipe> idiomRecipes();
std::span<const Recipe> loopRecipes();
std::span<const Recipe> extremeRecipes();

}  // namespace milane::test::random
