// Going through an .npz archive without reading all of it.
#pragma once

#include <filesystem>
#include <string>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "milane/tensor.h"

namespace milane::formats {

/// Gives `visit` each array's name, and a function that reads it. Both throw Error.
void forEachArray(const std::filesystem::path& file,
                  llvm::function_ref<void(const std::string&, llvm::function_ref<Tensor()>)> visit);

}  // namespace milane::formats
