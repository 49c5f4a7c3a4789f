#include "milane/bench.h"

#include <fmt/format.h>

#include "commands.h"
#include "milane/npz.h"
#include "progress.h"
#include "terminal.h"

namespace milane::cli {
namespace {

std::string milliseconds(double seconds) { return fmt::format("{:.3f} ms", seconds * 1000); }

std::string throughput(const Benchmark& result) {
  const std::optional<double> teraflops = result.teraflops();
  if (!teraflops) return "unknown, since the work cannot be counted";
  if (result.multiplyAccumulates == 0) return "none, since the model has no products to count";
  return fmt::format("{:.3g} at the median, for {} multiply-accumulates", *teraflops,
                     *result.multiplyAccumulates);
}

}  // namespace

void benchCommand(const BenchArguments& arguments) {
  Progress progress;
  progress.show(fmt::format("Timing {} run{} of {}", arguments.runs, arguments.runs == 1 ? "" : "s",
                            arguments.model));
  const Benchmark result =
      bench(arguments.model, {.run = {.device = arguments.device,
                                      .function = arguments.function,
                                      .onWarning = report,
                                      .route = arguments.route},
                              .shapes = arguments.passes.shapes,
                              .inputs = arguments.inputs ? loadNpz(*arguments.inputs) : Tensors{},
                              .runs = arguments.runs});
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
  row("TFLOPS", throughput(result));
  if (!result.isAneHardware) print("These are not figures of Neural Engine hardware.\n");
}

}  // namespace milane::cli
