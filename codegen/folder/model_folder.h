// Models as folders on disk.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ir/module.h"

namespace milane::codegen {

inline constexpr std::string_view modelFileName = "model.mil";
inline constexpr std::string_view manifestFileName = "manifest.json";

/// Of a step inside a compiled folder: "step0-ane".
std::string stepFolderName(std::size_t index, bool onAne);

/// Writes `model.mil`, and the weight file if there are weights, into `folder`, which exists and
/// has neither. Throws Error for absent weights, and std::system_error if writing fails.
void writeModel(const ir::Module& module, const std::filesystem::path& folder);

/// Makes `folder` hold what `fill` writes into the empty folder that it is given, whole or not at
/// all. Throws Error if `folder` holds one of `sources`, or anything but what milane wrote there.
void replaceModelFolder(const std::filesystem::path& folder, const Sources& sources,
                        llvm::function_ref<void(const std::filesystem::path&)> fill);

}  // namespace milane::codegen
