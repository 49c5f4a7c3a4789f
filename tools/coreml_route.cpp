#include "tools/coreml_route.h"

#include <memory>

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/module.h"
#include "ir/schema/op_def.h"
#include "ir/tensor/shape.h"
#include "ir/walk.h"
#include "passes/analysis/cost/work.h"
#include "passes/analysis/ranges/extent.h"
#include "passes/ane/support.h"
#include "passes/input_shapes.h"
#include "passes/pass_manager.h"
#include "passes/simplify/simplify.h"
#include "support/printable.h"

namespace milane::tools {
namespace {

using namespace ir;

struct Stretch {
  Diagnostic cause;
  int firstLine = 0, lastLine = 0;
  std::int64_t ops = 0;
  double work = 0;
  bool looksUp = false;
};

/// Its multiply-accumulates, or else the elements that it writes.
double workOf(const Operation& op) {
  std::int64_t work = passes::multiplyAccumulatesOf(op);
  for (const Value& result : op.results()) work = std::max(work, elementCount(result.shape()));
  return static_cast<double>(std::max<std::int64_t>(work, 0));
}

/// Core ML converts at the ports by itself.
bool convertsPort(const Operation& op) {
  if (!op.is(Op::cast) || !isFloat(op.operand("x")->dtype()) || !isFloat(op.result()->dtype()))
    return false;
  return !op.operand("x")->producer() || llvm::all_of(op.result()->uses(), [](const Operand& use) {
    return use.user().isTerminator();
  });
}

std::string shareText(double work, double total) {
  const double share = work / std::max(total, 1.0);
  return share < 1e-4 ? "under 0.01%" : passes::percentText(share);
}

using ConstantOps = llvm::DenseSet<const Operation*>;

/// The ops that Core ML runs. Those that it folds go into `constants`.
std::vector<const Operation*> opsToRun(const Function& function, ConstantOps& constants) {
  const auto isConstant = [&](const Value* value) { return constants.contains(value->producer()); };
  std::vector<const Operation*> ops;
  for (const Operation& op : function.body) {
    if (!op.hasEffects() && llvm::all_of(valuesUsedBy(op), isConstant)) {
      constants.insert(&op);
    } else if (!convertsPort(op)) {
      ops.push_back(&op);
    }
  }
  return ops;
}

/// Core ML compiles a flexible model for its default shapes.
std::unique_ptr<Module> atDefaultShapes(const Program& program) {
  std::unique_ptr<Module> module = passes::workingCopy(program);
  passes::fixInputShapes(*module, {});
  for (const auto& function : module->functions) {
    passes::applyPatterns(*function, passes::sizePatterns(), {});
  }
  return module;
}

std::string textOf(const Function& function, Chip chip) {
  std::vector<Stretch> stretches;
  ConstantOps constants;
  double total = 0;
  bool isInside = false;
  for (const Operation* each : opsToRun(function, constants)) {
    const Operation& op = *each;
    total += workOf(op);
    std::optional<Diagnostic> cause = passes::whyCoreMlAvoidsAne(op, chip);
    const int line = op.location.position().line;
    if (cause && !isInside) stretches.push_back({*cause, line});
    isInside = cause.has_value();
    if (!isInside) continue;
    Stretch& stretch = stretches.back();
    stretch.lastLine = line;
    ++stretch.ops;
    stretch.work += workOf(op);
    stretch.looksUp |= op.is(Op::gather) && constants.contains(op.operand("x")->producer()) &&
                       isFloat(op.result()->dtype());
  }
  double elsewhere = 0;
  std::string text;
  for (const Stretch& stretch : stretches) {
    elsewhere += stretch.work;
    text += fmt::format(
        "  lines {} to {}: {}, {} of the work\n    {}\n", stretch.firstLine, stretch.lastLine,
        countOf(stretch.ops, "op"), shareText(stretch.work, total),
        stretch.looksUp
            ? "an embedding look-up, which belongs on the CPU"
            : fmt::format("{} [{}]", printable(stretch.cause.message), stretch.cause.code));
  }
  const std::string heading =
      fmt::format("Under Core ML on {}, '{}'", toString(chip), printable(function.name));
  if (stretches.empty()) return heading + " has no op that is known to leave the ANE.\n";
  return fmt::format("{} leaves the ANE in {}, with {} of its work:\n{}", heading,
                     countOf(std::ssize(stretches), "stretch", "stretches"),
                     shareText(elsewhere, total), text);
}

}  // namespace

std::string coreMlRouteText(const Program& program, Chip chip) {
  const std::unique_ptr<Module> module = atDefaultShapes(program);
  std::string text;
  for (const auto& function : module->functions) text += textOf(*function, chip);
  return text;
}

std::vector<PredictedOp> predictCoreMlRoute(const Program& program, Chip chip) {
  const std::unique_ptr<Module> module = atDefaultShapes(program);
  ConstantOps constants;
  std::vector<PredictedOp> predictions;
  for (const Operation* op : opsToRun(module->function(), constants)) {
    if (op->resultCount() == 0) continue;
    predictions.push_back({op->result()->name, passes::whyCoreMlAvoidsAne(*op, chip)});
  }
  return predictions;
}

}  // namespace milane::tools
