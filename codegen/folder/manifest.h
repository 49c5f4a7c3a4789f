// The compiled folder: manifest.json, and one model for each step.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/module.h"
#include "milane/program.h"

namespace milane::codegen {

/// The format that this release writes, and the latest that it reads.
inline constexpr int manifestVersion = 1;

/// For a state that the steps take as a plain input, the output of a step that is its next value.
using NextStates = std::map<std::string, std::string>;

struct CompiledStep {
  bool onAne = false;
  /// It has one function.
  std::shared_ptr<const ir::Module> module;
};

struct CompiledModel {
  std::string target;
  /// As the source program has them.
  std::vector<Port> inputs, outputs;
  std::vector<CompiledStep> steps;
  /// What saving must not destroy. It is not stored.
  Sources sources;
  NextStates nextStates{};
};

/// Writes the folder whole or not at all, under the rules of replaceModelFolder. Throws Error.
void saveCompiled(const CompiledModel& model, const std::filesystem::path& folder);

struct ManifestStep {
  bool onAne = false;
  /// The step's model: the compiled folder's path, joined with one that stays inside it.
  std::filesystem::path path;
};

struct Manifest {
  std::string target;
  std::vector<Port> inputs, outputs;
  std::vector<ManifestStep> steps;
  NextStates nextStates;
};

/// `folder` has a manifest.json and no model.mil.
bool isCompiledFolder(const std::filesystem::path& folder);

/// Reads and validates `folder/manifest.json`. Opens no step. Throws Error.
Manifest readManifest(const std::filesystem::path& folder);

}  // namespace milane::codegen
