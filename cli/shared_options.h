// The options that several subcommands have.
#pragma once

#include "milane/model.h"
#include "option.h"

namespace milane::cli {

enum class Format { text, json, sarif };

Option modelArgument(std::string& model);
Option modelOrCompiledArgument(std::string& model);
/// One or more, and "-" is standard input.
Option modelsArgument(Words& models);

Option functionOption(std::string& function);
Option deviceOption(Device& device);
Option routeOption(Route& route);
Option shapeOption(InputShapes& shapes);
Option targetOption(std::string help, std::optional<Chip>& target);
Option targetsOption(std::string help, std::vector<Chip>& targets);
Option textOrJsonOption(std::string help, Format& format);

/// The output is to be written with `savePackage`.
bool isPackageName(const std::filesystem::path& output);

/// The library refused a word of the command line.
[[noreturn]] void failUsage(const Error& error);

}  // namespace milane::cli
