// Where one step cannot replace a folder, the staging folder tells how far the work has come:
//
//   new        the output is untouched
//   new, old   `old` holds some or all of the old output, which is put back
//   ready      the old output is out of the way, and `ready` holds what is not yet in place
#include "support/files/staging.h"

#include <cerrno>
#include <cstdio>
#include <random>
#include <utility>
#include <vector>

#include <fcntl.h>
#include <fmt/format.h>
#include <llvm/Support/xxhash.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/files/output_file.h"

namespace milane::inline support {
namespace {

namespace fs = std::filesystem;

constexpr mode_t ownerOnly = 0700;
constexpr std::string_view prefix = ".milane-";
/// So many writers of one output at once have names that a later one can find.
constexpr int slots = 8;

fs::path hiddenName(std::uint64_t number) { return fmt::format("{}{:016x}", prefix, number); }

fs::path nameFor(const fs::path& output, int slot) {
  return hiddenName(llvm::xxHash64(output.filename().native()) + slot);
}

/// Swaps two folders in one step. Returns false if the system or the file system cannot.
bool exchange([[maybe_unused]] const fs::path& a, [[maybe_unused]] const fs::path& b) {
#if defined(RENAME_EXCHANGE)
  return ::renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0;
#elif defined(RENAME_SWAP)
  return ::renamex_np(a.c_str(), b.c_str(), RENAME_SWAP) == 0;
#else
  return false;
#endif
}

/// Leaves behind an entry whose name is taken.
void moveEntries(const fs::path& from, const fs::path& to) {
  fs::create_directory(to);
  for (const fs::path& entry : std::vector<fs::path>(fs::directory_iterator(from), {})) {
    const fs::path moved = to / entry.filename();
    if (!Staging::isOne(entry) && !fs::exists(fs::symlink_status(moved))) fs::rename(entry, moved);
  }
}

}  // namespace

Staging::Staging(const fs::path& home, fs::path output) : output_(std::move(output)) {
  sweep(home, output_);
  for (int slot = 0; slot < slots; ++slot) {
    if (claim(home / nameFor(output_, slot))) return;
  }
  std::random_device random;
  path_ = home / hiddenName(std::uniform_int_distribution<std::uint64_t>()(random));
  checkedCall(::mkdir(path_.c_str(), ownerOnly));
}

Staging::~Staging() {
  try {
    if (!path_.empty()) recover();
    fs::remove_all(path_);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the next writer tries.
  }
  if (lock_ >= 0) ::close(lock_);
}

void Staging::sweep(const fs::path& home, const fs::path& output) {
  for (int slot = 0; slot < slots; ++slot) {
    const fs::path left = home / nameFor(output, slot);
    if (fs::exists(left)) Staging(output).claim(left);
  }
}

bool Staging::isOne(const fs::path& entry) {
  const std::string name = entry.filename();
  return name.starts_with(prefix) && name.size() == hiddenName(0).native().size();
}

void Staging::replaceFolder() {
  fs::permissions(fresh(), fs::status(output_).permissions());
  if (exchange(fresh(), output_)) return;
  fs::rename(output_, path_ / "old");
  fs::rename(fresh(), output_);
}

void Staging::replaceContents() {
  moveEntries(output_, path_ / "old");
  fs::rename(fresh(), path_ / "ready");
  moveEntries(path_ / "ready", output_);
  fs::remove(path_ / "ready");
}

void Staging::recover() const {
  if (fs::exists(path_ / "ready")) {
    moveEntries(path_ / "ready", output_);
  } else if (fs::exists(path_ / "old") && fs::exists(fresh())) {
    if (fs::exists(output_)) return moveEntries(path_ / "old", output_);
    fs::rename(path_ / "old", output_);
  }
}

/// The folder belongs to whoever holds its lock, which the system lets go when a process dies.
bool Staging::claim(fs::path path) {
  if (lock_ >= 0) ::close(lock_);
  const bool isNew = ::mkdir(path.c_str(), ownerOnly) == 0;
  lock_ = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (lock_ < 0 || ::flock(lock_, LOCK_EX | LOCK_NB) != 0) {
    // Some file systems have no locks.
    if (isNew && errno != EWOULDBLOCK) ::rmdir(path.c_str());
    return false;
  }
  // Its last holder may have removed it meanwhile, and in a shared folder it may be another user's.
  struct stat locked{};
  struct stat named{};
  if (::fstat(lock_, &locked) != 0 || ::lstat(path.c_str(), &named) != 0 ||
      locked.st_ino != named.st_ino || (!isNew && locked.st_uid != ::geteuid())) {
    return false;
  }
  path_ = std::move(path);
  if (isNew) return true;
  recover();
  for (const fs::path& left : fs::directory_iterator(path_)) fs::remove_all(left);
  return true;
}

}  // namespace milane::inline support
