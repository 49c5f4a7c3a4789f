#include "milane/bench.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "codegen/manifest.h"
#include "ir/diagnostics.h"
#include "ir/ports.h"
#include "milane/read.h"
#include "milane/session.h"
#include "milane/statistics.h"
#include "passes/verify/seeded_inputs.h"
#include "runtime/ane/libraries.h"
#include "runtime/temporary_folder.h"

namespace milane {
namespace {

namespace fs = std::filesystem;

template <class Action>
double secondsFor(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void nameDevice(const Model& model, Route route, Benchmark& result) {
  if (model.device() != Device::ane) {
    result.device = "cpu (milane's interpreter)";
    return;
  }
  result.device = fmt::format("{}, {} route", aneDescription(), toString(route));
  result.isAneHardware = !ane::standInLibrary();
  if (const auto onCpu = std::ranges::count(model.steps(), Device::cpu, &Step::device)) {
    result.device += fmt::format("; {} of {} steps on cpu", onCpu, model.steps().size());
  }
}

/// Those of `given` that the model takes.
Tensors takenInputs(const Model& model, Tensors given, const ir::Location& location,
                    const WarningHandler& onWarning) {
  ir::Diagnostics diagnostics;
  std::erase_if(given, [&](const auto& input) {
    if (std::ranges::count(model.inputs(), input.first, &Port::name) > 0) return false;
    diagnostics.warning(location, ir::Code::badInput, "the model has no input '{}'; it is ignored",
                        input.first);
    return true;
  });
  diagnostics.flush(onWarning);
  return given;
}

/// Times the first run, and returns the inputs for the rest: of the ports' own types, and no
/// states.
Tensors runFirst(const Model& model, Session& session, const Tensors& given,
                 const ir::Location& location, Benchmark& result) {
  std::vector<Port> absent = model.inputs();
  std::erase_if(absent,
                [&](const Port& port) { return port.isState || given.contains(port.name); });
  // An integer is often an index, whose range is not declared, so smaller ones are tried in turn.
  for (int highest = 3;; highest /= 2) {
    Tensors inputs = passes::seededInputs(absent, 1, highest);
    inputs.insert(given.begin(), given.end());
    inputs = ir::conformInputs(model.inputs(), inputs, location);
    try {
      result.firstRunTime = secondsFor([&] { session.run(inputs); });
    } catch (const DeviceError&) {
      throw;
    } catch (const Error& error) {
      if (absent.empty()) throw;
      if (highest > 0) continue;
      std::vector<Diagnostic> diagnostics = error.diagnostics();
      diagnostics.back().fix = "this run was on seeded inputs; give real ones with --inputs";
      throw Error(std::move(diagnostics));
    }
    for (const Port& port : model.inputs()) {
      if (port.isState) inputs.erase(port.name);
    }
    return inputs;
  }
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
  const ir::Location location = ir::Location::inFile(path);
  if (options.runs < 1) {
    ir::fail({}, ir::Code::badOption, "expected at least 1 run, but found {}", options.runs);
  }
  Benchmark result;
  RunOptions opening = options.run;
  fs::path folder = path;
  std::optional<runtime::TemporaryFolder> scratch;
  if (!codegen::isCompiledFolder(path)) {
    CompileOptions compiling{.device = Device::cpu,
                             .function = std::exchange(opening.function, {}),
                             .onWarning = std::exchange(opening.onWarning, {})};
    compiling.passes.shapes = options.shapes;
    folder = scratch.emplace().path() / "model";
    result.compileTime = secondsFor(
        [&] { compile(load(path, {.onWarning = compiling.onWarning}), compiling).save(folder); });
  } else if (!options.shapes.empty()) {
    ir::fail(
        location, ir::Code::badOption,
        "a compiled folder's shapes were fixed when it was compiled, so none can be given now");
  }

  // Choosing a route runs a program, which is no part of loading this one.
  if (opening.device != Device::cpu && opening.route == Route::automatic && !whyNoAne()) {
    opening.route = chosenRoute();
  }
  std::optional<Model> model;
  result.loadTime = secondsFor([&] { model = Model::open(folder, opening); });
  nameDevice(*model, opening.route, result);
  Statistics total;
  for (const Step& step : model->steps()) total += statistics(step.program);
  result.multiplyAccumulates = total.multiplyAccumulates;

  Session session(*model);
  const Tensors given = takenInputs(*model, options.inputs, location, options.run.onWarning);
  const Tensors inputs = runFirst(*model, session, given, location, result);
  result.runTimes.resize(options.runs);
  for (double& time : result.runTimes) time = secondsFor([&] { session.run(inputs); });
  std::ranges::sort(result.runTimes);
  return result;
}

}  // namespace milane
