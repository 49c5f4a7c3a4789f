#include "harness/mil_files.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "harness/scratch.h"

namespace milane::test {

namespace fs = std::filesystem;

fs::path projectRoot() { return MILANE_SOURCE_DIR; }

std::vector<std::string> milFilesIn(std::string_view folder) {
  const fs::path tests = projectRoot() / "tests";
  std::vector<std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(tests / folder)) {
    if (entry.path().extension() == ".mil") files.push_back(entry.path().lexically_relative(tests));
  }
  std::ranges::sort(files);
  return files;
}

std::string FileTest::nameOf(const testing::TestParamInfo<std::string>& info) {
  return fs::path(info.param).stem();
}

void expectFileHolds(const fs::path& file, std::string_view contents) {
  if (std::getenv("MILANE_UPDATE")) std::ofstream(file, std::ios::binary) << contents;
  EXPECT_EQ(contentsOf(file), contents)
      << "If the change is right, run the tests with MILANE_UPDATE=1 to rewrite " << file;
}

}  // namespace milane::test
