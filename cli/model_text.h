// The text that a MODEL argument stands for, which may be standard input.
#pragma once

#include <string>
#include <string_view>

#include "milane/read.h"
#include "support/files/mapped_file.h"

namespace milane::cli {

inline constexpr std::string_view standardInput = "-";

struct ModelText {
  std::string file;
  MappedFile contents;
};

/// The `.mil` file that `model` names, if it names one.
std::filesystem::path textFileOf(const std::string& model);

/// Reads the bytes once, so a pipe will do. Throws Error.
ModelText textOf(const std::string& model);

/// `load`, which also takes standard input. Its `@model_path` is the working folder.
Program readModel(const std::string& model, const ReadOptions& options);

}  // namespace milane::cli
