// IR as a package's protobuf.
#pragma once

#include "formats/coreml/model_file.h"
#include "ir/module.h"

namespace milane::codegen {

/// The specification that goes with `opset`.
int specificationOf(ir::Opset opset);

/// A model with the program of `module`, op for op, and the least specification that can hold it.
/// It has no description, and so no flexible shapes. Throws Error for what only text can say.
proto::Model encodeProgram(const ir::Module& module);

}  // namespace milane::codegen
