#include "runtime/compile/measuring.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "runtime/compile/samples.h"
#include "runtime/compile/trial.h"
#include "support/diagnostics.h"

namespace milane::runtime {
namespace {

using passes::Inspection;
using passes::Treatment;

struct Trial {
  Attempt attempt;
  std::vector<OutputError> errors{};
  /// The worst of them, and the sample that gave it.
  OutputError worst{};
  std::size_t sample = 0;
  /// Found when they are first needed.
  std::optional<std::vector<Inspection::Fault>> faults{};
};

class Measurer {
 public:
  Measurer(Samples samples, const CompileOptions& options,
           llvm::function_ref<void(Attempt&)> compile)
      : samples_(std::move(samples)),
        options_(options),
        compile_(compile),
        goal_(options.tolerance / 10) {}

  Trial run(Treatment first) {
    first.samples = samples_.inputs;
    first.hasRealSamples = !samples_.areMadeUp;
    first.goal = goal_;
    best_ = measure(compiled(std::move(first)));
    if (best_.worst.error > goal_) {
      // Where a table misses the goal by itself, trying the scales alone would only take time.
      Treatment finer = best_.attempt.treatment;
      finer.level =
          finer.hasCoarseTables ? Treatment::Level::activations : Treatment::Level::precision;
      if (finer.level > best_.attempt.treatment.level) consider(std::move(finer));
    }
    constexpr int mostRetries = 3;
    for (int i = 0; i < mostRetries && best_.worst.error > options_.tolerance; ++i) {
      if (!curesAnOverflow()) break;
    }
    if (best_.worst.error > options_.tolerance && best_.attempt.treatment.hasLoweredIslands) {
      Treatment wider = best_.attempt.treatment;
      wider.keepsIslands = true;
      wider.profile.clear();
      consider(std::move(wider));
    }
    return std::move(best_);
  }

  /// The faults that reach an output on the worst sample.
  const std::vector<Inspection::Fault>& faultsOf(Trial& trial) const {
    if (trial.faults) return *trial.faults;
    const Plan& plan = trial.attempt.plan;
    Inspection inspection(plan.target.value_or(Chip::m1), samples_.inputs[trial.sample],
                          options_.tolerance);
    inspect(plan, inspection);
    std::erase_if(inspection.faults,
                  [](const Inspection::Fault& fault) { return !fault.reachesOutput; });
    return trial.faults.emplace(std::move(inspection.faults));
  }

 private:
  Attempt compiled(Treatment treatment) {
    if (options_.onProgress) options_.onProgress(fmt::format("Compiling, attempt {}", ++attempts_));
    Attempt attempt{std::move(treatment)};
    compile_(attempt);
    return attempt;
  }

  Trial measure(Attempt attempt) {
    if (options_.onProgress)
      options_.onProgress(fmt::format("Running attempt {} on the simulator", attempts_));
    Trial trial{std::move(attempt)};
    const std::vector<Tensors>& legalised = trial.attempt.treatment.profiledResults;
    for (std::size_t i = 0; i < samples_.inputs.size(); ++i) {
      // A mask of minus infinity gives NaN in fp32, and `legalise` has given it its meaning.
      Tensors& expected = samples_.expected[i];
      for (auto& [name, tensor] : expected) {
        if (passes::extentOf(tensor).hasNan && i < legalised.size() && legalised[i].contains(name))
          tensor = legalised[i].at(name);
      }
      const std::vector<OutputError> errors =
          errorsOf(expected, simulate(trial.attempt.plan, samples_.inputs[i]));
      keepWorst(trial.errors, errors);
      for (const OutputError& output : errors) {
        if (output.error > trial.worst.error)
          std::tie(trial.worst, trial.sample) = std::tie(output, i);
      }
    }
    return trial;
  }

  /// Finer arithmetic is taken unless it is clearly worse, since one sample's error is partly luck.
  bool consider(Treatment treatment) try {
    const bool hasNewPins =
        treatment.loud != best_.attempt.treatment.loud || treatment.keepsIslands;
    treatment.needsCure = !hasNewPins;
    Attempt attempt = compiled(std::move(treatment));
    attempt.treatment.needsCure = false;
    Trial trial = measure(std::move(attempt));
    const bool isBetter = trial.worst.error <= best_.worst.error * (hasNewPins ? 1 : 2);
    if (isBetter) best_ = std::move(trial);
    return isBetter;
  } catch (const passes::NoCure&) {
    return false;
  }

  /// A sum that passes the ceiling and later comes back shows only on the simulator.
  bool curesAnOverflow() {
    Treatment louder = best_.attempt.treatment;
    for (const Inspection::Fault& fault : faultsOf(best_)) {
      const Position& place = fault.diagnostic.position;
      if (fault.diagnostic.code == "ane-sum-overflow")
        louder.loud.emplace(place.line, place.column);
    }
    return louder.loud != best_.attempt.treatment.loud && consider(std::move(louder));
  }

  Samples samples_;
  const CompileOptions& options_;
  llvm::function_ref<void(Attempt&)> compile_;
  double goal_;
  int attempts_ = 0;
  Trial best_;
};

Diagnostic missOf(const Trial& trial, const std::vector<Inspection::Fault>& faults,
                  const CompileOptions& options, const Location& location) {
  const bool isReal = trial.attempt.treatment.hasRealSamples;
  Diagnostic miss = makeDiagnostic(
      isReal ? Severity::error : Severity::warning, location, Code::answerChanged,
      fmt::format("on {} inputs, '{}' is off by {}, beyond the tolerance of {}",
                  isReal ? "the given" : "made-up", trial.worst.name,
                  passes::percentText(trial.worst.error), passes::percentText(options.tolerance)));
  miss.fix = isReal ? "raise --tolerance" : "give real inputs with --inputs";
  if (faults.empty()) return miss;
  const Inspection::Fault& first = faults.front();
  miss.position = first.diagnostic.position;
  miss.message += "; the first cause is that " + first.diagnostic.message;
  llvm::StringRef name = first.value;
  name.consume_back("_scaled");
  miss.fix += fmt::format(", or leave values such as '{}' to the CPU with --keep-fp32", name.str());
  return miss;
}

}  // namespace

std::optional<Attempt> measuredAttempt(const ir::Module& source, const CompileOptions& options,
                                       const Treatment& start, const Tensors& states,
                                       llvm::function_ref<void(Attempt&)> compile) {
  if (options.onProgress) options.onProgress("Running the source in fp32");
  std::optional<Samples> samples = samplesFor(source, options, states);
  if (!samples) return std::nullopt;
  Accuracy accuracy{
      source.function().name, {}, static_cast<int>(samples->inputs.size()), samples->areMadeUp, {}};
  Tensors left;
  for (const ir::Value& input : source.function().body.params()) {
    const auto state = samples->expected.front().find(input.name);
    if (input.type.kind() == ir::TypeKind::state)
      left[input.name] = state->second.to(input.dtype());
  }
  Measurer measurer(*std::move(samples), options, compile);
  Trial best = measurer.run(start);
  best.attempt.states = std::move(left);
  if (best.worst.error > options.tolerance) {
    best.attempt.miss = missOf(best, measurer.faultsOf(best), options, source.function().location);
  }
  accuracy.outputs = best.errors;
  accuracy.cures = best.attempt.treatment.cures;
  best.attempt.accuracy = std::move(accuracy);
  return std::move(best.attempt);
}

}  // namespace milane::runtime
