#pragma once

#include <filesystem>

namespace milane::inline support {

/// A new folder that only this user can read, removed with its contents when this goes.
class TemporaryFolder {
 public:
  /// Inside `parent`, or if that is empty the system's temporary folder. Throws Error if that is
  /// not writable.
  explicit TemporaryFolder(const std::filesystem::path& parent = {});
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace milane::inline support
