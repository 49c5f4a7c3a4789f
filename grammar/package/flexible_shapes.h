// A package keeps flexible shapes in its description, and text keeps them in a function attribute.
#pragma once

#include "formats/coreml/model_file.h"
#include "ir/module.h"

namespace milane::grammar {

/// Gives `function` the attribute that Apple's compiler would, if an input in `signature` is
/// flexible. Throws Error.
void attachFlexibleShapes(ir::Function& function, const proto::Signature& signature);

}  // namespace milane::grammar
