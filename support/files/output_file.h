// Writing the bytes of one file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace milane::inline support {

/// Throws std::system_error for `errno`, if a system call returned a negative `result`.
int checkedCall(int result);

/// A buffered file whose every failure throws std::system_error. It is complete only after `close`.
class OutputFile {
 public:
  /// Creates `path`, which must not exist.
  explicit OutputFile(const std::filesystem::path& path);
  /// Takes over an open descriptor.
  explicit OutputFile(int descriptor) : descriptor_(descriptor) {}
  OutputFile(const OutputFile&) = delete;
  ~OutputFile();

  /// Large pieces go out without being copied.
  void write(std::string_view bytes);
  void write(std::span<const std::byte> bytes) {
    write({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }
  /// For a file that is written only in this way. Several threads may call it at once.
  void writeAt(std::int64_t offset, std::span<const std::byte> bytes) const;
  /// Bytes written so far.
  std::size_t size() const { return size_; }
  /// On macOS, a drive empties its own cache only if asked, and then for all files.
  enum class Reach { drive, medium };
  /// Returns once all that the file holds has come so far.
  void sync(Reach reach = Reach::drive);
  void close();

 private:
  void send(std::string_view bytes) const;

  int descriptor_;
  std::string buffer_;
  std::size_t size_ = 0;
};

/// Creates `path`, which must not exist, holding `bytes`. Throws std::system_error.
void writeNewFile(const std::filesystem::path& path, std::string_view bytes);

}  // namespace milane::inline support
