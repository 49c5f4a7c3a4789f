#include "tools/process.h"

#include <llvm/Support/Program.h>
#include <unistd.h>

#include "support/files/mapped_file.h"
#include "support/files/output_file.h"
#include "support/files/temporary_folder.h"

namespace milane::tools {

Ending runProcess(const std::vector<std::string>& words, std::string_view input, unsigned seconds) {
  const llvm::ErrorOr<std::string> program = llvm::sys::findProgramByName(words.front());
  if (!program) throw std::system_error(program.getError());
  checkedCall(::access(program->c_str(), X_OK));
  // Unlike a pipe, a file never fills, so the child cannot block.
  const TemporaryFolder folder;
  const std::string in = folder.path() / "in", out = folder.path() / "out",
                    err = folder.path() / "err";
  writeNewFile(in, input);
  const std::vector<llvm::StringRef> arguments(words.begin(), words.end());
  Ending ending;
  bool hasNotStarted = false;
  ending.status = llvm::sys::ExecuteAndWait(*program, arguments, {}, {{in}, {out}, {err}}, seconds,
                                            0, &ending.cause, &hasNotStarted);
  if (hasNotStarted) throw std::system_error(ENOEXEC, std::generic_category());
  ending.out = MappedFile::open(out).text();
  ending.err = MappedFile::open(err).text();
  return ending;
}

}  // namespace milane::tools
