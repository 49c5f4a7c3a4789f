// `--weights`, which `opt` and `compile` share.
#pragma once

#include "milane/compress.h"
#include "option.h"

namespace milane::cli {

struct WeightArguments {
  bool isGiven = false;
  WeightForm form = WeightForm::unchanged;
  std::vector<std::pair<std::string, WeightForm>> overrides{};

  Option option();
  /// They print the report.
  CompressOptions options() const;
};

}  // namespace milane::cli
