#include <algorithm>

#include <fmt/format.h>

#include "commands.h"
#include "milane/package.h"
#include "milane/read.h"
#include "milane/statistics.h"
#include "terminal.h"

namespace milane::cli {
namespace {

/// The first few of them.
std::string describe(const std::vector<Port>& ports) {
  constexpr std::size_t mostShown = 3;
  std::string text;
  for (const Port& port : std::span(ports).first(std::min(ports.size(), mostShown))) {
    text += (text.empty() ? "" : ", ") + cli::describe(port.name, port.dtype, port.shape);
  }
  if (ports.size() > mostShown) text += fmt::format(" and {} more", ports.size() - mostShown);
  return text;
}

void printSizes(const Statistics& before, const Model& model) {
  Statistics after;
  for (const Step& step : model.steps()) after += statistics(step.program);
  const auto row = [](std::string_view name, const auto& left, const auto& right) {
    print(fmt::format("{:<14}{:>14}{:>14}\n", name, left, right));
  };
  row("", "Before", "After");
  row("Ops", before.ops, after.ops);
  row("Transposes", before.transposes, after.transposes);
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
  print(fmt::format("Compiled for {} into {} step{}.\n", toString(*model.target()), steps.size(),
                    steps.size() == 1 ? "" : "s"));
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Model step(steps[i].program, {.device = Device::cpu});
    print(fmt::format("  {} {} ({}) -> ({})\n", i, toString(steps[i].device),
                      describe(step.inputs()), describe(step.outputs())));
    printCauses(steps[i].causes);
  }
}

}  // namespace

void compileCommand(const CompileArguments& arguments) {
  const bool writesPackage = isPackageName(arguments.output);
  if (writesPackage &&
      (arguments.interleave || arguments.emitHwx || arguments.route != Route::automatic)) {
    throw UsageError(
        "--interleave, --emit-hwx and --route need a compiled folder, not an .mlpackage");
  }
  Progress progress;
  progress.show("Reading " + arguments.model);
  PassWatcher watcher(arguments.passes, progress);
  const Program source = load(arguments.model, {.onWarning = report});
  const CompileOptions options{.target = arguments.target,
                               .device = Device::cpu,
                               .function = arguments.function,
                               .interleave = arguments.interleave,
                               .channelsFirstIo = arguments.channelsFirstIo,
                               .aneOnly = arguments.aneOnly,
                               .passes = watcher.options(),
                               .onWarning = report};
  if (writesPackage) {
    const Program compiled = compileForPackage(source, options);
    progress.show("Writing " + arguments.output);
    savePackage(compiled, arguments.output);
    watcher.printSummary();
    print(
        "Wrote one program, laid out for the Neural Engine. Core ML decides where each op runs.\n");
    return;
  }
  const Model model = compile(source, options);
  progress.show("Writing " + arguments.output);
  if (arguments.emitHwx) {
    model.saveWithHwx(arguments.output);
  } else {
    model.save(arguments.output);
  }
  watcher.printSummary();
  printSizes(statistics(source, arguments.function), model);
  printSteps(model);
  const auto aneSteps = std::ranges::count(model.steps(), Device::ane, &Step::device);
  if (arguments.emitHwx)
    print(fmt::format("Wrote {} .hwx file{}.\n", aneSteps, aneSteps == 1 ? "" : "s"));
  if (aneSteps == 0) {
    print("No step is for the Neural Engine, so nothing was handed to Apple's compiler.\n");
  } else if (const auto reason = whyNoAne(); reason && arguments.route == Route::automatic) {
    print(fmt::format("Did not hand the ANE steps to Apple's compiler: {}\n", *reason));
  } else {
    progress.show("Compiling and loading the ANE steps");
    Model::open(arguments.output, {.device = Device::ane, .route = arguments.route});
    print(fmt::format("Every ANE step compiled and loaded on: {}\n", aneDescription()));
  }
}

}  // namespace milane::cli
