#include "runtime/compile/samples.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "ir/ports.h"
#include "passes/analysis/cost/work.h"
#include "passes/analysis/ranges/extent.h"
#include "passes/cpu_form.h"
#include "passes/cures/made_up_inputs.h"
#include "runtime/compile/trial.h"

namespace milane::runtime {
namespace {

using namespace ir;
using passes::Caution;

// Nobody asked for a run on made-up inputs, so it must not take long.
constexpr int64_t mostWork = int64_t{1} << 40;
constexpr int64_t mostElements = int64_t{1} << 28;
constexpr int mostTrips = 20'000;
/// A model below this much work has so few values that one sample would miss its extremes.
constexpr int64_t littleWork = 1 << 24;
constexpr int64_t sizeIfUnknown = 16;

class Impatient : public WideArithmetic {
 public:
  void enter(const Block& block) override {
    if (++trips_ <= mostTrips) return;
    fail(block.parent()->location, Code::cannotRun, "a loop does not end within {} trips",
         mostTrips / 2);
  }

 private:
  int trips_ = 0;
};

/// Multiply-accumulates and elements. A size that is not known counts for nothing.
int64_t workOf(const Function& function) {
  int64_t work = 0;
  for (const Value& input : function.body.params()) {
    if (elementCount(input.shape()) > mostElements) return mostWork;
  }
  for (const Operation& op : function.body) {
    if (op.is(Op::const_)) continue;
    int64_t own = std::max<int64_t>(passes::multiplyAccumulatesOf(op), 0);
    for (const Value& result : op.results()) {
      const int64_t elements = std::max<int64_t>(elementCount(result.shape()), 0);
      own = elements > mostElements && !(op.def() && op.def()->isCompressed)
                ? mostWork
                : addSizes(own, elements);
    }
    work = std::min(work + std::min(own, mostWork), mostWork);
  }
  return work;
}

Tensors completed(const Function& function, Tensors given, std::uint32_t seed, Caution caution) {
  const std::vector<Port> ports = inputPorts(function);
  std::vector<Port> absent;
  for (Port port : ports) {
    std::ranges::replace(port.shape, unknownSize, sizeIfUnknown);
    if (!given.contains(port.name)) absent.push_back(port);
  }
  given.merge(passes::madeUpInputs(function, absent, seed, caution));
  return conformInputs(ports, given, function.location);
}

/// Throws the last Error if no way of making them up lets the function run.
void addSample(Samples& samples, const Function& function, const Tensors& given) {
  const bool isWhole = llvm::all_of(inputPorts(function), [&](const Port& port) {
    return port.isState || given.contains(port.name);
  });
  std::optional<std::pair<Tensors, Tensors>> found;
  for (const Caution caution : {Caution::none, Caution::positive, Caution::timid, Caution::zeros}) {
    try {
      Tensors inputs = completed(function, given, samples.inputs.size(), caution);
      Tensors results = isWhole && !samples.areMadeUp ? referenceOf(function, inputs)
                                                      : referenceOf(function, inputs, Impatient());
      const bool hasNan = llvm::any_of(
          results, [](const auto& result) { return passes::extentOf(result.second).hasNan; });
      if (!found || !hasNan) found = {std::move(inputs), std::move(results)};
      if (!hasNan || isWhole) break;
    } catch (const Error&) {
      if (!found && (isWhole || caution == Caution::zeros)) throw;
    }
  }
  if (!found) return;
  samples.inputs.push_back(std::move(found->first));
  samples.expected.push_back(std::move(found->second));
}

std::nullopt_t giveUp(const Function& function, const CompileOptions& options,
                      std::string_view reason, std::string fix) {
  Diagnostic warning =
      makeDiagnostic(Severity::warning, function.location, Code::notMeasured,
                     fmt::format("the answer of '{}' was not measured: {}", function.name, reason));
  warning.fix = std::move(fix);
  deliver(warning, options.onWarning);
  return std::nullopt;
}

}  // namespace

std::optional<Samples> samplesFor(const Module& source, const CompileOptions& options,
                                  const Tensors& states) {
  const std::unique_ptr<Module> joined = passes::withChainsJoined(source);
  const Function& function = (joined ? *joined : source).function();
  Tensors filled;
  for (const Value& input : function.body.params()) {
    const auto state = states.find(input.name);
    if (state != states.end() && input.type == Type::state(Type::of(state->second)))
      filled.insert(*state);
  }
  Samples samples{{}, {}, options.inputs.empty() || options.areInputsMadeUp};
  for (Tensors given : options.inputs) {
    given.insert(filled.begin(), filled.end());
    addSample(samples, function, given);
  }
  if (!options.inputs.empty()) return samples;

  const std::string fix = "give real inputs with --inputs, or pass --no-measure";
  const int64_t work = workOf(function);
  if (work == mostWork) return giveUp(function, options, "one run would take long", fix);
  try {
    for (int i = 0; i < (work < littleWork ? 4 : 1); ++i) addSample(samples, function, filled);
  } catch (const Error& error) {
    return giveUp(function, options,
                  "no made-up input runs it: " + error.diagnostics().front().message, fix);
  }
  return samples;
}

Tensors completedInputs(const Function& function, const Tensors& given) {
  return completed(function, given, 0, Caution::none);
}

}  // namespace milane::runtime
