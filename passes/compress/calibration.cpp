#include "passes/compress/calibration.h"

#include <list>

#include "ir/eval/interpreter.h"

namespace milane::passes {

using namespace ir;

void calibrate(Function& function, std::span<const Tensors> samples, WeightTable& table,
               llvm::function_ref<void(Weight&, const Feedback*)> fit) {
  // The moments of so many channels take a gigabyte.
  constexpr int64_t mostChannels = 16384;
  const auto forEachUse = [&](Operation& op, const auto& visit) {
    for (const WeightUse& use : weightUsesOf(op)) {
      Weight* weight = use.input ? table.find(use) : nullptr;
      if (weight && !weight->forms.empty() && weight->fits.empty() &&
          weight->tensor.shape()[1] <= mostChannels)
        visit(use, *weight);
    }
  };
  struct Pending {
    int uses = 0;
    Moments moments;
  };
  std::map<const Weight*, Pending> pending;
  for (Operation& op : function.body)
    forEachUse(op, [&](const WeightUse&, Weight& weight) { ++pending[&weight].uses; });

  const Interpreter interpreter(function);
  WideArithmetic wide;
  std::list<Interpreter::Run> runs;
  for (const Tensors& sample : samples) runs.emplace_back(interpreter, sample, wide);
  // Queries, keys and values have one input, and so one feedback.
  std::pair<const Value*, int64_t> lastInput{};
  std::optional<Feedback> feedback;
  for (Operation& op : function.body) {
    forEachUse(op, [&](const WeightUse& use, Weight& weight) {
      auto& [uses, moments] = pending[&weight];
      const bool isOnlyUse = --uses == 0 && moments.count == 0;
      if (!isOnlyUse || lastInput != std::pair(use.input, use.inputAxis)) {
        for (Interpreter::Run& run : runs)
          moments.add(std::get<Tensor>(*run.datumOf(*use.input)), use.inputAxis);
        if (uses > 0) return;
        feedback.reset();
        feedback = Feedback::of(std::move(moments));
        lastInput = {isOnlyUse ? use.input : nullptr, use.inputAxis};
      }
      fit(weight, feedback ? &*feedback : nullptr);
      pending.erase(&weight);
    });
    if (pending.empty()) return;
    for (Interpreter::Run& run : runs) {
      run.execute(op);
      run.release(op);
    }
  }
}

}  // namespace milane::passes
