#include <algorithm>

#include <fmt/format.h>

#include "checkpoint_options.h"
#include "commands.h"
#include "milane/language.h"
#include "milane/package.h"
#include "milane/read.h"
#include "models/preparation.h"
#include "pass_watcher.h"
#include "runtime/ane/machine.h"
#include "runtime/model_impl.h"
#include "step_report.h"
#include "target/step_bytes.h"
#include "terminal.h"
#include "tools/accuracy_text.h"
#include "tools/hwx.h"
#include "tools/loading.h"
#include "tools/ports.h"
#include "weight_options.h"

namespace milane::cli {
namespace {

struct CompileArguments {
  std::string model;
  std::string output;
  /// Those for the library. `passes` and `onWarning` are not set.
  CompileOptions options;
  bool emitHwx = false;
  bool noMeasure = false;
  std::optional<int> stepMegabytes;
  CheckpointArguments checkpoint;
  WeightArguments weights;
  PassArguments passes;
};

Option chipOption(CompileOptions& options) {
  Option option = targetOption("m1..m6, a14..a19 or h13..h18. Default: this machine's, else m1",
                               options.target);
  option.take = [&options, take = option.take](const std::string& name) {
    take(name);
    options.stepBytes = stepBytesFor(name);
  };
  return option;
}

Options optionsOf(CompileArguments& arguments) {
  CompileOptions& options = arguments.options;
  Options all{
      path("MODEL", "",
           "A .mil file, a model's folder, an .mlpackage, an .onnx or a Hugging Face checkpoint",
           arguments.model)
          .required(),
      path("-o,--output", "DIR", "Gets manifest.json and each step, or is an .mlpackage",
           arguments.output)
          .required(),
      chipOption(options),
      oneOf("--interleave", "N",
            "Give ANE steps tensor_buffer ports, N channels to a plane: 1, 2, 3, 4 or 8",
            {{"1", 1}, {"2", 2}, {"3", 3}, {"4", 4}, {"8", 8}}, options.interleave),
      text("--function", "NAME", "Compile only this one. Default: all", options.function),
      inputsOption("Real inputs to measure on; may be repeated. Default: made-up ones",
                   arguments.passes)
          .taking(Option::Count::several),
      real("--tolerance", "SHARE", "The error that an output may have. Default: 0.02",
           options.tolerance),
      {"--keep-fp32", "VALUE", "Compute and read this value in fp32, on the CPU; may be repeated",
       [&options](const std::string& name) { options.keepFp32.push_back(name); },
       Option::Count::several},
      flag("--no-measure", "Make only the cures that need no data", arguments.noMeasure)
          .excludes("--tolerance"),
      flag("--ane-only", "Fail if an op would need a CPU step", options.aneOnly),
      flag("--channels-first-io", "Let ports become [N, C, 1, S] where that saves a transpose",
           options.channelsFirstIo),
      flag("--emit-hwx", "Also write what Apple's compiler makes of each ANE step. Needs a Mac",
           arguments.emitHwx),
      routeOption(options.route),
      shapeOption(options.shapes),
      number("--step-megabytes", "N",
             "The most weights in one ANE step. Default: 1600, or 950 for a14..a19", 1, 4000,
             arguments.stepMegabytes),
      arguments.weights.option()};
  for (Option& option : arguments.checkpoint.options()) all.push_back(std::move(option));
  return withPassOptions(all, arguments.passes);
}

/// Has Apple's compiler take each ANE step, where that is possible, and says what happened.
void handOver(const Model& model, const CompileArguments& arguments, tools::Progress& progress) {
  std::int64_t aneSteps = 0;
  for (const runtime::Plan& plan : runtime::ModelAccess::plansOf(model).all) {
    aneSteps += std::ranges::count(plan.steps, Device::ane, &Step::device);
  }
  const Route route = arguments.options.route;
  if (arguments.emitHwx) print("Wrote " + countOf(aneSteps, ".hwx file") + ".\n");
  if (aneSteps == 0) {
    print("No step is for the Neural Engine, so nothing was handed to Apple's compiler.\n");
  } else if (const auto reason = whyNoAne(); reason && route == Route::automatic) {
    print(fmt::format("Did not hand the ANE steps to Apple's compiler: {}\n", *reason));
  } else {
    progress.show("Compiling and loading the ANE steps");
    if (const std::int64_t halved = tools::loadEveryStep(arguments.output, route)) {
      print(fmt::format("Apple's compiler refused a deep step, so the folder now has {} more.\n",
                        halved));
    }
    print(fmt::format("Every ANE step compiled and loaded on: {}\n", tools::aneDescription()));
  }
}

void run(const CompileArguments& arguments) {
  CompileOptions options = arguments.options;
  const bool writesPackage = isPackageName(arguments.output);
  if (writesPackage &&
      (options.interleave || arguments.emitHwx || options.route != Route::automatic)) {
    throw UsageError(
        "--interleave, --emit-hwx and --route need a compiled folder, not an .mlpackage");
  }
  if (arguments.noMeasure && !arguments.passes.inputs.empty() && !arguments.passes.options.verify &&
      !arguments.weights.isGiven) {
    throw UsageError("with --no-measure, nothing would run on --inputs");
  }
  tools::Progress progress;
  progress.show("Reading " + arguments.model);
  PassWatcher watcher(arguments.passes, progress);
  std::optional<Checkpoint> checkpoint = arguments.checkpoint.open(arguments.model);
  Program source = checkpoint
                       ? checkpoint->program()
                       : load(arguments.model, {.onWarning = report, .shapes = options.shapes});
  if (arguments.stepMegabytes)
    options.stepBytes = *arguments.stepMegabytes * std::int64_t{1'000'000};
  options.device = Device::cpu;
  options.inputs = watcher.inputsFor(source);
  options.measures = !arguments.noMeasure;
  options.passes.disabledPatterns = arguments.passes.options.disabledPatterns;
  options.onWarning = report;
  options.onProgress = [&](std::string_view activity) { progress.show(std::string(activity)); };
  std::optional<CompressOptions> compressing;
  if (arguments.weights.isGiven) compressing = arguments.weights.options();
  source = models::prepare(source, checkpoint ? &*checkpoint : nullptr, compressing, options);
  options.passes = watcher.options(checkpoint ? std::vector<Tensors>() : options.inputs);
  if (options.measures && watcher.isIdle()) options.passes.afterEach = {};
  std::vector<Accuracy> measured;
  options.onAccuracy = [&](const Accuracy& accuracy) { measured.push_back(accuracy); };
  if (writesPackage) {
    const Program compiled = compileForPackage(source, options);
    progress.show("Writing " + arguments.output);
    savePackage(compiled, arguments.output);
    watcher.printSummary();
    print(
        "Wrote one program, laid out for the Neural Engine. Core ML decides where each op runs.\n");
    print(tools::accuracyText(measured));
    return;
  }
  // Taking the two graphs apart would take a twentieth of the time, and the process is about to
  // end.
  static const auto* const kept = new std::pair(source, compile(source, options));
  const Model& model = kept->second;
  progress.show("Writing " + arguments.output);
  if (arguments.emitHwx) {
    tools::saveWithHwx(model, arguments.output);
  } else {
    model.save(arguments.output);
  }
  watcher.printSummary();
  printSteps(source, model);
  handOver(model, arguments, progress);
  print(tools::accuracyText(measured));
}

}  // namespace

const Command compileCommand{
    "compile", "Compile a model for the Neural Engine",
    "Lowers the model to fp16, lays it out for the Neural Engine and splits it into ANE and CPU\n"
    "steps. Runs the result on the simulator, cures what would change the answer, and gives the\n"
    "error of each output. On a Mac, also hands each ANE step to Apple's compiler.\n"
    "If DIR ends in .mlpackage, writes one program for Core ML instead of steps.\n"
    "DIR is replaced only if milane wrote all that it holds, and never if it is the input.\n\n"
    "Examples:\n  milane compile encoder.mlmodelc --target m4 -o encoder.ane\n"
    "  milane compile SmolLM2-135M-Instruct --context 1024 -o smollm.ane",
    start<CompileArguments, optionsOf, run>};

}  // namespace milane::cli
