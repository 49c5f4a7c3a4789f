#include "passes/analysis/cost/work.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

#include "ir/eval/known_values.h"
#include "ir/names.h"
#include "passes/ane/support.h"

namespace milane::passes {
namespace {

using namespace ir;

constexpr int64_t rowAlignment = 64;

/// Bytes of `count` elements on the ANE, which holds every float as fp16.
int64_t bytesOf(DType dtype, int64_t count) {
  const int64_t bits = multiplySizes(count, dtype == fp32 ? 16 : bitWidth(dtype));
  return bits == unknownSize ? unknownSize : bits / 8 + (bits % 8 != 0);
}

int64_t denseBytesOf(const Type& type) { return bytesOf(type.dtype, elementCount(type.shape)); }

int64_t paddedBytesOf(const Type& type) {
  if (type.kind() == TypeKind::buffer && isStatic(type.shape)) {
    int64_t elements = elementCount(type.shape);
    for (const auto& [size, stride, factor] :
         llvm::zip(type.shape, type.strides(), type.interleave())) {
      const int64_t steps = factor > 1 ? size / factor + (size % factor != 0) : size;
      if (stride < 0) return unknownSize;
      elements = std::max(elements, multiplySizes(steps, stride));
    }
    return bytesOf(type.dtype, elements);
  }
  if (!isStatic(type.shape)) return unknownSize;
  if (type.rank() == 0) return type.dtype == DType::string ? 0 : rowAlignment;
  const int64_t row = bytesOf(type.dtype, type.shape.back());
  return multiplySizes(elementCount(Ints(type.shape).first(type.rank() - 1)),
                       (row + rowAlignment - 1) / rowAlignment * rowAlignment);
}

bool holdsTensor(const Type& type) {
  return type.isTensor() || type.kind() == TypeKind::buffer || type.kind() == TypeKind::state;
}

/// Of the constants that `op` reads. A compressed one counts as it is stored.
int64_t weightBytesOf(const Operation& op) {
  llvm::SmallSetVector<const Operation*, 8> reached;
  reached.insert(&op);
  int64_t bytes = 0;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const Operation& source = *reached[next];
    if (source.is(Op::const_) && elementCount(source.result()->shape()) > longestInline) {
      bytes = addSizes(bytes, denseBytesOf(source.result()->type));
    }
    for (const Operand& operand : source.operands()) {
      const Operation* producer = operand.value()->producer();
      if (isStoredConstant(producer)) reached.insert(producer);
    }
  }
  // A look-up or a slice reads only what it takes.
  const bool picks = op.def()->movesElements && op.resultCount() == 1;
  return picks ? std::min(bytes, denseBytesOf(op.result()->type)) : bytes;
}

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

}  // namespace

int64_t multiplyAccumulatesOf(const Operation& op) try {
  if (!op.def()) return unknownSize;
  return op.def()->work ? op.def()->work(StaticCall(op)) : 0;
} catch (const NotKnown&) {
  return unknownSize;
}

int64_t paddingOf(const Type& type) {
  if (!holdsTensor(type)) return 0;
  const int64_t padded = paddedBytesOf(type);
  return padded == unknownSize ? unknownSize : padded - denseBytesOf(type);
}

bool addTime(const Operation& op, const target::Speeds& speeds, Estimate& estimate) {
  if (!op.def() || op.blockCount() > 0) return false;
  if (isFree(op)) return true;
  llvm::SmallSetVector<const Value*, 8> tensors;
  for (const Operand& operand : op.operands()) {
    if (!isStoredConstant(operand.value()->producer())) tensors.insert(operand.value());
  }
  for (const Value& result : op.results()) tensors.insert(&result);
  double spilled = 0;
  for (const Value* tensor : tensors) {
    if (!tensor->type.isTensor()) continue;
    const int64_t bytes = paddedBytesOf(tensor->type);
    if (bytes == unknownSize) return false;
    if (static_cast<double>(bytes) > speeds.onChipBytes) spilled += static_cast<double>(bytes);
  }
  const int64_t products = multiplyAccumulatesOf(op);
  if (products == unknownSize) return false;

  const double rate =
      op.def()->sums == Sums::convolution ? speeds.convolutionRate : speeds.matrixRate;
  const auto [time, share] = std::max(
      {std::pair{2 * static_cast<double>(products) / rate, &Estimate::arithmetic},
       std::pair{static_cast<double>(weightBytesOf(op)) / speeds.weightRate, &Estimate::weights},
       std::pair{spilled / speeds.activationRate, &Estimate::activations}},
      [](const auto& a, const auto& b) { return a.first < b.first; });
  estimate.*share += time;
  return true;
}

}  // namespace milane::passes
