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

/// One function, for one set of shapes.
struct Plan {
  std::string function;
  std::vector<Port> inputs, outputs;
  /// Each has one function, and is verified.
  std::vector<Step> steps;
  codegen::NextStates nextStates;
  /// Nothing if it is a program as written.
  std::optional<Chip> target;
  /// Each step's folder, if it was read from a compiled folder and has not changed; else empty.
  std::vector<std::filesystem::path> stepFolders;
  /// Where to report bad inputs.
  Location location;

  /// The ports of a function, and no step yet.
  static Plan withInterfaceOf(const ir::Function& function);
  /// One CPU step.
  static Plan asWritten(const Program& program, const ir::Function& function);
};

/// The functions of `module` that a model gets: the one of that name, or with no name all of them.
struct Functions {
  /// The default one is first, if there is one.
  std::vector<const ir::Function*> all;
  bool hasDefault = true;

  static Functions of(const ir::Module& module, std::string_view name);
};

struct Plans {
  /// Of those for one function, the first has the default shapes.
  std::vector<Plan> all;
  /// The first is taken where no function is named.
  bool hasDefault = true;
  Metadata metadata{};
  /// What it was read from, which saving must not destroy.
  Sources sources{};

  static Plans asWritten(const Program& program, std::string_view function);
  /// Checks that the steps fit together. Throws Error.
  static Plans read(const std::filesystem::path& compiledFolder, const WarningHandler& onWarning,
                    Checks checks = Checks::weights);

  /// The place of the first plan of `function`, which may be empty, whose inputs take `shapes`.
  /// Throws Error.
  std::size_t find(std::string_view function, const InputShapes& shapes = {}) const;
  /// The place of the plan of that function which suits `inputs`: `current` if it does, or if there
  /// is no other. Throws Error.
  std::size_t findFor(std::size_t current, const Tensors& inputs) const;

  void save(const std::filesystem::path& folder) const;
};

/// As in "Function main, x=1x128", with the inputs that tell it from the other plans in `all`.
std::string titleOf(const Plan& plan, const std::vector<Plan>& all);

}  // namespace milane::runtime
