// Tests that are `.mil` files. docs/contributing.md describes each kind.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

namespace milane::test {

/// The root of the source tree.
std::filesystem::path projectRoot();

/// The `.mil` files under `folder`, both relative to tests/, in order.
std::vector<std::string> milFilesIn(std::string_view folder);

/// A suite with one test for each file: `TEST_P(Suite, Name) {...}`, then MILANE_FILE_TESTS.
class FileTest : public testing::TestWithParam<std::string> {
 public:
  static std::string nameOf(const testing::TestParamInfo<std::string>& info);

 protected:
  static std::filesystem::path file() { return projectRoot() / "tests" / GetParam(); }
};

#define MILANE_FILE_TESTS(Suite, folder)                                                      \
  INSTANTIATE_TEST_SUITE_P(Files, Suite, testing::ValuesIn(milane::test::milFilesIn(folder)), \
                           milane::test::FileTest::nameOf)

/// Expects `file` to hold `contents`. With MILANE_UPDATE set in the environment, makes it so.
void expectFileHolds(const std::filesystem::path& file, std::string_view contents);

/// Reads `file`, runs it if it is valid and takes no inputs, and expects exactly the diagnostics
/// that its comments announce for the next line: `// error[code]: some of the words`.
void expectAnnouncedDiagnostics(const std::filesystem::path& file);

}  // namespace milane::test
