#include "support/files/atomic_output.h"

#include <cerrno>
#include <cstdio>
#include <optional>
#include <system_error>
#include <vector>

#include <fcntl.h>
#include <llvm/ADT/StringRef.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/diagnostics.h"
#include "support/files/mapped_file.h"
#include "support/files/name_lock.h"
#include "support/files/staging.h"
#include "support/files/temporary_folder.h"

namespace milane::inline support {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void raise(std::errc reason) { throw std::system_error(std::make_error_code(reason)); }

/// The number of the descriptor that `path` stands for, as /dev/fd/1 does; else -1.
int descriptorNamedBy(const fs::path& path) {
  int descriptor = -1;
  std::error_code ignored;
  const bool isNumber = !llvm::StringRef(path.filename().native()).getAsInteger(10, descriptor);
  return isNumber && fs::equivalent(path.parent_path(), "/dev/fd", ignored) ? descriptor : -1;
}

/// The absolute path without links, which need not exist. Unlike fs::weakly_canonical, this follows
/// a dangling link, and stops at the name of a descriptor.
fs::path realPath(const fs::path& given) {
  constexpr int mostLinks = 40;
  fs::path path = fs::absolute(given);
  for (int i = 0; i < mostLinks; ++i) {
    if (!path.has_filename()) path = path.parent_path();
    if (descriptorNamedBy(path) >= 0) return path;
    if (!fs::is_symlink(path)) {
      path = fs::weakly_canonical(path);
      return path.has_filename() ? path : path.parent_path();
    }
    path = path.parent_path() / fs::read_symlink(path);
  }
  raise(std::errc::too_many_symbolic_link_levels);
}

/// Creates a folder and its missing parents, and removes again those that end up empty.
class NewFolders {
 public:
  NewFolders() = default;
  NewFolders(const NewFolders&) = delete;
  ~NewFolders() {
    for (const fs::path& path : created_) ::rmdir(path.c_str());
  }

  void create(const fs::path& folder) {
    if (fs::exists(folder)) return;
    create(folder.parent_path());
    if (fs::create_directory(folder)) created_.insert(created_.begin(), folder);
  }

