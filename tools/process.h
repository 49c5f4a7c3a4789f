// Running another program directly, with no shell.
#pragma once

#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace milane::tools {

struct Ending {
  /// Negative if it did not exit by itself.
  int status = 0;
  /// Then why not, such as "Segmentation fault".
  std::string cause{};
  std::string out{}, err{};
};

/// Runs `words`, whose first is looked for on the PATH, and kills it after `seconds`, unless that
/// is 0. Throws std::system_error if it cannot be started.
Ending runProcess(const std::vector<std::string>& words, std::string_view input = {},
                  unsigned seconds = 0);

}  // namespace milane::tools
