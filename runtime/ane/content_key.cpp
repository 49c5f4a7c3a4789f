#include "runtime/ane/content_key.h"

#include <algorithm>
#include <vector>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/SHA256.h>

#include "support/diagnostics.h"
#include "support/files/mapped_file.h"
#include "support/parallel.h"

namespace milane::ane {
namespace {

namespace fs = std::filesystem;

/// Weights run to gigabytes, so their pieces are hashed side by side.
std::string digestInPieces(std::string_view bytes) {
  constexpr std::size_t pieceSize = 4 << 20;
  if (bytes.size() <= pieceSize) return digest(bytes);
  std::vector<std::string> digests((bytes.size() + pieceSize - 1) / pieceSize);
  parallelFor(std::ssize(digests),
              [&](std::int64_t i) { digests[i] = digest(bytes.substr(i * pieceSize, pieceSize)); });
  return llvm::join(digests, "");
}

}  // namespace

std::string digest(std::string_view bytes) {
  return llvm::toHex(llvm::SHA256::hash(llvm::arrayRefFromStringRef(bytes)), /*LowerCase=*/true);
}

std::vector<fs::path> filesUnder(const fs::path& folder) {
  std::vector<fs::path> files;
  try {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(
             folder, fs::directory_options::follow_directory_symlink)) {
      if (entry.is_regular_file()) files.push_back(entry.path());
    }
  } catch (const fs::filesystem_error& error) {
    fail(Location::inFile(folder.string()), Code::unreadableFile, "cannot read it: {}",
         error.code().message());
  }
  std::ranges::sort(files);
  return files;
}

std::string contentKey(const fs::path& folder) { return contentKey(folder, filesUnder(folder)); }

std::string contentKey(const fs::path& folder, const std::vector<fs::path>& files) {
  std::string listing;
  for (const fs::path& file : files) {
    listing += fmt::format("{} {}\n", digest(file.lexically_relative(folder).string()),
                           digestInPieces(MappedFile::open(file).text()));
  }
  return digest(listing);
}

}  // namespace milane::ane
