#include "passes/verify/pass_verifier.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "ir/eval/interpreter.h"
#include "ir/ports.h"
#include "ir/schema/op_def.h"
#include "ir/tensor/elements.h"
#include "ir/tensor/half.h"
#include "ir/tensor/kernels/strided.h"
#include "passes/analysis/scores.h"
#include "passes/verify/difference.h"
#include "passes/verify/seeded_inputs.h"

namespace milane::passes {
namespace {

using namespace ir;

/// As a share of a tensor's largest magnitude.
constexpr double halfTolerance = 2e-2;
constexpr double singleTolerance = 1e-3;

double toleranceFor(const Module& module) {
  bool hasHalves = false;
  module.function().body.walk([&](const Operation& op) {
    for (const Value& result : op.results()) hasHalves |= result.dtype() == fp16;
  });
  return hasHalves ? halfTolerance : singleTolerance;
}

/// Takes `inputs` in the source's shapes, although a port may have become `[N, C, 1, S]`.
Tensors run(const Module& module, Tensors inputs, Arithmetic&& arithmetic = {},
            const Interpreter::Observer& observe = {}) {
  for (const Value& port : module.function().body.params()) {
    Tensor& input = inputs.at(port.name);
    const Shape& shape = port.shape();
    if (port.rank() != 4 || input.shape().size() == 4) continue;
    input = transposed(input.reshaped({shape[0], shape[3], 1, shape[1]}), Shape{0, 3, 2, 1});
  }
  return Interpreter(module.function()).run(inputs, arithmetic, observe);
}

struct Finding {
  std::string name;
  Location location;
  Difference difference;
};

std::optional<Finding> firstBadOutput(const Function& function, const Tensors& before,
                                      const Tensors& after, double tolerance) {
  for (const auto& [name, expected] : before) {
    Tensor actual = after.at(name);
    if (actual.shape().size() == 4 && expected.shape().size() != 4) {
      actual = transposed(actual, Shape{0, 3, 2, 1});
    }
    if (actual == expected) continue;
    const bool compares = actual.size() == expected.size() && actual.dtype() != DType::string;
    const Difference difference =
        compares ? differenceOf(expected, actual) : Difference{INFINITY, NAN, NAN};
    if (difference.relative <= tolerance) continue;
    Finding finding{name, function.location, difference};
    for (const Operand& output : function.body.outputs()) {
      if (output.param == name) finding.location = output.value()->location;
    }
    return finding;
  }
  return std::nullopt;
}

/// Evenly spaced among the sorted elements, so that the order of axes does not matter.
Tensor quantilesOf(const Tensor& tensor) {
  constexpr std::size_t count = 65;
  std::vector<float> values = tensor.values<float>();
  std::ranges::sort(values,
                    [](float a, float b) { return std::isnan(b) ? !std::isnan(a) : a < b; });
  std::vector<float> picks(count);
  for (std::size_t i = 0; i < count; ++i) picks[i] = values[i * (values.size() - 1) / (count - 1)];
  return {{count}, picks};
}

using VisitValue = llvm::function_ref<void(const Value&, const Tensor&)>;

/// Leaves out scores and masks: a pass may change how low a masked one is, and their softmax shows
/// any real fault.
void forEachValue(const Module& module, const Tensors& inputs, Arithmetic& arithmetic,
                  VisitValue visit) {
  const ValueSet scores = scoresOf(module.function().body);
  run(module, inputs, std::move(arithmetic), [&](const Operation& op, const Data& results) {
    for (std::size_t i = 0; i < results.size() && !op.parent()->parent(); ++i) {
      const auto* tensor = std::get_if<Tensor>(&results[i]);
      const Value& value = *op.result(i);
      if (!tensor || tensor->size() == 0 || tensor->dtype() == DType::string) continue;
      if (!value.name.empty() && !scores.contains(&value)) visit(value, *tensor);
    }
  });
}

/// The first value of `after` that differs from the one with its name and size in `before`.
std::optional<Finding> firstBadValue(const Module& before, const Module& after,
                                     const Tensors& inputs, Arithmetic&& arithmetic,
                                     double tolerance) {
  std::map<std::pair<std::string, int64_t>, Tensor> seen;
  forEachValue(before, inputs, arithmetic, [&](const Value& value, const Tensor& tensor) {
    seen.emplace(std::pair(value.name, tensor.size()), quantilesOf(tensor));
  });
  std::optional<Finding> finding;
  Tensor bad;
  forEachValue(after, inputs, arithmetic, [&](const Value& value, const Tensor& tensor) {
    const auto old = seen.find({value.name, tensor.size()});
    if (finding || old == seen.end()) return;
    const Difference difference = differenceOf(old->second, quantilesOf(tensor));
    if (difference.relative <= tolerance) return;
    finding = {value.name, value.location, difference};
    bad = tensor;
  });
  if (!finding) return finding;
  // Quantiles tell which value it is. Where its axes are as they were, the element can be told too.
  forEachValue(before, inputs, arithmetic, [&](const Value& value, const Tensor& tensor) {
    if (value.name == finding->name && tensor.shape() == bad.shape()) {
      finding->difference = differenceOf(tensor, bad);
    }
  });
  return finding;
}

/// The note for a pass that took an output from a wrong value to the right one.
Diagnostic noteOfCure(std::string_view pass, const Module& before, const Tensors& inputs,
                      const Finding& output) {
  Location location = output.location;
  std::string fault = fmt::format("'{}' was wrong in fp16", output.name);
  Arithmetic declared;
  bool isFound = false;
  forEachValue(before, inputs, declared, [&](const Value& value, const Tensor& tensor) {
    if (isFound || !hasHalfInfinity(tensor)) return;
    isFound = true;
    location = value.location;
    fault = fmt::format("'{}' overflowed fp16", value.name);
  });
  return makeDiagnostic(
      Severity::note, location, Code::fp16Overflow,
      fmt::format("{}; since pass '{}', the model agrees with fp32", fault, pass));
}

std::string describe(const Finding& finding) {
  return fmt::format("'{}' has {:.6g} where it had {:.6g}", finding.name, finding.difference.actual,
                     finding.difference.expected);
}

}  // namespace

PassVerifier::PassVerifier(std::unique_ptr<Module> source, const Tensors& inputs)
    : last_(std::move(source)) {
  const Function& function = last_->function();
  const Interpreter interpreter(function);
  inputs_ = runOnSeededInputs(inputPorts(function), inputs, AbsentStates::seeded, function.location,
                              [&](const Tensors& all) { outputs_ = interpreter.run(all); });
  function.body.walk([&](const Operation& op) {
    if (op.def()->effect != Effect::random || run(*last_, inputs_) == outputs_) return;
    fail(op.location, Code::cannotRun, "cannot verify: {} gives other numbers in each run",
         op.name());
  });
}

void PassVerifier::check(std::string_view pass, std::unique_ptr<Module> result,
                         Diagnostics& diagnostics) {
  const double tolerance = std::max(toleranceFor(*last_), toleranceFor(*result));
  Tensors outputs = run(*result, inputs_);
  const Function& function = result->function();
  if (const auto output = firstBadOutput(function, outputs_, outputs, tolerance)) {
    const Tensors right = run(*last_, inputs_, WideArithmetic());
    const auto wideOutput =
        firstBadOutput(function, right, run(*result, inputs_, WideArithmetic()), tolerance);
    if (!wideOutput && !firstBadOutput(function, right, outputs, tolerance)) {
      diagnostics.add(noteOfCure(pass, *last_, inputs_, *output));
      last_ = std::move(result);
      outputs_ = std::move(outputs);
      return;
    }
    const auto value = wideOutput
                           ? firstBadValue(*last_, *result, inputs_, WideArithmetic(), tolerance)
                           : firstBadValue(*last_, *result, inputs_, {}, tolerance);
    const Finding& first = value ? *value : *output;
    const bool isFault = wideOutput || !std::isfinite(output->difference.actual);
    Diagnostic report = makeDiagnostic(
        isFault ? Severity::error : Severity::warning, first.location, Code::passDiverged,
        fmt::format("after pass '{}', {}{}", pass, describe(first),
                    wideOutput ? "" : "; the cause is fp16, since in fp32 the two agree"));
    if (first.name != output->name) {
      report.notes.push_back({output->location.position(), "so output " + describe(*output)});
    }
    if (isFault) fail(std::move(report));
    diagnostics.add(std::move(report));
  }
  last_ = std::move(result);
  outputs_ = std::move(outputs);
}

}  // namespace milane::passes
