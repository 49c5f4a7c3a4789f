// What `compile` shows of the model that it made.
#pragma once

#include "milane/model.h"

namespace milane::cli {

/// For each function: its sizes before and after, and its steps, with the causes of each CPU step.
void printSteps(const Program& source, const Model& compiled);

}  // namespace milane::cli
