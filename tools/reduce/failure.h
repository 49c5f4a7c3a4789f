// How a command fails, in terms that stay the same while its model shrinks.
#pragma once

#include <string>

#include "tools/process.h"

namespace milane::tools {

struct Failure {
  /// "exit status 1", or a signal's name.
  std::string ending;
  /// Its first error, without what depends on the model: paths, numbers and quoted names.
  std::string message;

  static Failure of(const Ending& ending);
  bool operator==(const Failure&) const = default;
};

}  // namespace milane::tools
