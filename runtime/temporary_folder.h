#pragma once

#include <filesystem>

namespace milane::runtime {

/// A new folder that only this user can read, removed with its contents when this goes.
class TemporaryFolder {
 public:
  /// Throws Error if the system has no writable temporary folder.
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace milane::runtime
