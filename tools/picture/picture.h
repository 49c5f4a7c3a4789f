// Drawing a model's graph. docs/analysis.md says how to read the result.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "milane/chip.h"
#include "milane/error.h"
#include "milane/program.h"

namespace milane::tools {

struct PictureOptions {
  /// Marks what `checkForAne` finds for this chip. By default a model has no marks, and the ANE
  /// steps of a compiled folder have those for its own target.
  std::optional<Chip> target{};
  /// By default `main`, else the only function.
  std::string function{};
  /// The name of a value. If there is one, draws only what is within `depth` edges of it.
  std::string around{};
  int depth = 3;
  WarningHandler onWarning{};
};

/// A compiled folder, or anything that `load` reads, in Graphviz's DOT language. The text is for
/// drawing, so its form may change. Throws Error.
std::string toDot(const std::filesystem::path& model, const PictureOptions& options = {});
std::string toDot(const Program& program, const PictureOptions& options = {});
/// Runs Graphviz's `dot` from the PATH. Throws Error.
std::string toSvg(std::string_view dot);

/// Writes a `.dot` file, or an `.svg` file, for which it runs Graphviz's `dot` from the PATH. The
/// file appears whole or not at all. Throws Error.
void savePicture(const std::filesystem::path& model, const std::filesystem::path& file,
                 const PictureOptions& options = {});

}  // namespace milane::tools
