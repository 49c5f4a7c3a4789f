// Running the stages of a pipeline one after the other.
#pragma once

#include "formats/coreml/model_file.h"
#include "ir/module.h"
#include "support/diagnostics.h"

namespace milane::grammar {

/// Notes each stage of `pipeline` that is no ML Program. If the others are several, verified, and
/// follow each other directly, gives `module` its `joined`.
void joinStages(ir::Module& module, proto::Model& pipeline, Diagnostics& diagnostics);

}  // namespace milane::grammar
