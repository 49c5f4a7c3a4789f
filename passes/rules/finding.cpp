#include "passes/rules/finding.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "ir/schema/call.h"

namespace milane::passes::rules {
namespace {

template <class Subject>
Answer askAbout(const Rule& rule, const Subject& subject, const Context& context) {
  const auto* condition = std::get_if<Answer (*)(const Subject&, const Context&)>(&rule.condition);
  if (!condition || !rule.severities.on(context.chip)) return {};
  try {
    return (*condition)(subject, context);
  } catch (const ir::NotKnown&) {
    return {};
  }
}

/// "h13/M1: at most 13; h14/M2: at most 13, in doubt".
std::string effectsText(std::span<const AffectedChip> effects, Severity worst) {
  std::string text;
  while (!effects.empty()) {
    const AffectedChip first = effects.front();
    std::vector<Chip> alike;
    for (const AffectedChip& effect : effects) {
      if (effect.severity != first.severity || effect.limit != first.limit) break;
      alike.push_back(effect.chip);
    }
    effects = effects.subspan(alike.size());
    text += (text.empty() ? "" : "; ") + chipsText(alike);
    if (first.limit) text += fmt::format(": at most {}", *first.limit);
    if (first.severity != worst) text += first.limit ? ", in doubt" : ": in doubt";
  }
  return text;
}

}  // namespace

Answer ask(const Rule& rule, const ir::Operation& op, const Context& context) {
  // An op that is newer than its function has a known name, and no parameters to ask about.
  if (!rule.ops.empty() && !llvm::is_contained(rule.ops, op.kind())) return {};
  return askAbout(rule, op, context);
}

Answer ask(const Rule& rule, const ir::Value& value, const Context& context) {
  return askAbout(rule, value, context);
}

Answer ask(const Rule& rule, const ir::Operand& output, const Context& context) {
  return askAbout(rule, output, context);
}

Answer ask(const Rule& rule, const ir::Function& function, const Context& context) {
  return askAbout(rule, function, context);
}

Answer ask(const Rule& rule, const ir::Module& module, const Context& context) {
  return askAbout(rule, module, context);
}

AffectedChip effectOn(Chip chip, const Rule& rule, const Problem& problem) {
  return {chip, problem.isDoubtful ? Severity::warning : rule.severities.on(chip).value(),
          problem.limit};
}

Finding makeFinding(const Rule& rule, const Problem& problem, std::vector<AffectedChip> chips,
                    const Location& location) {
  const Cure cure = problem.cure.value_or(rule.cure);
  Diagnostic diagnostic;
  diagnostic.severity = std::ranges::max(chips, {}, &AffectedChip::severity).severity;
  diagnostic.code = rule.code;
  diagnostic.message =
      fmt::format("{} ({})", problem.message, effectsText(chips, diagnostic.severity));
  diagnostic.position = location.position();
  diagnostic.fix = cureText(rule, cure, problem.advice.empty() ? rule.advice : problem.advice);
  return {std::move(diagnostic), std::move(chips), cure};
}

std::string chipsText(std::span<const Chip> chips) {
  const auto name = [](Chip chip) {
    return fmt::format("{}/M{}", toString(chip), static_cast<int>(chip) + 1);
  };
  const auto span = static_cast<int>(chips.back()) - static_cast<int>(chips.front()) + 1;
  if (span > 2 && span == std::ssize(chips))
    return name(chips.front()) + " to " + name(chips.back());
  std::string text;
  for (const Chip chip : chips) text += (text.empty() ? "" : ", ") + name(chip);
  return text;
}

std::string cureText(const Rule& rule, Cure cure, std::string_view advice) {
  const bool rewriteApplies = cure != Cure::no || rule.cure == Cure::no;
  std::string text = fmt::format("`compile` {} this: it {}",
                                 cure == Cure::yes         ? "cures"
                                 : cure == Cure::sometimes ? "may cure"
                                                           : "cannot cure",
                                 rewriteApplies ? rule.rewrite : leavesToCpu);
  if (!advice.empty()) text += fmt::format("; {}{}", cure == Cure::no ? "" : "or ", advice);
  return text;
}

}  // namespace milane::passes::rules
