// Temporary files for tests.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace milane::test {

/// A new empty folder, removed with all that it holds when this goes.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  ~Scratch();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }
  /// Writes a file inside it, making folders as needed, and returns its path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

std::string contentsOf(const std::filesystem::path& file);

}  // namespace milane::test
