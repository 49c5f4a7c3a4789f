#include "passes/layout/layout.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/layout/open_ports.h"
#include "passes/layout/problem.h"
#include "passes/rewrite/rewriter.h"

namespace milane::passes {
namespace {

bool reduceTransposes(Block& block, Opset opset) {
  bool hasChanged = false;
  bool hasViews = false;
  for (Operation& op : block) {
    for (Block& nested : op.blocks()) hasChanged |= reduceTransposes(nested, opset);
    const AxisRule rule = op.def() ? op.def()->axes : AxisRule::fixed;
    hasViews |= rule == AxisRule::permuted || rule == AxisRule::regrouped;
  }
  if (!hasViews) return hasChanged;
  Problem problem(block, std::nullopt);
  improve(problem);
  return rewrite(problem, opset) || hasChanged;
}

}  // namespace

bool reduceTransposes(Function& function) {
  if (!reduceTransposes(function.body, function.opset)) return false;
  removeDeadCode(function);
  return true;
}

bool layOutForAne(Function& function, PassContext& context) {
  Problem problem(function.body, context.target);
  OpenPorts ports(problem, context.openPorts);
  improve(problem);
  if (ports.close()) improve(problem);
  ports.retypeInputs();
  const bool hasChanged = rewrite(problem, function.opset);
  ports.retypeOutputs();
  return applyPatterns(function, layoutPatterns(), context) || hasChanged;
}

}  // namespace milane::passes
