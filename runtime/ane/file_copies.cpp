#include "runtime/ane/file_copies.h"

#include <cerrno>
#include <system_error>

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/Support/FileSystem.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/files/mapped_file.h"
#include "support/files/output_file.h"

namespace milane::ane {
namespace {

namespace fs = std::filesystem;

bool holds(const fs::path& file, std::string_view bytes) {
  std::error_code error;
  if (!fs::is_regular_file(fs::symlink_status(file, error))) return false;
  const auto contents = MappedFile::open(file, error);
  return !error && contents.text() == bytes;
}

void replace(const fs::path& file, llvm::function_ref<void(const fs::path&)> create) {
  fs::create_directories(file.parent_path());
  const fs::path partial = file.parent_path() / ".milane-partial";
  fs::remove(partial);  // A process that was killed may have left one.
  try {
    create(partial);
    fs::rename(partial, file);
  } catch (const std::system_error&) {
    ::unlink(partial.c_str());
    throw;
  }
}

}  // namespace

void makePrivateFolder(const fs::path& folder) {
  fs::create_directories(folder.parent_path());
  if (::mkdir(folder.c_str(), 0700) == 0) return;
  if (errno != EEXIST) checkedCall(-1);
  struct stat found{};
  checkedCall(::lstat(folder.c_str(), &found));
  if (!S_ISDIR(found.st_mode) || found.st_uid != ::geteuid()) {
    throw std::system_error(std::make_error_code(std::errc::permission_denied));
  }
}

bool ensureFile(const fs::path& file, std::string_view bytes) {
  if (holds(file, bytes)) return false;
  replace(file, [&](const fs::path& partial) { writeNewFile(partial, bytes); });
  return true;
}

bool ensureCopy(const fs::path& original, const fs::path& copy) {
  std::error_code error;
  const auto contents = MappedFile::open(original, error);
  if (error) throw std::system_error(error);
  if (holds(copy, contents.text())) return false;
  replace(copy, [&](const fs::path& partial) {
    // Unlike the standard library's, LLVM's clones the file on macOS.
    error = llvm::sys::fs::copy_file(fs::canonical(original).native(), partial.native());
    if (error) throw std::system_error(error);
  });
  return true;
}

}  // namespace milane::ane