 private:
  std::vector<fs::path> created_;  // Innermost first.
};

/// The folder itself has to stay: it is the working folder, in which the user's shell stands too,
/// or a mount point, or its parent is read-only.
bool isPinned(const fs::path& folder) {
  struct stat own{};
  struct stat parent{};
  checkedCall(::stat(folder.c_str(), &own));
  checkedCall(::stat(folder.parent_path().c_str(), &parent));
  std::error_code ignored;
  return own.st_dev != parent.st_dev || fs::equivalent(folder, ".", ignored) ||
         ::access(folder.parent_path().c_str(), W_OK) != 0;
}

/// Returns once the file, or the folder and all that it holds, is on the disk.
void flush(const fs::path& path) {
  const auto opened = [](const fs::path& entry) {
    return OutputFile(checkedCall(::open(entry.c_str(), O_RDONLY | O_CLOEXEC)));
  };
  if (fs::is_directory(path)) {
    for (const fs::path& entry : fs::recursive_directory_iterator(path)) opened(entry).sync();
  }
  opened(path).sync(OutputFile::Reach::medium);
}

/// Failure is ignored: the output is in place by now, and not every folder can be read or synced.
void syncFolder(const fs::path& folder) {
  const int descriptor = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::fsync(descriptor);
  ::close(descriptor);
}

/// Another writer may replace the folder and empty the old one while `approve` looks through it.
void approveUnreplaced(const fs::path& folder, llvm::function_ref<void(const fs::path&)> approve) {
  constexpr int mostAttempts = 20;
  const auto identity = [&] {
    struct stat status{};
    checkedCall(::stat(folder.c_str(), &status));
    return std::pair(status.st_ino, fs::last_write_time(folder));
  };
  for (int attempt = 1;; ++attempt) {
    const auto before = identity();
    try {
      return approve(folder);
    } catch (const std::runtime_error&) {
      if (attempt == mostAttempts || identity() == before) throw;
    }
  }
}

/// Calls `write` with the real path of `output`, and words its failures.
void writeAt(const fs::path& output, llvm::function_ref<void(const fs::path&)> write) {
  if (output.empty()) fail({}, Code::outputFailed, "the output's path is empty");
  try {
    write(realPath(output));
  } catch (const std::system_error& error) {
    fail(Location::inFile(output.string()), Code::outputFailed, "cannot write it: {}",
         error.code().message());
  }
}

/// `stream` gets what cannot be replaced, and `make` the path at which to make anything else.
void streamOrReplace(const fs::path& file, llvm::function_ref<void(OutputFile&)> stream,
                     llvm::function_ref<void(const fs::path&)> make, Durability durability) {
  const auto complete = [&](int descriptor) {
    OutputFile output(checkedCall(descriptor));
    stream(output);
    output.close();
  };
  writeAt(file, [&](const fs::path& target) {
    if (const int descriptor = descriptorNamedBy(target); descriptor >= 0) {
      return complete(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
    }
    const fs::file_status old = fs::status(target);
    if (fs::is_directory(old) || !file.has_filename()) raise(std::errc::is_a_directory);
    if (fs::is_other(old)) return complete(::open(target.c_str(), O_WRONLY | O_CLOEXEC));
    if (fs::exists(old)) checkedCall(::access(target.c_str(), W_OK));
    NewFolders parents;
    parents.create(target.parent_path());
    const Staging staging(target.parent_path(), target);
    const fs::path staged = staging.fresh();
    make(staged);
    if (durability == Durability::onDisk || fs::exists(target)) flush(staged);
    if (fs::exists(old)) fs::permissions(staged, old.permissions() & fs::perms::all);
    fs::rename(staged, target);
    if (durability == Durability::onDisk) syncFolder(target.parent_path());
  });
}

}  // namespace

void replaceFile(const fs::path& file, llvm::function_ref<void(OutputFile&)> write,
                 Durability durability) {
  const auto make = [&](const fs::path& staged) {
    OutputFile output(staged);
    write(output);
    output.close();
  };
  streamOrReplace(file, write, make, durability);
}

void replaceFileByPath(const fs::path& file, llvm::function_ref<void(const fs::path&)> make) {
  const auto stream = [&](OutputFile& output) {
    const TemporaryFolder folder;
    make(folder.path() / "output");
    output.write(MappedFile::open(folder.path() / "output").bytes);
  };
  streamOrReplace(file, stream, make, Durability::cached);
}

void replaceFolder(const fs::path& folder, llvm::function_ref<void(const fs::path&)> approve,
                   llvm::function_ref<void(const fs::path&)> fill) {
  writeAt(folder, [&](const fs::path& target) {
    const auto requireReplaceable = [&] {
      if (!fs::is_directory(target)) {
        fail(Location::inFile(folder.string()), Code::outputRefused,
             "the output is a folder, but a file has this name");
      }
      approveUnreplaced(target, approve);
      checkedCall(::access(target.c_str(), W_OK));
    };
    Staging::sweep(target.parent_path(), target);
    const bool isInPlace = fs::is_directory(target) && isPinned(target);
    // Entries that move one by one must not meet those of another writer.
    std::optional<FolderTurn> turn;
    if (isInPlace) turn.emplace(target);
    if (fs::is_directory(target)) Staging::sweep(target, target);
    const bool wasThere = fs::exists(target);
    if (wasThere) requireReplaceable();

    NewFolders parents;
    parents.create(target.parent_path());
    Staging staging(isInPlace ? target : target.parent_path(), target);
    checkedCall(::mkdir(staging.fresh().c_str(), 0777));
    fill(staging.fresh());
    if (!wasThere) {
      if (std::rename(staging.fresh().c_str(), target.c_str()) == 0) return;
      if (errno != ENOTEMPTY && errno != EEXIST) checkedCall(-1);
      requireReplaceable();  // Another writer was first.
    }
    if (!fs::is_empty(target)) flush(staging.fresh());
    isInPlace ? staging.replaceContents() : staging.replaceFolder();
  });
}

}  // namespace milane::inline support
