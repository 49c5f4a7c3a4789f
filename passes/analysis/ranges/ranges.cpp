// Runs a function in fp32 and in fp16 in step, so that only live values are held.
//
// Both runs use the widened program; the fp16 one rounds each result. The wide run leads: it gives
// both their integers, branches and random draws. Wherever the fp16 run goes wrong it is set back
// to the wide value, and an op with an operand that fp16 cannot hold is not judged. So one cause
// gives one finding, and causes further on are still found.
#include "milane/ranges.h"

#include <algorithm>
#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/interpreter.h"
#include "ir/ports.h"
#include "ir/schema/signature.h"
#include "ir/walk.h"
#include "passes/analysis/ranges/accumulator.h"
#include "passes/analysis/ranges/judge.h"
#include "passes/pass_manager.h"
#include "passes/verify/wide.h"

namespace milane::passes {
namespace {

/// One value in both runs.
struct Twin {
  Datum wide, half;
  /// Of the wide value.
  Extent extent{};
  /// The input or constant that its infinities come from, if any does.
  const Value* infinity = nullptr;
  /// It depends on a value at which the runs were reported to part.
  bool hasDiverged = false;
};
using Twins = std::vector<Twin>;

Tensor roundedToHalf(const Tensor& tensor) { return tensor.to(fp16).to(tensor.dtype()); }

Twin twinOf(const Tensor& wide) {
  const Extent extent = extentOf(wide);
  return {wide, isFloat(wide.dtype()) && extent.fitsHalf() ? roundedToHalf(wide) : wide, extent};
}

/// As lowering treats an epsilon or a bound: it stays finite, and above zero.
Twin twinOfSetting(const Tensor& wide) { return {wide, settingInHalf(wide).to(wide.dtype())}; }

/// An op's operands, as one of the runs has them.
class Side : public Environment {
 public:
  Side(const Operation& op, const Twins& operands, Datum Twin::* run) {
    for (const auto& [operand, twin] : llvm::zip(op.operands(), operands)) {
      data_[operand.value()] = &(twin.*run);
    }
  }

  Type typeOf(const Value& value) override {
    return value.type.isTensor() ? Type::of(std::get<Tensor>(*data_.lookup(&value))) : value.type;
  }
  std::optional<Datum> datumOf(const Value& value) override { return *data_.lookup(&value); }

 private:
  llvm::DenseMap<const Value*, const Datum*> data_;
};

class TwinRun {
 public:
  explicit TwinRun(Chip chip) : judge_(chip) {}

  Ranges run(const Block& body, const Tensors& inputs) {
    Twins arguments;
    for (const Value& input : body.params()) {
      Twin twin = given(input, inputs.at(input.name).to(input.dtype()));
      if (input.type.kind() == TypeKind::state) {
        for (Datum* run : {&twin.wide, &twin.half}) {
          *run = State{std::make_shared<Tensor>(std::get<Tensor>(*run))};
        }
      }
      arguments.push_back(std::move(twin));
    }
    runBlock(body, std::move(arguments));
    return judge_.finish();
  }

 private:
  Twin given(const Value& value, const Tensor& tensor) {
    Twin twin = twinOf(tensor);
    if (twin.extent.hasInfinity) twin.infinity = &value;
    judge_.given(value, twin.extent);
    return twin;
  }

  Twin read(const Operand& operand) {
    const Value& value = *operand.value();
    if (!value.producer(Op::const_)) return twins_.find(&value)->second;
    const Tensor* tensor = value.constant();
    if (!tensor) {
      fail(value.location, Code::weightsNotLoaded,
           "this constant is needed, but the program was read without its weights");
    }
    const Operation& user = operand.user();
    const bool isSetting = !user.isTerminator() && value.rank() == 0 && isFloat(value.dtype()) &&
                           user.def()->param(operand.param)->role == Role::setting;
    if (!isSetting) return given(value, *tensor);
    Twin twin = twinOfSetting(*tensor);
    if (extentOf(*tensor).hasInfinity) twin.infinity = &value;
    return twin;
  }

  Twins operandsOf(const Operation& op) {
    Twins operands;
    for (const Operand& operand : op.operands()) operands.push_back(read(operand));
    return operands;
  }

  Twins runBlock(const Block& block, Twins arguments) {
    // Only the block's own values have an entry, so those that it captures outlive it.
    llvm::DenseMap<const Value*, const Operation*> lastUser;
    const auto noteUses = [&](const Operation& op) {
      for (const Value* value : valuesUsedBy(op)) {
        if (lastUser.count(value) != 0) lastUser[value] = &op;
      }
    };
    for (const Operation& op : block) {
      noteUses(op);
      for (const Value& result : op.results()) lastUser[&result] = &op;
    }
    noteUses(block.terminator());

    for (auto&& [param, twin] : llvm::zip(block.params(), arguments)) {
      twins_[&param] = std::move(twin);
    }
    for (const Operation& op : block) {
      if (op.is(Op::const_)) continue;
      Twins results = op.blockCount() > 0 ? runControlFlow(op) : runOp(op);
      for (auto&& [result, twin] : llvm::zip(op.results(), results)) {
        if (!result.isUnused()) twins_[&result] = std::move(twin);
      }
      for (const Value* value : valuesUsedBy(op)) {
        if (lastUser.lookup(value) == &op) twins_.erase(value);
      }
    }
    return operandsOf(block.terminator());
  }

