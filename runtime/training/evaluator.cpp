#include "runtime/training/evaluator.h"

#include <algorithm>

#include "ir/ops/seeds.h"
#include "ir/ports.h"
#include "passes/analysis/ranges/extent.h"
#include "support/diagnostics.h"

namespace milane::runtime {
namespace {

/// The ANE gives 0 for `inf - inf`, so an overflow can leave finite numbers that are wrong. What
/// comes this near to the accumulator's 32768 is therefore taken for one.
constexpr double tooLarge = 0x1p14;
/// Where a new scale puts the largest magnitude, at most. The higher, the fewer products vanish.
constexpr double aim = 0x1p12;

/// The power of two that brings `peak` to `aim` or just below.
double stepTowardsAim(double peak) { return std::exp2(std::floor(std::log2(aim / peak))); }

}  // namespace

Evaluator::Evaluator(passes::TrainingProgram program, const CompileOptions& options,
                     Location location)
    : model(compile(program.program, options)),
      program_(std::move(program)),
      location_(std::move(location)),
      session_(model),
      batchPorts_(model.inputs()) {
  std::erase_if(batchPorts_, [&](const Port& port) {
    return port.name == program_.scale ||
           std::ranges::count(program_.trained, port.name, &passes::TrainingProgram::Ports::input) >
               0;
  });
  staging_.resize(program_.trained.size());
}

void Evaluator::write(const Progress& progress, const Tensors& batch) {
  for (const Port& port : model.inputs()) {
    if (!batch.contains(port.name) || std::ranges::count(batchPorts_, port.name, &Port::name) > 0)
      continue;
    fail(location_, Code::badInput, "the batch holds '{}', which the Trainer supplies", port.name);
  }
  states_.clear();
  const Tensors inputs = ir::conformInputs(batchPorts_, batch, location_);
  for (const Port& port : batchPorts_) {
    if (port.isState) {
      states_[port.name] = inputs.at(port.name);
    } else {
      session_.buffer(port.name).write(inputs.at(port.name));
    }
  }
  for (auto&& [ports, packed] : llvm::zip(program_.trained, staging_)) {
    packed.clear();
    for (const std::string& name : ports.parameters)
      llvm::append_range(packed, progress.weights.at(name).values);
    session_.buffer(ports.input).write(packed);
    const std::size_t size = packed.size() / ports.parameters.size();
    for (std::size_t i = 0; i < ports.parameters.size(); ++i)
      gradients[ports.parameters[i]] = std::span(packed).subspan(i * size, size);
  }
}

double Evaluator::run(Result& result, std::uint64_t seed) {
  for (const auto& [name, state] : states_) session_.buffer(name).write(state);
  session_.buffer(program_.scale).write(std::vector{static_cast<float>(result.scale)});
  const ir::SeedScope seeded(seed);
  session_.runInPlace(ignoreWarning);  // The search for a scale seeks overflows out.
  float peak = 0;
  session_.buffer(program_.loss).read({&result.loss, 1});
  if (!program_.peak.empty()) session_.buffer(program_.peak).read({&peak, 1});
  bool hasNan = std::isnan(peak);
  const auto unscale = static_cast<float>(1 / result.scale);
  for (auto&& [ports, packed] : llvm::zip(program_.trained, staging_)) {
    session_.buffer(ports.gradient).read(packed);
    for (float& element : packed) {
      hasNan |= std::isnan(element);
      peak = std::max(peak, std::abs(element));
      element *= unscale;
    }
  }
  return hasNan ? HUGE_VAL : peak;
}

Evaluator::Result Evaluator::evaluate(const Progress& progress, const Tensors& batch,
                                      bool mayRaise) {
  write(progress, batch);
  Result result{.scale = progress.lossScale};
  // The ANE would take NaN for a large number, and go on.
  const bool hasNan =
      llvm::any_of(batch, [](const auto& input) { return passes::extentOf(input.second).hasNan; });
  for (;; mayRaise = false) {
    const double peak = run(result, progress.randomState);
    if (hasNan) result.loss = NAN;
    // The scale has no part in the forward pass, so another would not help.
    if (!std::isfinite(result.loss)) return result;
    result.isSound = peak < tooLarge;
    const bool hasRoom = mayRaise && peak > 0 && peak < aim / 4;
    if (result.isSound && !hasRoom) return result;
    const double next =
        std::clamp(result.scale * (std::isfinite(peak) ? stepTowardsAim(peak) : 1.0 / 16),
                   lowestLossScale, highestLossScale);
    if (next == result.scale) return result;
    result.scale = next;
  }
}

}  // namespace milane::runtime
