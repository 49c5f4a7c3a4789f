// The files of an `.mlpackage`.
#pragma once

#include <filesystem>
#include <string_view>

namespace milane::formats {

inline constexpr std::string_view packageManifestName = "Manifest.json";
/// The paths in the manifest are relative to this folder.
inline constexpr std::string_view packageDataName = "Data";

/// `path` is a package's folder, or an `.mlmodel` file such as the one inside it.
bool isPackage(const std::filesystem::path& path);

/// The file that holds the package's protobuf. Its folder is `@model_path`. Throws Error.
std::filesystem::path findModelFile(const std::filesystem::path& package);

}  // namespace milane::formats
