#include "commands.h"
#include "milane/read.h"
#include "terminal.h"

namespace milane::cli {

void checkCommand(const CheckArguments& arguments) {
  load(arguments.model,
       {.checks = arguments.noWeights ? Checks::types : Checks::weights, .onWarning = report});
  print(arguments.noWeights ? "No errors in syntax, names or types. Weights were not read.\n"
                            : "No errors in syntax, names, types or weights.\n");
}

}  // namespace milane::cli
