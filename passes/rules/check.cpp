// Applies the table to a whole program.
#include "milane/check.h"

#include <algorithm>

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/pass_manager.h"
#include "passes/rules/finding.h"

namespace milane {
namespace {

using namespace ir;
using namespace passes::rules;

class Checker {
 public:
  /// With `isStep`, it leaves out the rules that every op of an ANE step has passed to get there.
  Checker(std::vector<Chip> targets, bool isStep) : targets_(std::move(targets)) {
    for (const Rule& rule : allRules()) {
      const bool isAboutOps = std::holds_alternative<OpCondition>(rule.condition) ||
                              std::holds_alternative<ValueCondition>(rule.condition);
      const bool isAsked = !isStep || !isAboutOps || rule.isWorthTheRisk;
      if (isAsked && rule.topic != Topic::choice && rule.condition.index() != 0)
        rules_.push_back(&rule);
    }
  }

  std::vector<Finding> run(const Module& module) {
    examine(module, module.location);
    for (const auto& function : module.functions) checkFunction(*function);
    std::ranges::stable_sort(findings_, {}, [](const Finding& finding) {
      return std::pair(finding.diagnostic.position.line, finding.diagnostic.position.column);
    });
    return std::move(findings_);
  }

 private:
  void checkFunction(const Function& function) {
    const Location& fallback = function.location;
    for (const Value& input : function.body.params())
      examine(input, input.location.orElse(fallback));
    function.body.walk([&](const Operation& op) { checkOp(op, op.location.orElse(fallback)); });
    for (const Operand& output : function.body.outputs()) {
      examine(output, output.location.orElse(fallback));
    }
    examine(function, fallback);
  }

  void checkOp(const Operation& op, const Location& location) {
    if (isFolded(op)) {
      for (const Value& result : op.results()) constants_.insert(&result);
      return examine(op, location, Topic::text);
    }
    examine(op, location);
    for (const Value& result : op.results()) {
      // `topk` is recorded to run when nothing reads its int32 indices.
      if (op.resultCount() > 1 && result.isUnused()) continue;
      examine(result, result.location.orElse(location));
    }
  }

  /// Apple's compiler works out ops on constants, so the device never sees them.
  bool isFolded(const Operation& op) const {
    return !op.hasEffects() && op.blockCount() == 0 &&
           llvm::all_of(op.operands(), [&](const Operand& operand) {
             return constants_.contains(operand.value());
           });
  }

  template <class Subject>
  void examine(const Subject& subject, const Location& location, Topic last = Topic::numbers) {
    for (const Rule* rule : rules_) {
      if (rule->topic > last) break;
      apply(*rule, subject, location);
    }
  }

  /// Chips that have the same thing to say share a finding.
  template <class Subject>
  void apply(const Rule& rule, const Subject& subject, const Location& location) {
    const auto isConstant = [&](const Value& value) { return constants_.contains(&value); };
    std::vector<std::pair<Problem, std::vector<AffectedChip>>> groups;
    for (const Chip chip : targets_) {
      const Answer problem = ask(rule, subject, {chip, isConstant});
      if (!problem) continue;
      if (groups.empty() || groups.back().first.message != problem->message) {
        groups.emplace_back(*problem, std::vector<AffectedChip>());
      }
      groups.back().second.push_back(effectOn(chip, rule, *problem));
    }
    for (auto& [problem, chips] : groups) {
      findings_.push_back(makeFinding(rule, problem, std::move(chips), location));
    }
  }

  std::vector<Chip> targets_;
  std::vector<const Rule*> rules_;
  llvm::DenseSet<const Value*> constants_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> passes::rules::findingsOfStep(const Module& step, Chip chip) {
  return Checker({chip}, true).run(step);
}

std::string_view toString(Cure cure) {
  return cure == Cure::yes ? "yes" : cure == Cure::sometimes ? "sometimes" : "no";
}

std::vector<Finding> checkForAne(const Program& program, std::vector<Chip> targets) {
  std::ranges::sort(targets);
  targets.erase(std::unique(targets.begin(), targets.end()), targets.end());
  Checker checker(std::move(targets), false);
  if (program.module().isVerified) return checker.run(program.module());
  return checker.run(*passes::workingCopy(program));
}

}  // namespace milane
