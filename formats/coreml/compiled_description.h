// `coremldata.bin`, in which an `.mlmodelc` keeps what its text does not say.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "formats/coreml/model_file.h"
#include "support/location.h"

namespace milane::formats {

inline constexpr std::string_view compiledDescriptionName = "coremldata.bin";

struct CompiledDescription {
  /// It has a description, and no program.
  ModelFile file;
  /// What follows the description.
  std::string trailer;
  Location location;

  /// Empty if `folder` has no such file, or one of another kind. Throws Error if it is damaged.
  static CompiledDescription read(const std::filesystem::path& folder);

  /// A classifier's labels. Throws Error unless they are strings, the only kind on record.
  std::vector<std::string> labels() const;
  /// A classifier's probabilities are the value `name`.
  bool classifies(std::string_view name) const;
};

}  // namespace milane::formats
