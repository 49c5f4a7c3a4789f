// Ops that PyTorch, NumPy and ONNX have, and that people therefore expect MIL to have.
#pragma once

#include <string>
#include <string_view>

namespace milane::ir {

/// How MIL writes the op that others call `name`, as the text of a fix; empty if that is not known.
/// Case and underscores do not matter.
std::string spellingOfForeignOp(std::string_view name);

}  // namespace milane::ir
