// Reading whole files.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

namespace milane::inline support {

/// A file's bytes. Those of a large file are mapped, and cost nothing until they are touched.
struct MappedFile {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;

  /// A pipe or a device is read to its end, and throws Error if that is beyond the limit. On any
  /// other failure, sets `error` and returns no bytes.
  static MappedFile open(const std::filesystem::path& path, std::error_code& error);
  /// Throws Error.
  static MappedFile open(const std::filesystem::path& path);
  /// What is left of standard input, which errors call `name`. Throws Error.
  static MappedFile standardInput(const std::string& name);

  std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
  /// It is the small text that Git leaves in place of a large file that was never fetched.
  bool isGitLfsPointer() const { return text().starts_with("version https://git-lfs"); }
};

}  // namespace milane::inline support
