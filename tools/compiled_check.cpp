#include "tools/compiled_check.h"

#include <llvm/ADT/STLExtras.h>

#include "runtime/compile/plan.h"

namespace milane::tools {

std::vector<Finding> checkCompiled(const std::filesystem::path& folder, const ReadOptions& options,
                                   std::vector<Chip> targets) {
  const auto plans = runtime::Plans::read(folder, options.onWarning, options.checks);
  if (targets.empty()) targets.push_back(plans.all.front().target.value_or(Chip::m1));
  std::vector<Finding> findings;
  for (const runtime::Plan& plan : plans.all) {
    for (const Step& step : plan.steps) {
      if (step.device == Device::ane)
        llvm::append_range(findings, checkForAne(step.program, targets));
    }
  }
  return findings;
}

}  // namespace milane::tools
