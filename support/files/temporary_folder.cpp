#include "support/files/temporary_folder.h"

#include <cstdlib>

#include <unistd.h>

#include "support/diagnostics.h"

namespace milane::inline support {

namespace fs = std::filesystem;

TemporaryFolder::TemporaryFolder(const fs::path& parent) {
  std::error_code error;
  std::string pattern =
      (parent.empty() ? fs::temp_directory_path(error) : parent) / "milane-XXXXXX";
  if (!error && !mkdtemp(pattern.data())) error.assign(errno, std::generic_category());
  if (error) {
    Diagnostic problem =
        makeError({}, Code::outputFailed,
                  "Apple's compiler reads from a temporary folder, and none can be made: {}",
                  error.message());
    problem.fix = "set TMPDIR to a writable folder";
    fail(std::move(problem));
  }
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace milane::inline support
