#include <algorithm>

#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>

#include "commands.h"
#include "milane/package.h"
#include "milane/read.h"
#include "milane/statistics.h"
#include "pass_watcher.h"
#include "passes/analysis/cost/op_counts.h"
#include "runtime/ane/machine.h"
#include "terminal.h"
#include "tools/accuracy_text.h"
#include "tools/hwx.h"
#include "tools/ports.h"

namespace milane::cli {
namespace {

struct CompileArguments {
  std::string model;
  std::string output;
  /// Those for the library. `passes` and `onWarning` are not set.
  CompileOptions options;
  bool emitHwx = false;
  bool noMeasure = false;
  PassArguments passes;
};

double toleranceOf(const std::string& word) {
  double tolerance = 0;
  if (llvm::StringRef(word).getAsDouble(tolerance) || !(tolerance > 0)) {
    throw UsageError("expected a number above 0, such as 0.02 for 2%, but found '" + word + "'");
  }
  return tolerance;
}

Options optionsOf(CompileArguments& arguments) {
  CompileOptions& options = arguments.options;
  return withPassOptions(
      {modelArgument(arguments.model),
       path("-o,--output", "DIR", "Gets manifest.json and each step, or is an .mlpackage",
            arguments.output)
           .required(),
       targetOption("m1..m6, a14..a19 or h13..h18. Default: this machine's, else m1",
                    options.target),
       oneOf("--interleave", "N",
             "Give ANE steps tensor_buffer ports, N channels to a plane: 1, 2, 3, 4 or 8",
             {{"1", 1}, {"2", 2}, {"3", 3}, {"4", 4}, {"8", 8}}, options.interleave),
       functionOption(options.function),
       inputsOption("Real inputs to measure on; may be repeated. Default: made-up ones",
                    arguments.passes)
           .taking(Option::Count::several),
       {"--tolerance", "SHARE", "The error that an output may have. Default: 0.02",
        [&options](const std::string& word) { options.tolerance = toleranceOf(word); }},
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
       shapeOption(options.shapes)},
      arguments.passes);
}

std::string describeFirst(const std::vector<Port>& ports) {
  constexpr std::size_t mostShown = 3;
  std::string text;
  for (const Port& port : std::span(ports).first(std::min(ports.size(), mostShown))) {
    text += (text.empty() ? "" : ", ") + describe(port.name, port.dtype, port.shape);
  }
  if (ports.size() > mostShown) text += fmt::format(" and {} more", ports.size() - mostShown);
  return text;
}

std::int64_t transposesIn(const Statistics& counts) {
  const auto found = counts.opsByKind.find("transpose");
  return found == counts.opsByKind.end() ? 0 : found->second;
}

void printSizes(const Statistics& before, const Model& model) {
  Statistics after;
  for (const Step& step : model.steps())
    after += passes::opCountsOf(step.program.module().function());
  const auto row = [](std::string_view name, const auto& left, const auto& right) {
    print(fmt::format("{:<14}{:>14}{:>14}\n", name, left, right));
  };
  row("", "Before", "After");
  row("Ops", before.ops, after.ops);
  row("Transposes", transposesIn(before), transposesIn(after));
  row("Weight bytes", before.weightBytes, after.weightBytes);
}

/// The first op for each rule.
void printCauses(const std::vector<Diagnostic>& causes) {
  for (auto cause = causes.begin(); cause != causes.end(); ++cause) {
    if (std::ranges::find(causes, cause->code, &Diagnostic::code) != cause) continue;
    const auto others = std::ranges::count(causes, cause->code, &Diagnostic::code) - 1;
    print(fmt::format("      line {}: {} [{}]{}\n", cause->position.line, cause->message,
                      cause->code, others > 0 ? fmt::format(", and {} more", others) : ""));
  }
}

void printSteps(const Model& model) {
  const std::vector<Step>& steps = model.steps();
  print(fmt::format("Compiled for {} into {}.\n", toString(*model.target()),
                    countOf(steps.size(), "step")));
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Program& step = steps[i].program;
    print(fmt::format("  {} {} ({}) -> ({})\n", i, toString(steps[i].device),
                      describeFirst(tools::inputsOf(step)), describeFirst(tools::outputsOf(step))));
    printCauses(steps[i].causes);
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
  if (arguments.noMeasure && !arguments.passes.inputs.empty() && !arguments.passes.options.verify) {
    throw UsageError("with --no-measure, nothing would run on --inputs");
  }
  Progress progress;
  progress.show("Reading " + arguments.model);
  PassWatcher watcher(arguments.passes, progress);
  const Program source = load(arguments.model, {.onWarning = report});
  options.device = Device::cpu;
  std::vector<Tensors> inputs = watcher.inputsFor(source);
  options.passes = watcher.options(inputs);
  options.onWarning = report;
  options.measures = !arguments.noMeasure;
  if (options.measures && watcher.isIdle()) options.passes.afterEach = {};
  options.inputs = std::move(inputs);
  options.onProgress = [&](std::string_view activity) { progress.show(std::string(activity)); };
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
  printSizes(passes::opCountsOf(source.module().function(options.function)), model);
  printSteps(model);
  const auto aneSteps = std::ranges::count(model.steps(), Device::ane, &Step::device);
  if (arguments.emitHwx) print("Wrote " + countOf(aneSteps, ".hwx file") + ".\n");
  if (aneSteps == 0) {
    print("No step is for the Neural Engine, so nothing was handed to Apple's compiler.\n");
  } else if (const auto reason = whyNoAne(); reason && options.route == Route::automatic) {
    print(fmt::format("Did not hand the ANE steps to Apple's compiler: {}\n", *reason));
  } else {
    progress.show("Compiling and loading the ANE steps");
    Model::open(arguments.output, {.device = Device::ane, .route = options.route});
    print(fmt::format("Every ANE step compiled and loaded on: {}\n", tools::aneDescription()));
  }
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
    "Example:\n  milane compile encoder.mlmodelc --target m4 -o encoder.ane",
    start<CompileArguments, optionsOf, run>};

}  // namespace milane::cli
