#include "harness/random_trial.h"

#include <set>

#include <fmt/ranges.h>

#include "harness/ane_double.h"
#include "harness/checks.h"
#include "harness/random/dice.h"
#include "ir/ports.h"
#include "milane/check.h"
#include "milane/optimize.h"
#include "milane/read.h"
#include "milane/session.h"
#include "milane/write.h"
#include "support/diagnostics.h"

namespace milane::test {
namespace {

namespace fs = std::filesystem;

/// The chip's tables are coarser than fp16, by an amount that does not shrink with their result.
constexpr double chipShare = 4;
constexpr double chipSlack = 0.02;

struct OffOnTheChip : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void require(bool holds, std::string_view what, std::string_view problem) {
  if (!holds) throw std::runtime_error(fmt::format("{}: {}", what, problem));
}

/// The outputs and the states after each run.
std::vector<Tensors> resultsOf(const Model& model, const RandomFunction& source) {
  Session session(model);
  std::vector<Tensors> all;
  for (const RandomRun& run : source.runs) {
    Tensors& results = all.emplace_back(session.run(run.inputs, ignoreWarning));
    for (const Port& port : model.inputs()) {
      if (port.isState) results[port.name] = session.buffer(port.name).read();
    }
  }
  return all;
}

void requireSameNumbers(const Model& model, const RandomFunction& source, std::string_view what,
                        double share, double slack = 0) {
  for (auto&& [run, results] : llvm::zip(source.runs, resultsOf(model, source))) {
    std::optional<std::string> fault = run.faultIn(results, share, slack);
    if (!fault) continue;
    for (const Step& step : model.steps()) *fault += "\n" + toMil(step.program);
    require(false, what, *fault);
  }
}

void requireSamePorts(const Model& model, const ir::Function& source, std::string_view what) {
  const auto agree = [](const Port& now, const Port& declared) {
    return now.name == declared.name && now.dtype == declared.dtype &&
           now.isState == declared.isState && ir::compatible(now.shape, declared.shape);
  };
  require(std::ranges::equal(model.inputs(), ir::inputPorts(source), agree) &&
              std::ranges::equal(model.outputs(), ir::outputPorts(source), agree),
          what, "the inputs or outputs changed");
}

void requireSameText(const Program& actual, const Program& expected, std::string_view what) {
  const std::string before = toMil(expected);
  const std::string after = toMil(actual);
  require(before == after, what, before + "\nbecame\n" + after);
}

void checkOptimize(const RandomProgram& source, const fs::path& folder) {
  const Program optimized = optimize(source.program);
  save(optimized, folder);
  const Program reread = load(folder);  // Which verifies it.
  requireSameText(reread, optimized, "reading it again");
  for (const RandomFunction& function : source.functions) {
    const Model model(reread, {.device = Device::cpu, .function = function.name});
    requireSamePorts(model, source.program.module().function(function.name), "optimize");
    requireSameNumbers(model, function, "optimize", function.ownShare);
  }
  requireSameText(optimize(reread), optimized, "optimize, a second time");
}

void requireAneStepsPassCheck(const Model& model, Chip chip) {
  for (const Step& step : model.steps()) {
    if (step.device != Device::ane) continue;
    for (const Finding& finding : checkForAne(step.program, {chip})) {
      if (finding.diagnostic.severity != Severity::error) continue;
      require(false, "an ANE step", render(finding.diagnostic) + toMil(step.program));
    }
  }
}

CompileOptions optionsFor(const RandomFunction& function, random::Dice& dice) {
  CompileOptions options{
      .target = dice.pick({Chip::m1, Chip::m1, Chip::m2, Chip::m4, Chip::m4, Chip::m5}),
      .device = Device::cpu,
      .function = function.name,
      .shapes = dice.chance(75) ? function.shapes : InputShapes(),
      .onWarning = ignoreWarning,
      .measures = function.needsMeasuring || dice.chance(5)};
  if (dice.chance(15)) options.interleave = dice.pick({1, 2, 3, 4, 8});
  if (function.needsMeasuring || (options.measures && dice.chance(50))) {
    for (const RandomRun& run : function.runs) options.inputs.push_back(run.inputs);
  }
  return options;
}

std::string textOf(const CompileOptions& options) {
  std::string text =
      fmt::format("--function {} --target {}", options.function, toString(*options.target));
  for (const auto& [name, shape] : options.shapes)
    text += fmt::format(" --shape {}={}", name, fmt::join(shape, "x"));
  if (options.interleave) text += fmt::format(" --interleave {}", *options.interleave);
  if (!options.inputs.empty()) text += fmt::format(" --inputs {}.npz", options.function);
  return text + (options.measures ? "" : " --no-measure");
}

std::set<std::string> featuresOf(const ir::Function& function, const RandomFunction& made) {
  using enum ir::Op;
  std::set<std::string> features;
  if (!made.shapes.empty()) features.insert("with flexible sizes");
  if (made.runs.size() > 1) features.insert("with states, over several runs");
  if (made.needsMeasuring) features.insert("with values beyond fp16");
  for (const ir::Operation& op : function.body) {
    if (op.is(make_list)) features.insert("with lists");
    if (op.is(while_loop)) features.insert("with loops");
    if (op.is(mod)) features.insert("with whole numbers in floats");
  }
  return features;
}

}  // namespace

void RandomTrial::run(const RandomProgram& source, std::uint64_t seed) {
  random::Dice dice(~seed);
  fs::remove_all(folder);
  if (dice.chance(usesDouble ? 100 : 10) && !plant) {
    checkOptimize(source, folder);
    ++counts["also optimised"];
  }
  counts["beside another function"] += std::ssize(source.functions) - 1;
  for (const RandomFunction& function : source.functions) {
    const ir::Function& declared = source.program.module().function(function.name);
    for (const std::string& feature : featuresOf(declared, function)) ++counts[feature];
    CompileOptions options = optionsFor(function, dice);
    counts["measured by compile"] += options.measures;
    try {
      check(source.program, function, options, dice.chance(usesDouble ? 100 : 25));
    } catch (const OffOnTheChip&) {
      if (!options.inputs.empty()) throw;
      // The conditioning knows nothing of the chip's tables, and `compile` knew nothing of the
      // inputs.
      ++counts["right on the simulator only once measured on their inputs"];
      options.measures = true;
      for (const RandomRun& run : function.runs) options.inputs.push_back(run.inputs);
      check(source.program, function, options, false);
    }
  }
}

void RandomTrial::check(const Program& program, const RandomFunction& function,
                        const CompileOptions& options, bool appliesRules) {
  lastOptions = textOf(options);
  fs::remove_all(folder);
  try {
    compile(program, options).save(folder);
  } catch (const Error& error) {
    // The default tolerance is of an output's own size, which cancellation can make small.
    if (error.diagnostics().front().code != "answer-changed") throw;
    ++counts["refused as beyond the tolerance"];
    return;
  }
  if (plant) plant(folder);
  const auto opened = [&](Device device) { return Model::open(folder, {.device = device}); };
  const Model onCpu = opened(Device::cpu);
  requireSamePorts(onCpu, program.module().function(function.name), "compile");
  // The cures aim at the chip's arithmetic and at the tolerance, and not at the last bit.
  requireSameNumbers(onCpu, function, "on the CPU", options.measures ? chipShare : 1);
  if (std::ranges::count(onCpu.steps(), Device::ane, &Step::device) == 0) return;
  counts["cut into several steps"] += onCpu.steps().size() > 1;
  ++counts["run on the simulator"];
  if (appliesRules) requireAneStepsPassCheck(onCpu, *options.target);
  const Model simulated = opened(Device::sim);
  try {
    requireSameNumbers(simulated, function, "on the simulator", chipShare, chipSlack);
  } catch (const std::runtime_error& fault) {
    throw OffOnTheChip(fault.what());
  }
  if (!usesDouble) return;
  const ScopedVariable played("MILANE_ANE_DOUBLE_CHIP", std::string(toString(*options.target)));
  for (auto&& [given, expected] :
       llvm::zip(resultsOf(opened(Device::ane), function), resultsOf(simulated, function))) {
    // A state's surface is fp16, whatever it is declared as.
    const auto verdict =
        areClose(given, expected, expected.size() > onCpu.outputs().size() ? 2e-3 : 0);
    require(verdict, "on the double, against the simulator", verdict.message());
  }
}

}  // namespace milane::test
