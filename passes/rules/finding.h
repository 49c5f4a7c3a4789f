// Asking a rule, and putting its answers into words.
#pragma once

#include "passes/rules/rule.h"

namespace milane::passes::rules {

/// Nothing if the rule does not apply to the chip, or is about another kind of subject.
Answer ask(const Rule& rule, const ir::Operation& op, const Context& context);
Answer ask(const Rule& rule, const ir::Value& value, const Context& context);
Answer ask(const Rule& rule, const ir::Operand& output, const Context& context);
Answer ask(const Rule& rule, const ir::Function& function, const Context& context);
Answer ask(const Rule& rule, const ir::Module& module, const Context& context);

/// The rule applies to `chip`.
AffectedChip effectOn(Chip chip, const Rule& rule, const Problem& problem);

/// `chips` is not empty, and `problem` is that of the first.
Finding makeFinding(const Rule& rule, const Problem& problem, std::vector<AffectedChip> chips,
                    const Location& location);

/// "h13/M1", or "h13/M1, h14/M2", or for three or more in a row "h13/M1 to h16/M4".
std::string chipsText(std::span<const Chip> chips);

/// What `compile` does about a problem of this rule, and then `advice`.
std::string cureText(const Rule& rule, Cure cure, std::string_view advice);

/// What `checkForAne` would say of an ANE step that `compile` has made.
std::vector<Finding> findingsOfStep(const ir::Module& step, Chip chip);

}  // namespace milane::passes::rules
