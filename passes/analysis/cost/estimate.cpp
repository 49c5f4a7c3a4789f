#include "passes/analysis/cost/estimate.h"

#include <algorithm>

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

#include "ir/names.h"
#include "ir/schema/op_def.h"
#include "passes/analysis/cost/work.h"
#include "passes/ane/support.h"
#include "target/speeds.h"

namespace milane::passes {
namespace {

using namespace ir;

/// It gives the same bytes another name.
bool isFree(const Operation& op) {
  if (op.def()->readsOnlyType || op.is(Op::read_state) || op.is(Op::tensor_buffer_to_tensor) ||
      op.is(Op::tensor_to_tensor_buffer)) {
    return true;
  }
  const Value* x = op.operand("x");
  if (!x || op.resultCount() != 1) return false;
  const Value& y = *op.result();
  if (op.is(Op::cast)) return floats.contains(x->dtype()) && floats.contains(y.dtype());
  return op.def()->axes == AxisRule::regrouped && x->rank() > 0 && y.rank() > 0 &&
         x->shape().back() == y.shape().back() && y.shape().back() != unknownSize;
}

/// Apple's compiler does it on the way out of the layer that gives its one computed operand, as it
/// does a bias or an activation, or for `dequantize` on the way into the next.
bool isFused(const Operation& op) {
  if (op.is(Op::dequantize)) return true;
  if (op.def()->axes != AxisRule::elementwise && !op.is(Op::quantize) && !op.is(Op::batch_norm))
    return false;
  const Value* computed = nullptr;
  for (const Operand& operand : op.operands()) {
    if (isStoredConstant(operand.value()->producer())) continue;
    if (computed) return false;
    computed = operand.value();
  }
  const Operation* layer = computed && computed->hasOneUse() ? computed->producer() : nullptr;
  return layer && layer->def() && !layer->def()->movesElements;
}

/// The tensor that is really stored for `value`, if ops are fused on either side of it.
const Value* storedFor(const Value* value) {
  if (const Operation* op = value->producer(Op::dequantize)) return op->operand("input");
  while (value->hasOneUse()) {
    const Operation& user = value->uses().front().user();
    if (!user.def() || user.is(Op::dequantize) || !isFused(user)) break;
    value = user.result();
  }
  return value;
}

/// Before h14 int8 weights are expanded to fp16, and before h15 so are those that have blocks.
bool isExpanded(const Operation& weight, Chip chip) {
  const Value* scale = weight.operand("scale");
  if (!scale) return false;
  const bool hasBlocks = llvm::count_if(scale->shape(), [](int64_t size) { return size > 1; }) > 1;
  return chip <= (hasBlocks ? Chip::h14 : Chip::h13);
}

class Estimator {
 public:
  Estimator(const Block& body, Chip chip) : chip_(chip), speeds_(target::speedsOf(chip)) {
    estimate.dispatch = speeds_.dispatch;
    for (const Value& input : body.params()) ports_.insert(&input);
    for (const Operand& output : body.outputs()) ports_.insert(output.value());
    for (const Value* port : ports_) {
      // A state stays in the chip's memory.
      const bool isState = port->type.kind() == TypeKind::state;
      estimate.activations +=
          bytesOf(*port) / (isState ? speeds_.weightRate : speeds_.activationRate);
    }
  }

  void add(const Operation& op) {
    isKnown &= op.def() && op.blockCount() == 0;
    if (!isKnown || isFree(op)) return;
    if (op.is(Op::write_state)) {
      estimate.activations += bytesOf(*op.operand("data")) / speeds_.weightRate;
    } else if (isFused(op)) {
      estimate.weights += weightBytesOf(op) / speeds_.weightRate;
    } else {
      addLayer(op);
    }
  }

  Estimate estimate;
  bool isKnown = true;

 private:
  double bytesOf(const Value& value) {
    const bool isData = value.type.kind() != TypeKind::list;
    const int64_t bytes = isData ? paddedBytesOf(value.type) : 0;
    isKnown &= bytes != unknownSize;
    return static_cast<double>(bytes);
  }

