// The opsets of a package. coremltools reads ops by the package's specification, whatever opset a
// function names, so the two must go together.
#pragma once

#include <string>
#include <vector>

#include "ir/module.h"

namespace milane::codegen {

struct PackageOpset {
  ir::Opset opset;
  /// Why no earlier one will do, as a clause about the package.
  std::string cause;
};

/// For each function, that of the least specification which holds the package's functions and ports
/// and is no less than its source's. They differ only between the stages of a pipeline. Throws
/// Error as `describeModel` does, beside which it is defined.
std::vector<PackageOpset> opsetsForPackage(const ir::Module& module);

}  // namespace milane::codegen
