// The `.mlmodelc` that Core ML loads, and where it is kept.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "milane/program.h"
#include "runtime/ane/program_cache.h"
#include "runtime/coreml/api.h"

namespace milane::coreml {

/// Several threads may use it at once. Everything throws DeviceError, or Error if a file cannot be
/// read or written.
class CompiledModel {
 public:
  /// In milane's cache, where it is compiled unless it is there. Core ML's own cache of what it
  /// makes for the Neural Engine goes by path, so the path is the same in every process.
  CompiledModel(std::shared_ptr<const Api> api, const Program& program, Location location);
  /// An `.mlmodelc` stays where it is. A package is compiled into a temporary folder.
  CompiledModel(std::shared_ptr<const Api> api, const std::filesystem::path& model);

  const std::filesystem::path& folder() const { return folder_; }

  /// Calls `load`, which has Core ML read the folder. If that fails on a cached copy that may be
  /// damaged, replaces the copy and calls it once more.
  void loadOrMend(llvm::function_ref<void()> load) const;

 private:
  /// Tells one copy from the next at the same path: its inode, or 0 if there is none.
  using Copy = std::uint64_t;

  /// Compiles the entry's package. The result takes the place of `unwanted`, unless another thread
  /// or process has put a copy there meanwhile.
  void replace(const ane::CacheEntry& entry, Copy unwanted) const;

  std::shared_ptr<const Api> api_;
  Location location_;
  std::optional<ane::CacheEntry> entry_;
  std::shared_ptr<const TemporaryFolder> temporary_;
  std::filesystem::path folder_;
  /// The last that this made or loaded. A failure with it is not for damage.
  mutable std::atomic<Copy> sound_ = 0;
};

}  // namespace milane::coreml
