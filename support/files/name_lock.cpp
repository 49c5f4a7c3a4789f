#include "support/files/name_lock.h"

#include <cerrno>
#include <map>
#include <mutex>
#include <system_error>

#include <fcntl.h>
#include <llvm/Support/MD5.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/files/output_file.h"

namespace milane::inline support {
namespace {

namespace fs = std::filesystem;

/// Every process that has a lock file open holds this byte. The last one removes the file.
constexpr off_t presenceByte = 0;

/// Releases of milane that run side by side must agree on this.
off_t byteOf(std::string_view name) { return 1 + static_cast<off_t>(llvm::MD5Hash(name) >> 2); }

/// Returns what `fcntl` does.
int setLock(int descriptor, int command, short type, off_t byte) {
  struct flock range{};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = byte;
  range.l_len = 1;
  int result = 0;
  do {
    result = ::fcntl(descriptor, command, &range);
  } while (result < 0 && errno == EINTR);
  return result;
}

/// A record lock belongs to the process, and closing any descriptor of the file drops them all.
/// So a process opens each file once, and counts its own holds.
class LockFile {
 public:
  explicit LockFile(const fs::path& path) : path_(path) {
    while (!open()) ::close(descriptor_);
  }
  LockFile(const LockFile&) = delete;
  ~LockFile() {
    setLock(descriptor_, F_SETLK, F_UNLCK, presenceByte);
    if (tryExclusive(presenceByte) && isCurrent()) ::unlink(path_.c_str());
    ::close(descriptor_);
  }

  bool isUnused() const { return holds_.empty(); }
  int holdsOf(off_t byte) const { return holds_.contains(byte) ? holds_.at(byte) : 0; }

  void hold(off_t byte) {
    checkedCall(setLock(descriptor_, F_SETLKW, F_RDLCK, byte));
    ++holds_[byte];
  }

  void release(off_t byte) {
    if (--holds_[byte] > 0) return;
    holds_.erase(byte);
    setLock(descriptor_, F_SETLK, F_UNLCK, byte);
  }

  /// Calls `action` unless another process holds `byte`.
  bool excludingOthers(off_t byte, llvm::function_ref<void()> action) const {
    if (!tryExclusive(byte)) return false;
    const short before = holds_.contains(byte) ? F_RDLCK : F_UNLCK;
    try {
      action();
    } catch (...) {
      setLock(descriptor_, F_SETLK, before, byte);
      throw;
    }
    setLock(descriptor_, F_SETLK, before, byte);
    return true;
  }

 private:
  bool tryExclusive(off_t byte) const { return setLock(descriptor_, F_SETLK, F_WRLCK, byte) == 0; }

  /// False if the last process to leave removed the file as this one opened it.
  bool open() {
    descriptor_ =
        checkedCall(::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    if (setLock(descriptor_, F_SETLKW, F_RDLCK, presenceByte) == 0) return isCurrent();
    const int reason = errno;
    ::close(descriptor_);
    throw std::system_error(reason, std::generic_category());
  }

  bool isCurrent() const {
    struct stat opened{};
    struct stat named{};
    return ::fstat(descriptor_, &opened) == 0 && ::stat(path_.c_str(), &named) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
  }

  fs::path path_;
  int descriptor_ = -1;
  std::map<off_t, int> holds_;
};

/// One thread at a time uses the process's lock files, and closes those that it leaves unused.
class OpenFile {
 public:
  explicit OpenFile(const fs::path& path)
      : lock_(table().mutex), place_(table().files.try_emplace(path, path).first) {}
  OpenFile(const OpenFile&) = delete;
  ~OpenFile() {
    if (place_->second.isUnused()) table().files.erase(place_);
  }

  LockFile* operator->() const { return &place_->second; }

 private:
  struct Table {
    std::mutex mutex;
    std::map<fs::path, LockFile> files;
  };

  /// Never destroyed, since a static Model may go later.
  static Table& table() {
    static Table& table = *new Table;
    return table;
  }

  std::lock_guard<std::mutex> lock_;
  std::map<fs::path, LockFile>::iterator place_;
};

}  // namespace

NameLock::NameLock(const fs::path& folder, std::string_view name)
    : file_(fs::canonical(folder) / ".milane-lock"), byte_(byteOf(name)) {
  const OpenFile file(file_);
  file->hold(byte_);
}

NameLock::~NameLock() {
  if (!isHeld_) return;
  const OpenFile file(file_);
  file->release(byte_);
}

bool NameLock::ifAlone(llvm::function_ref<void()> action) const {
  const OpenFile file(file_);
  return file->holdsOf(byte_) == 1 && file->excludingOthers(byte_, action);
}

void NameLock::leave(llvm::function_ref<void()> action) {
  const OpenFile file(file_);
  isHeld_ = false;
  file->release(byte_);
  if (file->holdsOf(byte_) == 0) file->excludingOthers(byte_, action);
}

FolderTurn::FolderTurn(const fs::path& folder)
    : descriptor_(checkedCall(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC))) {
  while (::flock(descriptor_, LOCK_EX) < 0) {
    const int reason = errno;
    if (reason == EINTR) continue;
    ::close(descriptor_);
    throw std::system_error(reason, std::generic_category());
  }
}

FolderTurn::~FolderTurn() {
  ::flock(descriptor_, LOCK_UN);  // A child that was forked meanwhile shares the descriptor.
  ::close(descriptor_);
}

}  // namespace milane::inline support
