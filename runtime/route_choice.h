// Finding what works on this machine. milane/model.h and runtime/ane/machine.h declare the rest.
#pragma once

#include "runtime/loaded_plan.h"

namespace milane::runtime {

/// Whether a small program in that form gives the right answer by `route`. It is found once in a
/// process. False if MILANE_ANE_PLAIN is set. Throws Hang.
bool takes(Route route, bool Forms::* form);

/// Makes the next `chosenRoute` or `takes` try again.
void forgetWhatWorks();

}  // namespace milane::runtime
