// The short form that articles about the Neural Engine print: a file with no `program` header.
//
//   func main<ios18>(tensor<fp16, [1, 64, 1, 96]> a, tensor<fp16, [1, 96, 1, 32]> b) {
//       tensor<fp16, [1, 64, 1, 32]> c = matmul(x = a, y = b);
//   }
#pragma once

#include "ir/module.h"
#include "support/diagnostics.h"

namespace milane::grammar {

/// Gives a body that lists no outputs the results that nothing uses.
void outputUnusedResults(ir::Block& body);

/// Where a `matmul` is ill-typed and both operands have shape [1, R, 1, C], takes them for R x C
/// matrices and spells that out. Adds the one warning that the file is shorthand. The module need
/// not be valid.
void expandShorthand(ir::Module& module, Diagnostics& diagnostics);

}  // namespace milane::grammar
