// The cache of programs that were handed to Apple's compiler.
//
// Apple's daemon keeps each compiled program, and finds it again by its folder and key. The cache
// gives a program the same folder and key in every process, until macOS is updated. The daemon
// keeps a separate copy for each executable, which only that executable can purge.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "milane/model.h"

namespace milane::tools {

/// One ANE step.
struct CachedProgram {
  /// 64 hexadecimal digits: a digest of its files and of `osBuild`.
  std::string key;
  /// Empty if its record is missing or damaged.
  std::string osBuild{};
  /// Those by which Apple's daemon may hold a compiled copy.
  std::vector<Route> routes{};
  /// The paths of those that have loaded it. Empty in a record of the first release.
  std::vector<std::string> executables{};
  /// Of milane's files. The size of the daemon's copies is not known.
  std::uintmax_t bytes = 0;
  std::chrono::system_clock::time_point lastLoaded{};
};

/// MILANE_CACHE_DIR, else `milane` in the user's cache folder. It need not exist. Nothing if there
/// is no home folder, or if the test double is selected and MILANE_CACHE_DIR is not set.
std::optional<std::filesystem::path> cacheFolder();

/// The most recently loaded comes first. Throws Error if the cache cannot be read.
std::vector<CachedProgram> listCache();

struct ClearedCache {
  std::size_t removed = 0;
  std::uintmax_t bytes = 0;
  /// How many of the removed programs Apple's daemon was asked to purge too.
  std::size_t purged = 0;
  /// Those that had loaded a removed program, and whose copies in the daemon are out of reach.
  std::set<std::string> otherExecutables{};
  /// Programs that stay, because a model in this process or another is using them.
  std::size_t inUse = 0;
};

/// Removes every program that is not in use. Throws Error.
ClearedCache clearCache();

}  // namespace milane::tools
