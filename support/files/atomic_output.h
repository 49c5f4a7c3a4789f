// Outputs that appear whole or not at all.
//
// Each is made in a hidden folder beside its place (staging.h), and then renamed. If it replaces
// another, it is first flushed to the disk. Missing parents
// are created, a symbolic link is followed and stays a link, and what is replaced passes its
// permissions on. If anything throws, what was there is untouched and nothing new remains. A
// std::system_error, from here or from the callback, becomes an Error that names the output.
#pragma once

#include <filesystem>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "support/files/output_file.h"

namespace milane::inline support {

enum class Durability {
  cached,  ///< Losing power may lose an output that replaced nothing, or bring the old one back.
  onDisk,  ///< The bytes always reach the disk before the rename, and the new name after it.
};

/// A pipe, a device or an open descriptor, such as /dev/stdout, cannot be replaced and is written
/// directly.
void replaceFile(const std::filesystem::path& file, llvm::function_ref<void(OutputFile&)> write,
                 Durability durability = Durability::cached);

/// The same for a library that writes to a path, and seeks there. `make` is given one that is free.
void replaceFileByPath(const std::filesystem::path& file,
                       llvm::function_ref<void(const std::filesystem::path&)> make);

/// `approve` is given the real path of the folder if it exists, and throws unless its contents may
/// go. `fill` is given an empty folder.
void replaceFolder(const std::filesystem::path& folder,
                   llvm::function_ref<void(const std::filesystem::path&)> approve,
                   llvm::function_ref<void(const std::filesystem::path&)> fill);

}  // namespace milane::inline support
