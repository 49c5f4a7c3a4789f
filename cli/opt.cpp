#include "commands.h"
#include "milane/optimize.h"
#include "milane/read.h"
#include "milane/write.h"
#include "terminal.h"

namespace milane::cli {

void optCommand(const OptArguments& arguments) {
  const Program optimized =
      optimize(load(arguments.model, {.onWarning = report}), {.onWarning = report});
  save(optimized, arguments.output);
}

}  // namespace milane::cli
