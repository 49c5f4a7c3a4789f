// Telling whether any thread of any process still uses a shared folder.
#pragma once

#include <filesystem>
#include <string_view>

#include <llvm/ADT/STLFunctionalExtras.h>
#include <sys/types.h>

namespace milane::inline support {

/// A shared hold on the name `name` in `folder`, which the system gives up if the process dies.
///
/// All the names of a folder are bytes of one lock file, which exists only while it is needed. So
/// any number of holds takes one descriptor, of the 256 that a process on macOS starts with.
/// Everything throws std::system_error.
class NameLock {
 public:
  /// `folder` exists.
  NameLock(const std::filesystem::path& folder, std::string_view name);
  NameLock(const NameLock&) = delete;
  ~NameLock();

  /// If this is the only hold, calls `action`, and lets no other be taken meanwhile. `action` must
  /// not use any NameLock.
  bool ifAlone(llvm::function_ref<void()> action) const;
  /// Gives up the hold, and then calls `action` in the same way if there is no other. Of holders
  /// that leave together, at least one calls it.
  void leave(llvm::function_ref<void()> action);

 private:
  std::filesystem::path file_;
  off_t byte_;
  bool isHeld_ = true;
};

/// Keeps out every other FolderTurn of the same folder, in this process and in others.
class FolderTurn {
 public:
  /// Waits for its turn. Throws std::system_error.
  explicit FolderTurn(const std::filesystem::path& folder);
  FolderTurn(const FolderTurn&) = delete;
  ~FolderTurn();

 private:
  int descriptor_;
};

}  // namespace milane::inline support
