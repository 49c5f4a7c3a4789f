#include "tools/bench.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "milane/read.h"
#include "milane/session.h"
#include "milane/statistics.h"
#include "passes/verify/seeded_inputs.h"
#include "runtime/ane/libraries.h"
#include "runtime/ane/machine.h"
#include "support/diagnostics.h"
#include "support/files/temporary_folder.h"
#include "tools/ports.h"

namespace milane::tools {
namespace {

namespace fs = std::filesystem;

template <class Action>
double secondsFor(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

double Benchmark::percentile(double percent) const {
  const auto count = static_cast<double>(runTimes.size());
  const double rank = std::max(1.0, std::min(std::ceil(percent * count / 100), count));
  return runTimes.at(static_cast<std::size_t>(rank) - 1);
}

std::optional<double> Benchmark::teraflops() const {
  if (!multiplyAccumulates || percentile(50) <= 0) return std::nullopt;
  return 2 * static_cast<double>(*multiplyAccumulates) / percentile(50) / 1e12;
}

Benchmark bench(const fs::path& path, const BenchOptions& options) {
  const Location location = Location::inFile(path);
  if (options.runs < 1) {
    fail({}, Code::badOption, "expected at least 1 run, but found {}", options.runs);
  }
  Benchmark result;
  ModelOptions opening = options.run;
  fs::path folder = path;
  std::optional<TemporaryFolder> scratch;
  if (!isCompiledFolder(path)) {
    const CompileOptions compiling{.target = opening.target,
                                   .device = Device::cpu,
                                   .function = opening.function,
                                   .shapes = options.shapes,
                                   .onWarning = std::exchange(opening.onWarning, {})};
    folder = scratch.emplace().path() / "model";
    result.compileTime = secondsFor([&] {
      compile(load(path, {.onWarning = compiling.onWarning, .shapes = options.shapes}), compiling)
          .save(folder);
    });
  }

  // Choosing a route runs a program, which is no part of loading this one.
  if (opening.device != Device::cpu && opening.device != Device::sim &&
      opening.route == Route::automatic && !whyNoAne()) {
    opening.route = chosenRoute();
  }
  std::optional<Model> model;
  std::optional<Session> session;
  result.loadTime = secondsFor([&] {
    model = Model::open(folder, opening).select(opening.function, options.shapes);
    session.emplace(*model);
  });
  result.device = model->deviceDescription();
  result.isAneHardware = model->device() == Device::ane && !ane::standInLibrary();
  Statistics total;
  for (const Step& step : model->steps()) total += statistics(step.program);
  result.multiplyAccumulates = total.multiplyAccumulates;

  const Tensors given = loadInputs(model->inputs(), options.inputs, options.run.onWarning);
  Tensors inputs = passes::runOnSeededInputs(
      model->inputs(), given, passes::AbsentStates::zeros, location, [&](const Tensors& all) {
        result.firstRunTime = secondsFor([&] { session->run(all, ignoreWarning); });
      });
  for (const Port& port : model->inputs()) {
    if (port.isState) inputs.erase(port.name);
  }
  std::optional<Session> rival;
  if (options.run.route == Route::automatic && model->device() == Device::ane &&
      opening.route != Route::coreMl) {
    try {
      const Model other =
          Model::open(folder, {.route = Route::coreMl, .function = opening.function})
              .select(opening.function, options.shapes);
      rival.emplace(other).run(inputs, ignoreWarning);
      result.coreMl = {other.deviceDescription()};
    } catch (const Error& error) {
      rival.reset();
      result.coreMl = {error.diagnostics().front().message};
    }
  }
  Benchmark ofRival;
  for (int run = 0; run < options.runs; ++run) {
    result.runTimes.push_back(secondsFor([&] { session->run(inputs, ignoreWarning); }));
    if (rival) ofRival.runTimes.push_back(secondsFor([&] { rival->run(inputs, ignoreWarning); }));
  }
  std::ranges::sort(ofRival.runTimes);
  if (rival) result.coreMl->median = ofRival.percentile(50);
  std::ranges::sort(result.runTimes);
  return result;
}

}  // namespace milane::tools
