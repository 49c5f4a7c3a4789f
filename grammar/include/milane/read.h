// Reading MIL.
#pragma once

#include <filesystem>
#include <string_view>

#include "milane/error.h"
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
};

/// Reads a `.mil` file, a folder that holds `model.mil`, such as an `.mlmodelc`, or an
/// `.mlpackage`. Throws one Error with everything that is wrong.
Program load(const std::filesystem::path& model, const ReadOptions& options = {});

/// Reads `text` as if it were the file `path`, which names it in diagnostics and whose folder is
/// `@model_path`. That file need not exist.
Program parse(std::string_view text, const std::filesystem::path& path = "<text>",
              const ReadOptions& options = {});

}  // namespace milane
