// What `check` and `fmt` need of the reader.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "milane/read.h"

namespace milane::tools {

/// As `load` and `parse`, but these also warn where an argument is left to its default, which
/// Apple's ANE compiler refuses. That matters only if the text goes to it as it stands, since
/// `compile` writes the defaults out.
Program loadStrictly(const std::filesystem::path& model, const ReadOptions& options);
Program parseStrictly(std::string_view text, const std::filesystem::path& path,
                      const ReadOptions& options);

/// Where the program's text had its first comment, if it had one. A Program keeps no comments.
std::optional<Position> firstComment(const Program& program);

}  // namespace milane::tools
