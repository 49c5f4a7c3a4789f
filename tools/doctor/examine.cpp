#include "tools/doctor/examine.h"

#include <cmath>

#include <fmt/format.h>

#include "codegen/folder/manifest.h"
#include "ir/ports.h"
#include "milane/read.h"
#include "runtime/ane/host.h"
#include "support/diagnostics.h"
#include "support/files/temporary_folder.h"

namespace milane::probing {

std::string_view nameOf(Verdict verdict) {
  constexpr std::string_view names[] = {"accepted", "refused", "wrong-numbers", "failed"};
  return names[static_cast<int>(verdict)];
}

void saveProbe(const Probe& probe, const std::filesystem::path& folder) {
  const Program program = parse(probe.mil, probe.name + ".mil");
  const ir::Function& function = program.module().function();
  const codegen::ManifestFunction whole{.inputs = ir::inputPorts(function),
                                        .outputs = ir::outputPorts(function),
                                        .steps = {{true, &program.module()}}};
  codegen::saveCompiled({std::string(toString(ane::chipFor())), {whole}}, {}, folder);
}

Outcome examine(const Probe& probe, const ModelOptions& options) {
  const TemporaryFolder scratch;
  const std::filesystem::path folder = scratch.path() / probe.name;
  saveProbe(probe, folder);
  bool didLoad = false;
  try {
    const Model model = Model::open(folder, options);
    didLoad = true;
    const auto difference = differenceFrom(probe, model.run(probe.inputs, ignoreWarning));
    return difference ? Outcome{Verdict::wrongNumbers, *difference} : Outcome{};
  } catch (const DeviceError& error) {
    // A crash of the compiler's service, or a lack of memory, has other words.
    const Diagnostic& problem = error.diagnostics().front();
    const auto says = [&](const char* words) {
      return problem.message.find(words) != std::string::npos;
    };
    const bool isRefusal =
        says("ANECCompile() FAILED") || says("InvalidMILProgram") || says("CompilationFailure");
    std::string message = problem.message;
    for (const Note& note : problem.notes) message += fmt::format(" ({})", note.message);
    return {isRefusal ? Verdict::refused : Verdict::failed, message, didLoad};
  }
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

std::string meaningOf(const Probe& probe, Verdict verdict) {
  if (verdict == Verdict::failed) {
    return "This decides nothing: the failure was not a refusal by Apple's compiler.";
  }
  if (verdict == Verdict::accepted) return probe.ifAccepted;
  const std::string& meaning = verdict == Verdict::refused ? probe.ifRefused : probe.ifWrong;
  return meaning.empty() ? "No published record predicts this. Please report it." : meaning;
}

}  // namespace milane::probing