  Twins runControlFlow(const Operation& op) {
    const auto holds = [&](const Twins& condition) {
      const Elements<bool> flags(std::get<Tensor>(condition.front().wide));
      if (flags.size() == 1) return flags[0];
      fail(op.location, Code::badBlock, "{}: the condition must have 1 element, but has {}",
           op.name(), flags.size());
    };
    Twins carried = operandsOf(op);
    if (op.is(Op::cond)) return runBlock(op.block(holds(carried) ? 0 : 1), {});
    while (holds(runBlock(op.block(0), carried))) carried = runBlock(op.block(1), carried);
    return carried;
  }

  Twins runOp(const Operation& op) {
    const Twins operands = operandsOf(op);
    Side wideSide(op, operands, &Twin::wide);
    Call call(op, wideSide);
    const Data wide = evaluate(call);

    const auto isTensor = [](const Datum& datum) { return std::holds_alternative<Tensor>(datum); };
    // What a list or a state holds was judged on its way in.
    const bool isStorage =
        !llvm::all_of(wide, isTensor) || !std::ranges::all_of(operands, isTensor, &Twin::wide);
    const bool isSound = std::ranges::all_of(operands, &Extent::fitsHalf, &Twin::extent);
    const bool hasDiverged = std::ranges::any_of(operands, &Twin::hasDiverged);
    const auto infinite = std::ranges::find_if(operands, &Twin::infinity);
    const Value* infinity = infinite == operands.end() ? nullptr : infinite->infinity;
    const bool compares = isSound && !hasDiverged && op.def()->effect != Effect::random &&
                          llvm::any_of(op.results(), [](Value& v) { return isFloat(v.dtype()); });
    const Data half = isStorage || compares ? inHalf(op, operands) : Data{};

    Twins results;
    for (std::size_t i = 0; i < wide.size(); ++i) {
      const Value& value = *op.result(i);
      const auto* tensor = std::get_if<Tensor>(&wide[i]);
      if (!tensor) {
        results.push_back({wide[i], half.empty() ? wide[i] : half[i], {}, infinity, hasDiverged});
        continue;
      }
      Twin& twin = results.emplace_back(twinOf(*tensor));
      twin.hasDiverged = hasDiverged;
      if (twin.extent.hasInfinity) twin.infinity = infinity;
      if (!isFloat(tensor->dtype())) {
        twin.hasDiverged |=
            isSound && !hasDiverged && op.is(Op::cast) && losesIndex(value, operands);
        continue;
      }
      if (infinity && !isSound && !isStorage && isSpoiledByInfinity(call, *tensor, twin.extent)) {
        judge_.infinityMeets(*infinity, op);
      }
      if (isSound && !isStorage && !twin.infinity) {
        judge_.computed(call, value, *tensor, twin.extent);
      }
      if (half.empty() || !twin.extent.fitsHalf()) continue;
      const Tensor rounded = roundedToHalf(std::get<Tensor>(half[i]));
      if (rounded.shape() != tensor->shape()) continue;
      if (compares && !isStorage && judge_.diverges(value, *tensor, rounded)) {
        twin.hasDiverged = true;
      } else {
        twin.half = rounded;
      }
    }
    return results;
  }

  static Data evaluate(Call& call) {
    const Operation& op = call.op();
    checkChoices(call);
    Data results = call.evaluate();
    if (results.size() != op.resultCount()) {
      fail(op.location, Code::resultCount, "{} gives {} in this run, but the statement has {}",
           op.name(), countOf(std::ssize(results), "result"), op.resultCount());
    }
    return results;
  }

  /// Empty if rounding made an argument invalid, such as the step of a range.
  static Data inHalf(const Operation& op, const Twins& operands) try {
    Side side(op, operands, &Twin::half);
    return Call(op, side).evaluate();
  } catch (const Error&) {
    return {};
  }

  static bool isSpoiledByInfinity(const Call& call, const Tensor& result, const Extent& extent) {
    return extent.hasNan || call.op().is(Op::softmax) || sumsOf(call, result);
  }

  bool losesIndex(const Value& result, const Twins& castOperands) {
    const auto x = llvm::find_if(castOperands, [](const Twin& twin) {
      return isFloat(std::get<Tensor>(twin.wide).dtype());
    });
    return isInteger(result.dtype()) && x != castOperands.end() &&
           judge_.losesWholeNumber(result, std::get<Tensor>(x->wide), std::get<Tensor>(x->half));
  }

  Judge judge_;
  llvm::DenseMap<const Value*, Twin> twins_;
};

}  // namespace
}  // namespace milane::passes

milane::Ranges milane::measureRanges(const Program& program, const Tensors& inputs,
                                     const RangeOptions& options) {
  const auto module = passes::workingCopy(program, &program.module().function(options.function));
  const ir::Function& function = module->function();
  const ir::Interpreter runnable(function);  // It refuses what cannot run.
  const Tensors conformed = ir::conformInputs(ir::inputPorts(function), inputs, function.location);
  const auto wide = passes::widened(*module);
  return passes::TwinRun(options.target).run(wide->function().body, conformed);
}
