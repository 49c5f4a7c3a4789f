#include "passes/ane/support.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/schema/op_def.h"
#include "passes/rules/finding.h"
#include "support/diagnostics.h"

namespace milane::passes {
namespace {

using namespace ir;
using namespace rules;

struct Obstacle {
  const Rule* rule;
  Problem problem;
};

/// What is left for later passes to mend.
struct Overlooked {
  bool size = false;
  bool precision = false;
  /// All but errors and fp32.
  bool doubts = false;
};

std::optional<Obstacle> firstObstacle(const Operation& op, Chip chip, Overlooked overlooked);

/// A stored constant, or a few ops on such that go into the ANE step along with them.
bool isBakedIn(const Value& value, Chip chip, Overlooked overlooked, int depth = 4) {
  const Operation* op = value.producer();
  if (isStoredConstant(op)) return true;
  const auto isBaked = [&](const Operand& operand) {
    return isBakedIn(*operand.value(), chip, overlooked, depth - 1);
  };
  return op && !op->pin && depth > 0 && llvm::all_of(op->operands(), isBaked) &&
         !firstObstacle(*op, chip, overlooked);
}

/// A step may begin or end at any op, so its operands are judged along with its results.
Answer askAboutValues(const Rule& rule, const Operation& op, const Context& context) {
  for (const Operand& operand : op.operands()) {
    // Axes, sizes and the like are read by Apple's compiler, and never reach the device.
    if (op.def()->param(operand.param)->role != Role::data) continue;
    if (Answer problem = ask(rule, *operand.value(), context)) return problem;
  }
  for (const Value& result : op.results()) {
    if (Answer problem = ask(rule, result, context)) return problem;
  }
  return {};
}

std::optional<Obstacle> firstObstacle(const Operation& op, Chip chip, Overlooked overlooked) {
  const auto isConstant = [&](const Value& value) {
    return value.producer() != &op && isBakedIn(value, chip, overlooked);
  };
  const Context context{chip, isConstant};
  // An opaque op stops at a rule about the text, and those come first.
  for (const Rule& rule : allRules()) {
    if ((overlooked.size && rule.topic == Topic::size) ||
        (overlooked.precision && rule.topic == Topic::precision) ||
        rule.code == missingDefaultCode) {
      continue;
    }
    Answer problem = std::holds_alternative<ValueCondition>(rule.condition)
                         ? askAboutValues(rule, op, context)
                         : ask(rule, op, context);
    if (!problem) continue;
    const bool isRisked = overlooked.doubts ? rule.topic != Topic::precision : rule.isWorthTheRisk;
    if (isRisked && effectOn(chip, rule, *problem).severity != Severity::error) continue;
    return Obstacle{&rule, std::move(*problem)};
  }
  return std::nullopt;
}

bool fits(const Operation& op, Chip chip, Overlooked overlooked) {
  return !isStoredConstant(&op) && !op.pin && !firstObstacle(op, chip, overlooked);
}

std::optional<Diagnostic> findingOf(const std::optional<Obstacle>& obstacle, const Operation& op,
                                    Chip chip) {
  if (!obstacle) return std::nullopt;
  const auto& [rule, problem] = *obstacle;
  Diagnostic diagnostic =
      makeFinding(*rule, problem, {effectOn(chip, *rule, problem)}, op.location).diagnostic;
  // This is asked after the cures have been tried.
  diagnostic.fix = problem.advice.empty() ? rule->advice : problem.advice;
  return diagnostic;
}

}  // namespace

bool isStoredConstant(const Operation* op) {
  return op && op->def() && (op->is(Op::const_) || op->def()->isCompressed);
}

bool suitsAneInHalf(const Operation& op, Chip chip) {
  return fits(op, chip, {.size = true, .precision = true});
}

bool fitsAneButForSize(const Operation& op, Chip chip) { return fits(op, chip, {.size = true}); }

bool fitsAne(const Operation& op, Chip chip) { return fits(op, chip, {}); }

std::optional<Diagnostic> whyNotOnAne(const Operation& op, Chip chip) {
  const std::optional<Obstacle> obstacle =
      firstObstacle(op, chip, {.precision = op.pin != nullptr});
  if (op.pin && op.pin != joinsCpuStep && !obstacle) {
    return makeDiagnostic(Severity::warning, op.location, Code::keptInFp32,
                          fmt::format("{} stays in fp32, because {}", op.name(), op.pin));
  }
  return findingOf(obstacle, op, chip);
}

std::optional<Diagnostic> whyCoreMlAvoidsAne(const Operation& op, Chip chip) {
  return findingOf(firstObstacle(op, chip, {.doubts = true}), op, chip);
}

}  // namespace milane::passes
