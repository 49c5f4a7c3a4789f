// What a package tells apps about its program: features, images, classes and metadata.
#pragma once

#include "formats/coreml/model_file.h"
#include "ir/module.h"

namespace milane::codegen {

/// Completes `model`, which holds the encoded `module`. It starts from the description of the
/// package or `.mlmodelc` that the module was read from, which is read again, and changes only what
/// the module contradicts. A classifier gets its `classify` op back, and a pipeline its other
/// stages. The specification follows from the opsets, which should be those of `opsetsForPackage`.
/// Throws Error for a port that Core ML has no feature for.
void describeModel(const ir::Module& module, proto::Model& model);

}  // namespace milane::codegen
