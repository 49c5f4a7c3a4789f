#include "commands.h"
#include "milane/optimize.h"
#include "milane/package.h"
#include "milane/read.h"
#include "milane/write.h"
#include "pass_watcher.h"
#include "terminal.h"

namespace milane::cli {
namespace {

struct OptArguments {
  std::string model;
  std::string output;
  InputShapes shapes;
  PassArguments passes;
};

Options optionsOf(OptArguments& arguments) {
  return withPassOptions(
      {modelArgument(arguments.model),
       path("-o,--output", "DIR", "Gets model.mil and its weights, or is an .mlpackage",
            arguments.output)
           .required(),
       shapeOption(arguments.shapes),
       inputsOption("What --verify runs on. Default: seeded numbers", arguments.passes)
           .needs("--verify")},
      arguments.passes);
}

void run(const OptArguments& arguments) {
  Progress progress;
  progress.show("Reading " + arguments.model);
  PassWatcher watcher(arguments.passes, progress);
  const Program source = load(arguments.model, {.onWarning = report});
  const Program optimized = optimize(source, {.shapes = arguments.shapes,
                                              .passes = watcher.options(watcher.inputsFor(source)),
                                              .onWarning = report});
  progress.show("Writing " + arguments.output);
  if (isPackageName(arguments.output)) {
    savePackage(optimized, arguments.output);
  } else {
    save(optimized, arguments.output);
  }
  watcher.printSummary();
}

}  // namespace

const Command optCommand{
    "opt", "Optimise a model, keeping its precision, inputs and outputs",
    "DIR is replaced only if milane wrote all that it holds, and never if it is the input.\n\n"
    "Example:\n  milane opt encoder.mlmodelc -o smaller",
    start<OptArguments, optionsOf, run>};

}  // namespace milane::cli
