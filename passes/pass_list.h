// The passes that can be chosen by name.
#pragma once

#include <string_view>
#include <vector>

namespace milane::tools {

struct PassInfo {
  std::string_view name;
  std::string_view summary;
};

std::vector<PassInfo> listPasses();

}  // namespace milane::tools
