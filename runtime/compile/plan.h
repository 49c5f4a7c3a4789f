// What a model consists of, before any device is involved.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "codegen/folder/manifest.h"
#include "milane/model.h"
#include "milane/read.h"
#include "support/location.h"

namespace milane::runtime {

struct Plan {
  std::vector<Port> inputs, outputs;
  /// Each has one function, and is verified.
  std::vector<Step> steps;
  codegen::NextStates nextStates;
  /// Nothing if it is a program as written.
  std::optional<Chip> target;
  /// Each step's folder, if it was read from a compiled folder.
  std::vector<std::filesystem::path> stepFolders;
  /// What it was read from, which saving must not destroy.
  Sources sources;
  /// Where to report bad inputs.
  Location location;

  /// The ports of a module that has one function, and no step yet.
  static Plan withInterfaceOf(const ir::Module& module);
  /// One CPU step.
  static Plan asWritten(const Program& program, const std::string& function);
  /// Checks that the steps fit together. Throws Error.
  static Plan read(const std::filesystem::path& compiledFolder, const WarningHandler& onWarning,
                   Checks checks = Checks::weights);

  void save(const std::filesystem::path& folder) const;
};

}  // namespace milane::runtime
