// Where an output is made before it takes its place.
#pragma once

#include <filesystem>

namespace milane::inline support {

/// A private folder in `home`, which goes with this object and takes its contents along. Its name
/// follows from that of the output, so the next writer finds what a killed one left. Everything
/// throws std::system_error.
class Staging {
 public:
  Staging(const std::filesystem::path& home, std::filesystem::path output);
  Staging(const Staging&) = delete;
  ~Staging();

  /// Mends `output` if a writer was killed while it replaced that, and removes what such writers
  /// left in `home`.
  static void sweep(const std::filesystem::path& home, const std::filesystem::path& output);
  static bool isOne(const std::filesystem::path& entry);

  /// Where to make the output. It does not exist yet.
  std::filesystem::path fresh() const { return path_ / "new"; }

  /// Puts the fresh folder in the place of the output, which is a folder.
  void replaceFolder();
  /// The same entry by entry, for an output that is `home` itself.
  void replaceContents();

 private:
  explicit Staging(std::filesystem::path output) : output_(std::move(output)) {}
  bool claim(std::filesystem::path path);
  void recover() const;

  std::filesystem::path output_, path_;
  int lock_ = -1;
};

}  // namespace milane::inline support
