// Where an output is made before it takes its place.
#pragma once

#include <filesystem>

namespace milane::inline support {

/// A new private folder in `home`, which goes with this object and takes its contents along. Throws
/// std::system_error if it cannot be made.
class Staging {
 public:
  /// Its name is random.
  explicit Staging(const std::filesystem::path& home);
  /// Its name follows from that of `output`, so what a killed writer left there goes now. While
  /// another writer is at work on `output`, the name is random.
  Staging(const std::filesystem::path& home, const std::filesystem::path& output);
  Staging(const Staging&) = delete;
  ~Staging();

  /// Removes what a killed writer of `output` left in `home`.
  static void sweep(const std::filesystem::path& home, const std::filesystem::path& output);

  const std::filesystem::path& path() const { return path_; }
  void keep() { isKept_ = true; }

 private:
  bool claim();
  void createAnywhereIn(const std::filesystem::path& home);

  std::filesystem::path path_;
  int lock_ = -1;
  bool isKept_ = false;
};

}  // namespace milane::inline support
