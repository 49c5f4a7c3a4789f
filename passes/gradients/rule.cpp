#include "passes/gradients/rule.h"

#include <algorithm>
#include <iterator>

namespace milane::passes::gradients {

Value* Site::value(std::string_view param) const {
  Value* given = op.operand(param);
  return given && isFloat(given->dtype()) ? builder.cast(given, op.result()->dtype()) : given;
}

std::span<const Rule> allRules() {
  static const std::vector<Rule> table = [] {
    std::vector<Rule> all;
    for (const auto family : {activationRules, arithmeticRules, movementRules, normRules,
                              productRules, reductionRules, windowRules}) {
      std::ranges::move(family(), std::back_inserter(all));
    }
    return all;
  }();
  return table;
}

const Rule* ruleFor(const Operation& op) {
  const auto found = std::ranges::find(allRules(), op.kind(), &Rule::op);
  return found != allRules().end() ? &*found : nullptr;
}

}  // namespace milane::passes::gradients
