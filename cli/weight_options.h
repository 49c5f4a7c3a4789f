// `--weights`, which `opt` and `compile` share.
#pragma once

#include "milane/compress.h"
#include "option.h"
#include "tools/progress.h"

namespace milane::cli {

struct WeightArguments {
  bool isGiven = false;
  WeightForm form = WeightForm::unchanged;
  std::vector<std::pair<std::string, WeightForm>> overrides{};

  Option option();
  /// They print the report. `progress` must outlive them.
  CompressOptions options(tools::Progress& progress) const;
};

}  // namespace milane::cli
