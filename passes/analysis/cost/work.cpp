#include "passes/analysis/cost/work.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"

namespace milane::passes {
namespace {

using namespace ir;

constexpr int64_t rowAlignment = 64;

/// Bytes of `count` elements on the ANE, which holds every float as fp16.
int64_t bytesOf(DType dtype, int64_t count) {
  const int64_t bits = multiplySizes(count, dtype == fp32 ? 16 : bitWidth(dtype));
  return bits == unknownSize ? unknownSize : bits / 8 + (bits % 8 != 0);
}

bool holdsTensor(const Type& type) {
  return type.isTensor() || type.kind() == TypeKind::buffer || type.kind() == TypeKind::state;
}

}  // namespace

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

bool CountedWeights::add(const Operation& op) {
  if (!op.is(Op::const_) || !op.literal()->blob) return true;
  const BlobReference& blob = *op.literal()->blob;
  return records_.emplace(blob.path, blob.offset, elementCount(op.result()->shape())).second;
}

}  // namespace milane::passes
