// Canonical MIL text.
#pragma once

#include <string>

#include "ir/module.h"

namespace milane::codegen {

/// The bytes that Apple's tools print for `module`, with no final newline. Every value must have
/// its final name (see ir::settleNames). The data of a BLOBFILE literal is not touched.
std::string print(const ir::Module& module);

}  // namespace milane::codegen
