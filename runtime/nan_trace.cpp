#include "runtime/nan_trace.h"

#include <algorithm>
#include <cmath>

#include "ir/tensor/half.h"
#include "ir/walk.h"

namespace milane::runtime {
namespace {

using namespace ir;

int64_t countNans(const Tensor& x) {
  if (!hasNonFinite(x)) return 0;
  return std::ranges::count_if(Elements<float>(x), [](float value) { return std::isnan(value); });
}

}  // namespace

void NanTrace::follow(const StepRunner& step, const Tensors& inputs, const Tensors& results) {
  const auto hasNan = [](const auto& entry) { return countNans(entry.second) > 0; };
  if (std::ranges::none_of(results, hasNan)) return;
  llvm::DenseMap<const Value*, const Value*> origins;
  const Value* first = nullptr;
  for (const auto& input : inputs) {
    if (!hasNan(input)) continue;
    const Value* port = &step.parameter(input.first);
    const auto earlier = found_.find(input.first);
    first = origins[port] = earlier == found_.end() ? port : earlier->second.origin;
  }
  const auto observe = [&](const Operation& op, const Data& data) {
    for (std::size_t i = 0; i < data.size(); ++i) {
      const auto* tensor = std::get_if<Tensor>(&data[i]);
      if (!tensor || countNans(*tensor) == 0) continue;
      const Value* origin = op.blockCount() > 0 ? first : nullptr;
      for (const Value* used : valuesUsedBy(op)) origin = origin ? origin : origins.lookup(used);
      origins[op.result(i)] = origin ? origin : op.result(i);
      if (!first) first = op.result(i);
    }
  };
  step.interpret(inputs, observe, ignoreWarning);
  for (const auto& [name, tensor] : results) {
    const int64_t count = countNans(tensor);
    if (count == 0) continue;
    const Value* origin = origins.lookup(step.result(name));
    found_[name] = {origin ? origin : first, count, tensor.size()};
  }
}

void NanTrace::report(std::span<const Port> outputs, const WarningHandler& onWarning) const {
  for (const Port& output : outputs) {
    const auto entry = found_.find(output.name);
    if (entry == found_.end()) continue;
    const auto [origin, count, size] = entry->second;
    std::string message =
        fmt::format("{} of the {} of '{}' {} NaN", count, countOf(size, "element"), output.name,
                    count == 1 ? "is" : "are");
    if (origin && origin->producer()) {
      message += fmt::format("; the first arose in this {}", origin->producer()->name());
    } else if (origin) {
      message += fmt::format("; the first came in with '{}'", origin->name);
    }
    deliver(makeDiagnostic(Severity::warning, origin ? origin->location : Location(),
                           Code::nanOutput, message),
            onWarning);
  }
}

}  // namespace milane::runtime
