#include "commands.h"
#include "milane/optimize.h"
#include "milane/package.h"
#include "milane/read.h"
#include "milane/write.h"
#include "terminal.h"

namespace milane::cli {

void optCommand(const OptArguments& arguments) {
  Progress progress;
  progress.show("Reading " + arguments.model);
  PassWatcher watcher(arguments.passes, progress);
  const Program optimized = optimize(load(arguments.model, {.onWarning = report}),
                                     {.passes = watcher.options(), .onWarning = report});
  progress.show("Writing " + arguments.output);
  if (isPackageName(arguments.output)) {
    savePackage(optimized, arguments.output);
  } else {
    save(optimized, arguments.output);
  }
  watcher.printSummary();
}

}  // namespace milane::cli
