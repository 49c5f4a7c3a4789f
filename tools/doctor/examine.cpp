#include "tools/doctor/examine.h"

#include <cmath>
#include <memory>
#include <utility>

#include <fmt/format.h>

#include "codegen/folder/manifest.h"
#include "ir/ports.h"
#include "milane/read.h"
#include "milane/session.h"
#include "passes/ane/defaults.h"
#include "passes/pass_manager.h"
#include "runtime/ane/host.h"
#include "support/diagnostics.h"
#include "support/files/temporary_folder.h"

namespace milane::probing {

void saveAsOneStep(const Program& program, const std::filesystem::path& folder) {
  const ir::Function& function = program.module().function();
  const codegen::ManifestFunction whole{.inputs = ir::inputPorts(function),
                                        .outputs = ir::outputPorts(function),
                                        .steps = {{true, &program.module()}}};
  codegen::saveCompiled({std::string(toString(ane::chipFor())), {whole}}, {}, folder);
}

void saveProbe(const Probe& probe, const std::filesystem::path& folder) {
  saveAsOneStep(parse(probe.mil, probe.name + ".mil"), folder);
}

Program withDefaults(const Program& program) {
  std::unique_ptr<ir::Module> module = passes::workingCopy(program);
  for (const auto& function : module->functions) passes::spellOutAllDefaults(*function);
  passes::finish(*module);
  return Program(std::move(module));
}

Tensors runProbe(const Probe& probe, const Model& model) {
  Session session(model);
  for (const Tensors& inputs : probe.earlierInputs) session.run(inputs, ignoreWarning);
  return session.run(probe.inputs, ignoreWarning);
}

Outcome examine(const Probe& probe, const ModelOptions& options,
                const std::filesystem::path& scratch) {
  const TemporaryFolder own(scratch);
  const std::filesystem::path folder = own.path() / probe.name;
  saveProbe(probe, folder);
  return outcomeOf([&](bool& didLoad) {
    const Model model = Model::open(folder, options);
    didLoad = true;
    const auto difference = differenceFrom(probe, runProbe(probe, model));
    return difference ? Outcome{Verdict::wrongNumbers, *difference} : Outcome{};
  });
}

std::optional<std::string> differenceFrom(const Probe& probe, const Tensors& outputs) {
  for (const auto& [name, answer] : probe.expected) {
    const std::vector<double> expected = answer.values<double>();
    const std::vector<double> actual = outputs.at(name).values<double>();
    std::vector<std::size_t> wrong;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const bool isClose = std::abs(actual.at(i) - expected[i]) <= probe.tolerance;  // Not if NaN.
      if (!isClose) wrong.push_back(i);
    }
    if (wrong.empty()) continue;
    return fmt::format("{} of {} elements of '{}' differ; element {} is {}, not {}", wrong.size(),
                       expected.size(), name, wrong[0], actual[wrong[0]], expected[wrong[0]]);
  }
  return std::nullopt;
}

}  // namespace milane::probing
