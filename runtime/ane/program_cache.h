// The folders from which programs are loaded. docs/formats.md describes them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "runtime/ane/machine.h"
#include "support/files/name_lock.h"
#include "support/files/temporary_folder.h"

namespace milane::ane {

/// A copy of a model's folder that has no links, and that nothing changes or removes while this
/// lives. Where the cache cannot be written, the copy is in a temporary folder.
class CacheEntry {
 public:
  /// Records that the program is loaded by `route` on `build`. Throws Error.
  CacheEntry(const std::filesystem::path& source, Route route,
             const std::string& build = tools::osBuild());

  const std::string& key() const { return key_; }
  const std::filesystem::path& modelFolder() const { return modelFolder_; }
  /// No later process will find it.
  bool isTemporary() const { return temporary_.has_value(); }
  /// It made the cache larger.
  bool isNew() const { return isNew_; }

  /// Lets one thread of one process change the entry's files at a time. It is never held across a
  /// call to Apple's frameworks.
  std::optional<FolderTurn> takeTurn() const;

  /// Whether `noteRefusal` was called for this program, in any process.
  bool wasRefused() const;
  void noteRefusal() const;

 private:
  /// Returns whether it wrote anything.
  bool copyFrom(const std::filesystem::path& source) const;

  std::string contentKey_;
  std::string key_;
  std::filesystem::path modelFolder_;
  std::optional<NameLock> inUse_;
  std::optional<TemporaryFolder> temporary_;
  bool isNew_ = false;
};

/// Where to make a TemporaryFolder that will be the source of an entry: on the cache's volume, so
/// that copying is cheap. Empty if the cache cannot be written.
std::filesystem::path stagingFolder();

/// Removes the least recently loaded programs that are not in use, until the cache is within its
/// limits. That reads the whole cache, so it is done for a process's first new entry, and then each
/// time that its entries add a sixteenth of a limit. Failures are ignored.
void trimCacheAfterAdding(const CacheEntry& entry);

}  // namespace milane::ane
