#include <algorithm>
#include <cstdio>

#include <fmt/format.h>

#include "commands.h"
#include "inputs.h"
#include "milane/npz.h"
#include "terminal.h"

namespace milane::cli {
namespace {

std::string whereItRan(const Model& model) {
  const auto onAne = std::ranges::count(model.steps(), Device::ane, &Step::device);
  const auto onCpu = std::ssize(model.steps()) - onAne;
  if (model.device() != Device::ane || onAne == 0) return "cpu (milane's interpreter)";
  const std::string ane = fmt::format("ane: {}", aneDescription());
  return onCpu == 0 ? ane : fmt::format("{}; {} of {} steps on cpu", ane, onCpu, onAne + onCpu);
}

}  // namespace

void runCommand(const RunArguments& arguments) {
  const Model model = Model::open(
      arguments.model,
      {.device = arguments.device, .function = arguments.function, .onWarning = report});
  const Tensors outputs = model.run(inputsFor(model, arguments.inputs), report);

  std::string summary = fmt::format("Ran on {}\n", whereItRan(model));
  for (const auto& [name, tensor] : outputs) {
    summary += fmt::format("  {}\n", describe(name, tensor.dtype(), tensor.shape()));
  }
  const bool wouldMix = isStandardOutput(arguments.output);
  saveNpz(outputs, arguments.output);
  if (wouldMix) {
    std::fputs(summary.c_str(), stderr);
  } else {
    print(summary);
  }
}

}  // namespace milane::cli
