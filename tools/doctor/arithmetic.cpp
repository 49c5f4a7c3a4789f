#include "tools/doctor/arithmetic.h"

#include <fmt/format.h>

#include "support/diagnostics.h"
#include "support/files/temporary_folder.h"
#include "tools/coreml_route.h"
#include "tools/doctor/comparison.h"
#include "tools/doctor/examine.h"

namespace milane::probing {
namespace {

Outcome compareWithSimulator(const Experiment& experiment, const Setting& setting) {
  // What would drive Core ML off the Neural Engine is what its compiler is recorded to refuse.
  for (const tools::PredictedOp& op : tools::predictCoreMlRoute(experiment.program, setting.chip)) {
    if (!op.cause) continue;
    return {Verdict::skipped, fmt::format("{} [{}]", op.cause->message, op.cause->code)};
  }
  const TemporaryFolder own(setting.scratch);
  const std::filesystem::path folder = own.path() / "probe";
  saveAsOneStep(experiment.program, folder);
  const Model simulator = Model::open(folder, {.device = Device::sim, .target = setting.chip});
  const Tensors simulated = simulator.run(experiment.inputs, ignoreWarning);
  return outcomeOf([&](bool& didLoad) {
    const Model chip = Model::open(folder, {.device = Device::ane, .route = setting.route});
    didLoad = true;
    return compareOutputs(chip.outputs(), chip.run(experiment.inputs, ignoreWarning), simulated,
                          &experiment.inputs);
  });
}

}  // namespace

std::vector<Examination> arithmeticExaminations() {
  std::vector<Examination> examinations;
  for (const ArithmeticProbe& probe : arithmeticProbes()) {
    examinations.push_back({probe.name,
                            fmt::format("Are the bits the same for {}?", probe.subject),
                            [make = probe.make](const Setting& setting) {
                              return compareWithSimulator(make(), setting);
                            },
                            {.ifRefused = "milane's rules expect this chip to take this form.",
                             .ifWrong = "The JSON has samples to refit the simulator with."}});
  }
  return examinations;
}

}  // namespace milane::probing
