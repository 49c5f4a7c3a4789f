#include "tools/explain.h"

#include <map>

#include <llvm/ADT/STLExtras.h>

#include "ir/module.h"
#include "ir/tensor/elements.h"
#include "passes/rules/finding.h"
#include "support/diagnostics.h"

namespace milane::tools {
namespace {

using namespace passes::rules;

std::string_view wordsFor(Confidence confidence) {
  switch (confidence) {
    case Confidence::independentSources: return "two or more independent sources";
    case Confidence::oneSource: return "one source";
    case Confidence::disputed: return "disputed";
    case Confidence::unrecorded: break;
  }
  return "no record either way";
}

std::string severitiesText(const Rule& rule) {
  std::string text;
  for (const Severity severity : {Severity::error, Severity::warning}) {
    std::vector<Chip> chips;
    for (const Chip chip : allChips) {
      if (rule.severities.on(chip) == severity) chips.push_back(chip);
    }
    if (chips.empty()) continue;
    text += fmt::format("{}{} on {}", text.empty() ? "" : "; ",
                        severity == Severity::error ? "error" : "warning", chipsText(chips));
  }
  return text;
}

std::string limitsText(const Rule& rule) {
  if (!rule.limit) return {};
  std::map<std::int64_t, std::vector<Chip>> chipsByLimit;
  for (const Chip chip : allChips) chipsByLimit[target::limitsOf(chip).*rule.limit].push_back(chip);
  std::string text;
  for (const auto& [limit, chips] : chipsByLimit) {
    text += fmt::format("{}{} on {}", text.empty() ? "" : "; ", limit, chipsText(chips));
  }
  return text;
}

std::string meaningOf(const Rule& rule) {
  std::string text(rule.meaning);
  for (const ir::Op& op : rule.ops) {
    text += fmt::format("{}`{}`", &op == rule.ops.data() ? " Ops: " : ", ", op);
  }
  return rule.ops.empty() ? text : text + ".";
}

}  // namespace

bool isFromCoreMl(const Program& program) {
  const ir::Literal* information = ir::findAttribute(program.module().attributes, "buildInfo");
  return information && llvm::any_of(information->members, [](const ir::Literal& member) {
           return member.tensor == ir::stringTensor("coremlc-version") ||
                  member.tensor == ir::stringTensor("coremltools-version");
         });
}

Explanation explain(std::string_view code) {
  if (const Rule* rule = ruleWithCode(code)) {
    return {meaningOf(*rule),
            severitiesText(*rule),
            limitsText(*rule),
            std::string(wordsFor(rule->confidence)),
            std::string(rule->evidence),
            cureText(*rule, rule->cure, rule->advice)};
  }
  std::vector<std::string_view> codes;
  for (const CodeInfo& info : allCodes()) {
    if (info.code == code) return {std::string(info.meaning)};
    codes.push_back(info.code);
  }
  for (const Rule& rule : allRules()) codes.push_back(rule.code);
  Diagnostic error = makeError({}, Code::badOption, "no diagnostic has the code '{}'", code);
  error.fix = didYouMean(code, codes);
  if (error.fix.empty()) error.fix = didYouMean(fmt::format("ane-{}", code), codes);
  fail(std::move(error));
}

}  // namespace milane::tools
