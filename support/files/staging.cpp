#include "support/files/staging.h"

#include <cerrno>
#include <random>
#include <utility>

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

fs::path hiddenName(std::uint64_t number) { return fmt::format(".milane-{:016x}", number); }

fs::path nameFor(const fs::path& output) {
  return hiddenName(llvm::xxHash64(output.filename().native()));
}

}  // namespace

Staging::Staging(const fs::path& home) { createAnywhereIn(home); }

Staging::Staging(const fs::path& home, const fs::path& output) : path_(home / nameFor(output)) {
  if (!claim()) createAnywhereIn(home);
}

Staging::~Staging() {
  std::error_code ignored;
  if (!isKept_) fs::remove_all(path_, ignored);
  if (lock_ >= 0) ::close(lock_);
}

void Staging::sweep(const fs::path& home, const fs::path& output) {
  if (fs::exists(home / nameFor(output))) const Staging emptied(home, output);
}

/// The folder belongs to whoever holds its lock, which the system lets go when a process dies.
bool Staging::claim() {
  const bool isNew = ::mkdir(path_.c_str(), ownerOnly) == 0;
  lock_ = ::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (lock_ < 0 || ::flock(lock_, LOCK_EX | LOCK_NB) != 0) {
    // Some file systems have no locks.
    if (isNew && errno != EWOULDBLOCK) ::rmdir(path_.c_str());
    return false;
  }
  // Its last holder may have removed it meanwhile, and in a shared folder it may be another user's.
  struct stat locked{};
  struct stat named{};
  if (::fstat(lock_, &locked) != 0 || ::lstat(path_.c_str(), &named) != 0 ||
      locked.st_ino != named.st_ino || (!isNew && locked.st_uid != ::geteuid())) {
    return false;
  }
  std::error_code error;
  for (const fs::path& left : fs::directory_iterator(path_, error)) {
    if (!error) fs::remove_all(left, error);
  }
  return !error;
}

void Staging::createAnywhereIn(const fs::path& home) {
  std::random_device random;
  path_ = home / hiddenName(std::uniform_int_distribution<std::uint64_t>()(random));
  if (lock_ >= 0) ::close(std::exchange(lock_, -1));
  checkedCall(::mkdir(path_.c_str(), ownerOnly));
}

}  // namespace milane::inline support
