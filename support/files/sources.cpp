#include "support/files/sources.h"

#include <algorithm>

#include "support/diagnostics.h"

namespace milane::inline support {
namespace {

namespace fs = std::filesystem;

bool leadsInto(const fs::path& path, const fs::path& folder) {
  std::error_code error;
  for (fs::path real = fs::canonical(path, error); real.has_relative_path();
       real = real.parent_path()) {
    if (fs::equivalent(real, folder, error)) return true;
  }
  return false;
}

}  // namespace

bool staysInside(const fs::path& path) {
  return !path.empty() && path.is_relative() && std::ranges::count(path, "..") == 0 &&
         path.native().find('\0') == std::string::npos;
}

bool isSameFile(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::is_regular_file(a, ignored) && fs::equivalent(a, b, ignored);
}

void requireApart(const fs::path& output, const Sources& sources) {
  std::error_code ignored;
  if (!fs::exists(output, ignored)) return;
  const bool isFolder = fs::is_directory(output, ignored);
  for (const fs::path& source : sources) {
    if (!fs::exists(source, ignored)) continue;
    const bool isLost = isFolder
                            ? leadsInto(source, output) || leadsInto(source.parent_path(), output)
                            : isSameFile(source, output);
    if (!isLost) continue;
    Diagnostic error = makeError(Location::inFile(output.string()), Code::outputRefused,
                                 "will not replace this {} the input, {}",
                                 isFolder ? "folder: it holds" : "file: it is a part of",
                                 source.lexically_normal().string());
    error.fix = isFolder ? "write to another folder" : "write to another file";
    fail(std::move(error));
  }
}

}  // namespace milane::inline support
