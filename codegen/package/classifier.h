// A classifier's last op, which the reader takes out and a package must have.
#pragma once

#include "formats/coreml/compiled_description.h"
#include "ir/module.h"

namespace milane::codegen {

/// What the package of the `.mlmodelc` had, as far as a writer needs it: the description, and for a
/// classifier a `main` with just its `classify` op. Throws Error.
formats::ModelFile sourceOfCompiled(const formats::CompiledDescription& compiled,
                                    const ir::Module& module);

/// Appends to `body`, the encoded `function`, the op that `source` ended with. Throws Error.
void restoreClassifier(const ir::Function& function, const proto::Block& source,
                       const formats::Classification& classes, proto::Block& body);

}  // namespace milane::codegen
