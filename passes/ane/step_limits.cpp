#include "passes/ane/step_limits.h"

#include <map>
#include <span>

#include "ir/tensor/deferred.h"
#include "target/limits.h"

namespace milane::passes {
namespace {

using namespace ir;
using Ops = std::span<const Operation* const>;

/// What a part needs, as it grows op by op.
class Part {
 public:
  Part(const Schedule& schedule, Stage stage) : schedule_(schedule), stage_(stage) {}

  int64_t weightBytes = 0;
  int64_t inputs = 0;
  /// Results that something outside the part needs.
  int64_t outputs = 0;
  /// Those that another stage needs, however long the part becomes.
  int64_t lastingOutputs = 0;
  /// Those that are integers. A step cannot end between `quantize` and `dequantize`.
  int64_t codes = 0;

  void add(const Operation& op) {
    for (const Operand& operand : op.operands()) {
      Value* value = operand.value();
      if (const auto open = usesLeft_.find(value); open != usesLeft_.end()) {
        if (--open->second == 0) count(*value, -1);
      } else {
        take(*schedule_.unconverted(value));
      }
    }
    for (const Value& result : op.results()) {
      const auto isOutside = [&](const Operand& use) {
        const std::optional<Stage> stage = schedule_.stageOf(&use.user());
        return !stage || stage->round != stage_.round || stage->side != stage_.side;
      };
      taken_.insert(&result);
      if (result.isUnused()) continue;
      usesLeft_[&result] = static_cast<int64_t>(result.uses().size());
      lastingOutputs += llvm::any_of(result.uses(), isOutside);
      count(result, 1);
    }
  }

 private:
  void count(const Value& output, int change) {
    outputs += change;
    if (isInteger(output.dtype())) codes += change;
  }

  void take(const Value& first) {
    for (llvm::SmallVector<const Value*> pending{&first}; !pending.empty();) {
      const Value& value = *pending.pop_back_val();
      if (!taken_.insert(&value).second) continue;
      if (!schedule_.isConstant(value.producer())) {
        ++inputs;
        continue;
      }
      if (value.constant()) weightBytes += byteCount(*value.constant());
      for (const Operand& operand : value.producer()->operands())
        pending.push_back(operand.value());
    }
  }

  const Schedule& schedule_;
  Stage stage_;
  llvm::DenseSet<const Value*> taken_;
  llvm::DenseMap<const Value*, int64_t> usesLeft_;
};

/// How many of `ops` one step can take; 0 if the first has too many ports.
std::size_t fittingCount(Ops ops, const Schedule& schedule, Stage stage, StepLimits limits) {
  Part part(schedule, stage);
  std::size_t fitting = 0;
  for (std::size_t count = 1; count <= ops.size(); ++count) {
    part.add(*ops[count - 1]);
    if (std::max(part.inputs, part.lastingOutputs) > target::mostPorts) break;
    const bool isHeavy = part.weightBytes > limits.weightBytes;
    if (fitting > 0 && (isHeavy || std::cmp_greater(count, limits.ops))) break;
    if (part.outputs <= target::mostPorts && (part.codes == 0 || count == ops.size()))
      fitting = count;
  }
  return fitting;
}

}  // namespace

std::set<Stage> cutToFit(const Block& body, Schedule& schedule, StepLimits limits) {
  std::map<Stage, std::vector<const Operation*>> stages;
  for (const Operation& op : body) {
    const std::optional<Stage> stage = schedule.stageOf(&op);
    if (stage && stage->side == Side::ane) stages[*stage].push_back(&op);
  }
  std::set<Stage> misfits;
  for (const auto& [whole, all] : stages) {
    Stage stage = whole;
    for (Ops ops = all; !ops.empty(); ++stage.part) {
      const std::size_t count = fittingCount(ops, schedule, stage, limits);
      if (count == 0) misfits.insert(stage);
      const Ops taken = ops.first(std::max<std::size_t>(count, 1));
      for (const Operation* op : taken) schedule.setPart(*op, stage.part);
      ops = ops.subspan(taken.size());
    }
  }
  return misfits;
}

}  // namespace milane::passes
