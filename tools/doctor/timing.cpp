#include "tools/doctor/timing.h"

#include <algorithm>
#include <chrono>

#include <fmt/format.h>

#include "milane/graph.h"
#include "milane/session.h"
#include "runtime/ane/libraries.h"
#include "support/diagnostics.h"
#include "support/files/temporary_folder.h"
#include "support/json_writer.h"
#include "tools/cost.h"
#include "tools/doctor/examine.h"
#include "tools/doctor/telling_inputs.h"

namespace milane::probing {
namespace {

Program oneSum(const Shape& shape) {
  Graph graph;
  const Value x = graph.input("x", fp16, shape);
  graph.output("y", x + x);
  return withDefaults(graph);
}

/// The exponents keep the activations from dying out or overflowing, since zeros may be skipped.
Program layersOf(const Shape& shape, int layers, int leastExponent, int mostExponent) {
  Graph graph;
  Value x = graph.input("x", fp16, shape);
  for (int layer = 0; layer < layers; ++layer) {
    const Tensor weight =
        scatteredHalves({shape[1], shape[1], 1, 1}, layer, leastExponent, mostExponent);
    x = graph.op("relu", {{"x", graph.op("conv", {{"x", x}, {"weight", weight}}).front()}}).front();
  }
  graph.output("y", x);
  return withDefaults(graph);
}

Program tokenLayers() { return layersOf({1, 16, 1, 32}, 2, -3, -2); }

/// Sorted. After three runs, it also stops when two seconds have passed.
std::vector<double> secondsOfRuns(Session& session, std::size_t most) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(2);
  std::vector<double> times;
  while (times.size() < most && (times.size() < 3 || Clock::now() < deadline)) {
    const Clock::time_point start = Clock::now();
    session.runInPlace(ignoreWarning);
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times;
}

Outcome timeProgram(const Program& program, const Setting& setting) {
  const TemporaryFolder own(setting.scratch);
  const std::filesystem::path folder = own.path() / "timed";
  saveAsOneStep(program, folder);
  return outcomeOf([&](bool& didLoad) {
    const Model model = Model::open(folder, {.device = Device::ane, .route = setting.route});
    didLoad = true;
    const Tensor x = scatteredHalves(model.inputs().front().shape, 1, -2, 0);
    return timeAgainstEstimate(model, {{"x", x}}, folder, setting);
  });
}

}  // namespace

Program convolutionChain(bool isToken) {
  return isToken ? tokenLayers() : layersOf({1, 256, 32, 64}, 64, -4, -4);
}

std::vector<TimedProgram> timedPrograms() {
  return {{"time-dispatch", "dispatch", [](bool) { return oneSum({1, 16, 1, 64}); }},
          {"time-arithmetic", "arithmetic", convolutionChain},
          {"time-weights", "weights",
           [](bool isToken) {
             return isToken ? tokenLayers() : layersOf({1, 2048, 1, 32}, 8, -6, -5);
           }},
          {"time-activations", "activations",
           [](bool isToken) { return oneSum({1, isToken ? 1 : 128, 256, 256}); }}};
}

std::vector<Examination> timeExaminations() {
  std::vector<Examination> examinations;
  for (const TimedProgram& timed : timedPrograms()) {
    examinations.push_back(
        {timed.name, fmt::format("How long does a program take that is bound by {}?", timed.bound),
         [make = timed.make](const Setting& setting) {
           return timeProgram(make(ane::standInLibrary().has_value()), setting);
         }});
  }
  return examinations;
}

Outcome timeAgainstEstimate(const Model& model, const Tensors& inputs,
                            const std::filesystem::path& folder, const Setting& setting) {
  const bool isDouble = ane::standInLibrary().has_value();
  Session session(model);
  for (const auto& [name, value] : inputs) session.buffer(name).write(value);
  session.runInPlace(ignoreWarning);  // The first run wakes the chip.
  const std::vector<double> times = secondsOfRuns(session, isDouble ? 1 : 100);
  const double median = times[times.size() / 2];

  tools::CostOptions costing{.target = setting.chip, .onWarning = ignoreWarning};
  for (const Port& port : model.inputs()) costing.shapes[port.name] = port.shape;
  if (folder == setting.model.path) costing.function = setting.model.function;
  const tools::Cost cost = tools::costOf(folder, costing);
  const auto cpuSteps = std::ranges::count(cost.steps, Device::cpu, &tools::StepCost::device);

  Json figures{{"runs", times.size()},     {"least_seconds", times.front()},
               {"median_seconds", median}, {"estimated_seconds", nullptr},
               {"ratio", nullptr},         {"cpu_steps", cpuSteps}};
  std::string detail = fmt::format("{:.3f} ms", median * 1e3);
  if (const auto& estimate = cost.total.estimate; estimate && estimate->total() > 0) {
    figures["estimated_seconds"] = estimate->total();
    figures["ratio"] = median / estimate->total();
    detail += fmt::format(", which is {:.2f} times the estimate of {:.3f} ms",
                          median / estimate->total(), estimate->total() * 1e3);
  }
  if (cpuSteps > 0) {
    detail += fmt::format("; the estimate leaves out {}", countOf(cpuSteps, "CPU step"));
  }
  if (isDouble) detail += "; with the test double, these times mean nothing";
  return {.detail = detail, .figures = figures.dump()};
}

}  // namespace milane::probing
