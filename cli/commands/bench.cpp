#include "tools/bench.h"

#include <fmt/format.h>

#include "commands.h"
#include "support/printable.h"
#include "terminal.h"
#include "tools/progress.h"

namespace milane::cli {
namespace {

struct BenchArguments {
  std::string model;
  tools::BenchOptions options{.run = {.onWarning = report}};
  std::optional<int> runs;
};

Options optionsOf(BenchArguments& arguments) {
  ModelOptions& run = arguments.options.run;
  return {
      modelOrCompiledArgument(arguments.model),
      path("--inputs", "IN.npz", "As for run. Default: seeded numbers", arguments.options.inputs),
      deviceOption(run.device),
      routeOption(run.route),
      number("--runs", "N", "How many to time after the first. Default: 100", 1, 10'000'000,
             arguments.runs),
      functionOption(run.function),
      shapeOption(arguments.options.shapes)};
}

std::string throughput(const tools::Benchmark& result) {
  const std::optional<double> teraflops = result.teraflops();
  if (!teraflops) return "unknown, since the work cannot be counted";
  if (result.multiplyAccumulates == 0) return "none, since the model has no products to count";
  return fmt::format("{:.3g} at the median, for {} multiply-accumulates", *teraflops,
                     *result.multiplyAccumulates);
}

void run(const BenchArguments& arguments) {
  tools::BenchOptions options = arguments.options;
  if (arguments.runs) options.runs = *arguments.runs;
  tools::Progress progress;
  progress.show(fmt::format("Timing {} of {}", countOf(options.runs, "run"), arguments.model));
  const tools::Benchmark result = tools::bench(arguments.model, options);
  const auto row = [](std::string_view name, std::string_view value) {
    print(fmt::format("{:<12}{}\n", name, value));
  };
  row("Device", result.device);
  if (result.compileTime) row("Compile", milliseconds(*result.compileTime));
  row("Load", milliseconds(result.loadTime));
  row("First run", milliseconds(result.firstRunTime));
  row("Runs", std::to_string(result.runTimes.size()));
  for (const auto& [name, percent] :
       {std::pair{"  min", 0}, {"  p50", 50}, {"  p90", 90}, {"  p99", 99}, {"  max", 100}}) {
    row(name, milliseconds(result.percentile(percent)));
  }
  if (options.run.device == Device::sim) {
    return print(
        "These are the simulator's own times, which say nothing of a chip's. `milane stats` "
        "estimates those.\n");
  }
  row("TFLOPS", throughput(result));
  if (result.coreMl) row("Core ML", printable(result.coreMl->device));
  if (result.coreMl && result.coreMl->median) {
    row("  p50", fmt::format("{}, {:.2f} times as long", milliseconds(*result.coreMl->median),
                             *result.coreMl->median / result.percentile(50)));
  }
  if (!result.isAneHardware) print("These are not figures of Neural Engine hardware.\n");
}

}  // namespace

const Command benchCommand{
    "bench", "Time compiling, loading and running a model",
    "Gives latency percentiles and TFLOPS, and names the device. On the Neural Engine with no\n"
    "--route, it also times the model through Core ML.\n\n"
    "Example:\n  milane bench encoder.mlmodelc --device ane --shape tokens=1x128",
    start<BenchArguments, optionsOf, run>};

}  // namespace milane::cli
