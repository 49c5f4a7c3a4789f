#include "commands.h"
#include "milane/optimize.h"
#include "milane/package.h"
#include "milane/read.h"
#include "milane/write.h"
#include "pass_watcher.h"
#include "terminal.h"
#include "weight_options.h"

namespace milane::cli {
namespace {

struct OptArguments {
  std::string model;
  std::string output;
  InputShapes shapes;
  PassArguments passes;
  WeightArguments weights;
  std::optional<Chip> target;
  double tolerance = CompressOptions().tolerance;
  bool noMeasure = false;
};

Options optionsOf(OptArguments& arguments) {
  return withPassOptions(
      {modelArgument(arguments.model),
       path("-o,--output", "DIR", "Gets model.mil and its weights, or is an .mlpackage",
            arguments.output)
           .required(),
       shapeOption(arguments.shapes), arguments.weights.option(),
       inputsOption("What --weights fits on and --verify runs on; may be repeated",
                    arguments.passes)
           .taking(Option::Count::several),
       targetOption("The chip that --weights is for. Default: this machine's, else m1",
                    arguments.target)
           .needs("--weights"),
       real("--tolerance", "SHARE",
            "The error that --weights auto may give an output. Default: 0.02", arguments.tolerance)
           .needs("--weights"),
       flag("--no-measure", "Do not measure the error of --weights", arguments.noMeasure)
           .needs("--weights")},
      arguments.passes);
}

void run(const OptArguments& arguments) {
  if (!arguments.passes.inputs.empty() && !arguments.passes.options.verify &&
      !arguments.weights.isGiven) {
    throw UsageError("--inputs needs --verify or --weights");
  }
  tools::Progress progress;
  progress.show("Reading " + arguments.model);
  PassWatcher watcher(arguments.passes, progress);
  const Program source = load(arguments.model, {.onWarning = report, .shapes = arguments.shapes});
  const std::vector<Tensors> inputs = watcher.inputsFor(source);
  Program optimized = source;
  if (arguments.weights.isGiven) {
    CompressOptions options = arguments.weights.options();
    options.target = arguments.target;
    options.inputs = inputs;
    options.tolerance = arguments.tolerance;
    options.measures = !arguments.noMeasure;
    options.shapes = arguments.shapes;
    options.passes = watcher.options(inputs);
    options.onProgress = [&](std::string_view activity) { progress.show(std::string(activity)); };
    options.onWarning = report;
    optimized = compress(source, options);
  }
  if (!arguments.weights.isGiven || !arguments.shapes.empty()) {
    optimized = optimize(
        optimized,
        {.shapes = arguments.shapes, .passes = watcher.options(inputs), .onWarning = report});
  }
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
