#include "commands.h"
#include "milane/read.h"
#include "milane/write.h"
#include "terminal.h"

namespace milane::cli {

void fmtCommand(const FmtArguments& arguments) {
  const Program program = load(arguments.model, {.checks = Checks::syntax, .onWarning = report});
  if (arguments.output) return saveMil(program, *arguments.output);
  print(toMil(program));
  print("\n");
}

}  // namespace milane::cli
