// Small programs with known answers. Some failures of Apple's frameworks report success.
#pragma once

#include "runtime/loaded_plan.h"

namespace milane::runtime {

// These throw Error unless the answer is exactly right.

/// For a 1x1 convolution.
void requireKnownAnswer(Route route);
/// For a program in one of the Forms.
void requireKnownAnswer(Route route, bool Forms::* form);

}  // namespace milane::runtime
