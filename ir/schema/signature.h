// Checks a call against its op's declared parameters.
#pragma once

#include "ir/schema/call.h"

namespace milane::ir {

/// Checks the names, counts, kinds, element types, ranks, constness and choices of the arguments,
/// and the number of blocks. Throws one Error with everything that is wrong.
void checkSignature(const Call& call);

/// Checks the arguments of an op that was put together by hand. Throws Error or NotKnown.
Types checkedResultTypes(const Operation& op);

/// Just the choices, for when they could not be read before the program ran.
void checkChoices(const Call& call);

}  // namespace milane::ir
