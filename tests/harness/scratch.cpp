#include "harness/scratch.h"

#include <cstdlib>
#include <fstream>

#include <unistd.h>

#include "support/files/mapped_file.h"

namespace milane::test {

namespace fs = std::filesystem;

Scratch::Scratch() {
  std::string pattern = fs::temp_directory_path() / "milane-test-XXXXXX";
  if (!mkdtemp(pattern.data())) throw std::system_error(errno, std::generic_category(), pattern);
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path Scratch::write(const fs::path& name, std::string_view bytes) const {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

std::string contentsOf(const fs::path& file) { return std::string(MappedFile::open(file).text()); }

}  // namespace milane::test
