// Reading models.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "milane/error.h"
#include "milane/export.h"
#include "milane/program.h"

namespace milane {

/// How much to check. Each level includes those before it.
enum class Checks {
  syntax,   ///< Enough to print the program again.
  types,    ///< Names, arguments and types. No weight file is opened.
  weights,  ///< Also maps the weight files and checks their records. Needed to compile or run.
};

/// For `load` and `parse`.
struct ReadOptions {
  Checks checks = Checks::weights;
  WarningHandler onWarning{};
  /// Also warns where an argument is left to its default, which Apple's ANE compiler refuses. That
  /// matters only if the text goes to it as it stands, since `compile` writes the defaults out.
  bool warnsOfDefaults = false;
  /// For ONNX only: fixes these inputs as it reads, and every axis that shares a name with theirs.
  /// A model whose ranks depend on its sizes needs that.
  InputShapes shapes{};
};

/// Reads a `.mil` file, a folder that holds `model.mil`, such as an `.mlmodelc`, an
/// `.mlpackage` or an `.onnx` file. Throws one Error with everything that is wrong.
MILANE_API Program load(const std::filesystem::path& model, const ReadOptions& options = {});

/// Reads `text` as if it were the file `path`, which names it in diagnostics and whose folder is
/// `@model_path`. That file need not exist.
MILANE_API Program parse(std::string_view text, const std::filesystem::path& path = "<text>",
                         const ReadOptions& options = {});

/// Where the program's text had its first comment, if it had one. A Program keeps no comments.
MILANE_API std::optional<Position> firstComment(const Program& program);

}  // namespace milane