  void addLayer(const Operation& op) {
    llvm::SmallSetVector<const Value*, 8> tensors;
    for (const Operand& operand : op.operands()) {
      if (!isStoredConstant(operand.value()->producer()))
        tensors.insert(storedFor(operand.value()));
    }
    const double read = tensors.empty() ? 0 : bytesOf(*tensors.front());
    // A slice or a look-up reads only what it takes.
    if (op.def()->movesElements && op.resultCount() == 1 && read > bytesOf(*op.result()))
      tensors.clear();
    for (const Value& result : op.results()) tensors.insert(storedFor(&result));
    double spilled = 0;
    for (const Value* tensor : tensors) {
      if (!ports_.contains(tensor))
        spilled += std::max(bytesOf(*tensor) - speeds_.onChipBytes, 0.0);
    }

    const int64_t products = multiplyAccumulatesOf(op);
    isKnown &= products != unknownSize;
    double rate =
        op.def()->sums == Sums::convolution ? speeds_.convolutionRate : speeds_.matrixRate;
    const Value* weight = op.operand(op.def()->weight);
    if (weight && weight->producer() && weight->producer()->operand("scale") &&
        op.operand("x")->producer(Op::dequantize) && target::runsInt8(chip_)) {
      rate *= target::int8Gain;
    }
    // If neither a weight nor its operand fits on the chip, one is read again for each tile of the
    // other.
    double streamed = weightBytesOf(op);
    if (products > 0) streamed *= std::max(std::min(streamed, read) / speeds_.onChipBytes, 1.0);
    if (weight && weight->producer(Op::const_) && !op.is(Op::conv_transpose) &&
        target::stalls(chip_, weight->shape()[0], elementCount(Ints(weight->shape()).subspan(1)))) {
      streamed *= target::stallFactor;
    }

    const auto [time, share] =
        std::max({std::pair{2 * static_cast<double>(products) / rate, &Estimate::arithmetic},
                  std::pair{streamed / speeds_.weightRate, &Estimate::weights},
                  std::pair{spilled / speeds_.weightRate, &Estimate::activations}},
                 [](const auto& a, const auto& b) { return a.first < b.first; });
    estimate.*share += time;
    estimate.dispatch += speeds_.layer;
  }

  /// Of the constants that `op` is the first to read, in the form that the chip streams.
  double weightBytesOf(const Operation& op) {
    std::vector<const Operation*> pending{&op};
    int64_t bytes = 0;
    while (!pending.empty()) {
      const Operation& source = *pending.back();
      pending.pop_back();
      const bool isWhole = source.is(Op::const_) || (&source != &op && isExpanded(source, chip_));
      if (isWhole && elementCount(source.result()->shape()) > longestInline) {
        bytes = addSizes(bytes, denseBytesOf(source.result()->type));
      }
      for (const Operand& operand : source.operands()) {
        const Operation* producer = operand.value()->producer();
        if (isWhole || !isStoredConstant(producer)) continue;
        if (op.def()->movesElements ||
            (streamed_.insert(producer).second && records_.add(*producer)))
          pending.push_back(producer);
      }
    }
    const bool picks = op.def()->movesElements && op.resultCount() == 1;
    return static_cast<double>(picks ? std::min(bytes, denseBytesOf(op.result()->type)) : bytes);
  }

  Chip chip_;
  target::Speeds speeds_;
  llvm::SetVector<const Value*> ports_;
  llvm::DenseSet<const Operation*> streamed_;
  CountedWeights records_;
};

}  // namespace

std::optional<Estimate> estimateOf(const Block& body, Chip chip) {
  Estimator estimator(body, chip);
  for (const Operation& op : body) {
    if (!isStoredConstant(&op)) estimator.add(op);
  }
  return estimator.isKnown ? std::optional(estimator.estimate) : std::nullopt;
}

}  // namespace milane::passes
