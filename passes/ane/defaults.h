#pragma once

#include "passes/pass.h"

namespace milane::passes {

/// Apple's parser has no defaults: it refuses a call that leaves out a parameter which coremltools
/// would have filled in. This writes them out in every op that may go to the ANE.
bool spellOutDefaults(Function& function, PassContext& context);

/// The same in every op. Core ML is used to the arguments that coremltools fills in, and may not
/// know their defaults.
void spellOutAllDefaults(Function& function);

}  // namespace milane::passes
