#include <algorithm>
#include <iterator>

#include "passes/rules/rule.h"

namespace milane::passes::rules {

std::span<const Rule> allRules() {
  static const Rules table = [] {
    Rules rules;
    for (const auto part : {textRules, opRules, argumentRules, doubtRules, typeRules, choiceRules,
                            sizeRules, programRules, numericRules}) {
      std::ranges::move(part(), std::back_inserter(rules));
    }
    std::ranges::stable_sort(rules, {}, &Rule::topic);
    return rules;
  }();
  return table;
}

const Rule* ruleWithCode(std::string_view code) {
  const auto rule = std::ranges::find(allRules(), code, &Rule::code);
  return rule == allRules().end() ? nullptr : &*rule;
}

std::string nameOf(const ir::Value& value) {
  if (!value.name.empty() || !value.producer()) return "'" + value.name + "'";
  return "the result of " + value.producer()->name();
}

}  // namespace milane::passes::rules
