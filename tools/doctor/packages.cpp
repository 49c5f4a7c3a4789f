#include "tools/doctor/packages.h"

#include <map>
#include <tuple>

#include <fmt/ranges.h>

#include "ir/ports.h"
#include "milane/package.h"
#include "milane/read.h"
#include "runtime/ane/libraries.h"
#include "runtime/coreml/predictor.h"
#include "support/diagnostics.h"
#include "support/files/temporary_folder.h"
#include "support/json_writer.h"
#include "tools/doctor/examine.h"
#include "tools/doctor/timing.h"
#include "tools/ports.h"

namespace milane::probing {
namespace {

std::string_view processorWord(coreml::Processor processor) {
  constexpr std::string_view words[] = {"cpu", "gpu", "ane"};
  return words[static_cast<int>(processor)];
}

Outcome withPackageOf(const Program& program, const Setting& setting,
                      const std::function<Outcome(const std::filesystem::path&, bool&)>& use) {
  const TemporaryFolder own(setting.scratch);
  const std::filesystem::path folder = own.path() / "probe.mlpackage";
  writeAsPackage(program, {.target = setting.chip, .onWarning = ignoreWarning, .measures = false},
                 folder);
  return outcomeOf([&](bool& didLoad) { return use(folder, didLoad); });
}

Outcome runKnownPackage(const Setting& setting) {
  const Probe probe = weightFileProbe();
  return withPackageOf(parse(probe.mil), setting, [&](const auto& folder, bool& didLoad) {
    const auto difference = differenceFrom(probe, runPackage(folder, probe.inputs, didLoad));
    return difference ? Outcome{Verdict::wrongNumbers, *difference} : Outcome{};
  });
}

/// Core ML keeps a small model on the CPU, so this one is large.
Outcome planLargePackage(const Setting& setting) {
  return withPackageOf(
      convolutionChain(ane::standInLibrary().has_value()), setting,
      [&](const auto& folder, bool&) { return examinePlan(folder, setting.chip); });
}

}  // namespace

void writeAsPackage(const Program& program, const CompileOptions& options,
                    const std::filesystem::path& folder) {
  savePackage(compileForPackage(program, options), folder);
}

Tensors runPackage(const std::filesystem::path& folder, const Tensors& inputs, bool& didLoad) {
  const Program program = load(folder, {.checks = Checks::types, .onWarning = ignoreWarning});
  const std::vector<Port> ports = tools::inputsOf(program);
  Tensors conformed = ir::conformInputs(ports, inputs, {});
  coreml::Predictor predictor(
      coreml::LoadedFunction(coreml::Package(folder), "", ports, tools::outputsOf(program)));
  didLoad = true;
  for (const Port& port : ports) {
    if (!port.isState) continue;
    predictor.setState(port.name, conformed.at(port.name));
    conformed.erase(port.name);
  }
  return predictor.run(conformed);
}

Outcome comparePlans(const coreml::ComputePlan& plan,
                     std::span<const tools::PredictedOp> predicted) {
  constexpr std::size_t mostNamed = 10;
  std::map<std::string_view, const tools::PredictedOp*> byName;
  for (const tools::PredictedOp& op : predicted) byName[op.name] = &op;

  std::map<std::tuple<std::string, std::string_view, std::string>, int> counts;
  std::vector<std::string> lines{"Core ML: " + plan.summary()};
  std::size_t onAne = 0, compared = 0, predictedOnAne = 0, disagreeing = 0;
  for (const coreml::PlannedOp& op : plan.ops) {
    const bool isOnAne = op.processor == coreml::Processor::ane;
    onAne += isOnAne ? 1 : 0;
    const auto prediction = byName.find(op.name);
    if (prediction == byName.end()) continue;
    const std::optional<Diagnostic>& cause = prediction->second->cause;
    ++compared;
    predictedOnAne += cause ? 0 : 1;
    if (isOnAne != cause.has_value()) continue;
    ++counts[{op.kind, processorWord(op.processor), cause ? cause->code : ""}];
    if (++disagreeing > mostNamed) continue;
    lines.push_back(fmt::format(
        "{} '{}' is on the {}; milane expected {}", op.kind, op.name, processorWord(op.processor),
        cause ? fmt::format("it to leave: {} [{}]", cause->message, cause->code) : "the ane"));
  }
  if (disagreeing > mostNamed) lines.push_back(fmt::format("and {} more", disagreeing - mostNamed));

  Json disagreements = Json::array();
  for (const auto& [what, count] : counts) {
    const auto& [kind, processor, rule] = what;
    disagreements.push_back({{"op", kind},
                             {"core_ml", processor},
                             {"rule", rule.empty() ? Json() : Json(rule)},
                             {"count", count}});
  }
  const Json figures{{"ops", plan.ops.size()},
                     {"on_ane", onAne},
                     {"share_on_ane", plan.shareOnAne()},
                     {"compared", compared},
                     {"predicted_on_ane", predictedOnAne},
                     {"disagreements", disagreements}};
  const bool isUnrelated = compared == 0 && !predicted.empty();
  return {.verdict = isUnrelated       ? Verdict::failed
                     : disagreeing > 0 ? Verdict::differs
                                       : Verdict::accepted,
          .detail = fmt::format("Core ML puts {} of {} ops on the ANE; milane predicted {} of the "
                                "{} that it found by name, and was wrong about {}",
                                onAne, plan.ops.size(), predictedOnAne, compared, disagreeing),
          .figures = figures.dump(),
          .aside = fmt::format("{}", fmt::join(lines, "\n"))};
}

Outcome examinePlan(const std::filesystem::path& folder, Chip chip) {
  const std::optional<coreml::ComputePlan> plan = coreml::Package(folder).plan("");
  if (!plan) return {Verdict::skipped, "Core ML gives no plan before macOS 14.4"};
  const Program program = load(folder, {.onWarning = ignoreWarning});
  return comparePlans(*plan, tools::predictCoreMlRoute(program, chip));
}

std::vector<Examination> packageExaminations() {
  return {{"package-run",
           "Does Core ML load a package that milane wrote, and give the known answer?",
           runKnownPackage,
           {.ifWrong = "Core ML reads milane's packages otherwise than milane means."}},
          {"package-plan",
           "Does Core ML plan a chain of convolutions for the Neural Engine?",
           planLargePackage,
           {.ifWrong = "Core ML avoids the Neural Engine here, even for what suits it best."}}};
}

}  // namespace milane::probing
