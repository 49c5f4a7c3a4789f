// Programs on both sides of the boundary of each ANE rule.
#pragma once

#include "passes/rule_programs.h"

namespace milane::passes::rule_programs {

struct Case {
  std::string_view code;
  /// For h13 to h18: `E` for an error, `w` for a warning and `.` for nothing.
  std::string_view expected;
  Text text;
};

std::vector<Case> allCases();

}  // namespace milane::passes::rule_programs
