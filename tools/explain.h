// What the command says beside a diagnostic.
#pragma once

#include <string>
#include <string_view>

#include "milane/program.h"

namespace milane::tools {

/// Its `buildInfo` names Core ML's tools. Core ML gives the CPU what the ANE refuses.
bool isFromCoreMl(const Program& program);

/// All but `meaning` are empty unless the code is an ANE rule's.
struct Explanation {
  std::string meaning{};
  /// Where it is an error and where a warning.
  std::string chips{};
  /// For a rule about a size that differs between chips.
  std::string limits{};
  std::string confidence{};
  std::string evidence{};
  /// What `compile` does about it, and what else can be done.
  std::string cure{};
};

/// Takes any Diagnostic's code. For another word it throws Error, whose fix names the nearest code.
Explanation explain(std::string_view code);

}  // namespace milane::tools
