#include "tools/reduce/failure.h"

#include <fmt/format.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Regex.h>

namespace milane::tools {
namespace {

/// The first line that speaks of an error, else the last one that says anything.
llvm::StringRef errorLineOf(llvm::StringRef text) {
  llvm::SmallVector<llvm::StringRef> lines;
  text.trim().split(lines, '\n');
  for (const llvm::StringRef line : lines) {
    if (line.contains_insensitive("error") && !line.contains("warning:")) return line;
  }
  return lines.back();
}

std::string withoutParticulars(llvm::StringRef line) {
  const llvm::Regex particular(
      R"([^ ]*/[^ ]*|(^|[ (])'[^']*'|"[^"]*"|\[[-0-9?, ]*\]|[^ ]*[0-9][^ ]*)");
  std::string general;
  for (llvm::SmallVector<llvm::StringRef> found; particular.match(line, &found);) {
    const std::size_t start = found[0].data() - line.data() + found[1].size();
    general.append(line.take_front(start)).append("_");
    line = line.drop_front(start + found[0].size() - found[1].size());
  }
  return general.append(line);
}

}  // namespace

Failure Failure::of(const Ending& ending) {
  constexpr std::size_t longest = 2000;
  return {ending.status < 0 ? ending.cause : fmt::format("exit status {}", ending.status),
          withoutParticulars(errorLineOf(ending.err).take_front(longest))};
}

}  // namespace milane::tools
