// The compiled folder: manifest.json, and one model for each step.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/module.h"
#include "milane/program.h"
#include "milane/weights.h"

namespace milane::codegen {

/// The format that this release writes, and the latest that it reads.
inline constexpr int manifestVersion = 2;

/// For a state that the steps take as a plain input, the output of a step that is its next value.
using NextStates = std::map<std::string, std::string>;

struct ManifestStep {
  bool onAne = false;
  /// What is to be written. It has one function.
  const ir::Module* module = nullptr;
  /// Where it was read from: the compiled folder's path, joined with one that stays inside it.
  std::filesystem::path path{};
};

/// A function, for one set of shapes.
struct ManifestFunction {
  std::string name = "main";
  /// As the source program has them.
  std::vector<Port> inputs{}, outputs{};
  std::vector<ManifestStep> steps{};
  NextStates nextStates{};
};

struct Manifest {
  std::string target;
  /// At least one. Of those with one name, the first has the default shapes.
  std::vector<ManifestFunction> functions;
  /// The first is taken where none is named.
  bool hasDefault = true;
  Metadata metadata{};
};

/// Writes the folder whole or not at all, under the rules of replaceModelFolder. Throws Error.
void saveCompiled(const Manifest& manifest, const Sources& sources,
                  const std::filesystem::path& folder);

/// `folder` has a manifest.json and no model.mil.
bool isCompiledFolder(const std::filesystem::path& folder);

/// Reads and validates `folder/manifest.json`. Opens no step. Throws Error.
Manifest readManifest(const std::filesystem::path& folder);

}  // namespace milane::codegen
