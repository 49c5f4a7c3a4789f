#include "ir/tensor/kernels/map.h"

namespace milane::ir {

void forEachElementRun(Ints a, Ints b, Ints shape,
                       llvm::function_ref<void(const ElementRun&)> visit) {
  const int64_t total = elementCount(shape);
  if (total == 0) return;
  const Shape stridesA = broadcastStrides(a, shape);
  const Shape stridesB = broadcastStrides(b, shape);

  // Tasks share out one axis, the first whose slices are small enough, for each index of those
  // before it.
  int64_t axis = 0;
  int64_t slice = total;
  while (axis < rankOf(shape) && slice > elementsPerTask) slice /= shape[axis++];
  const int64_t size = axis == 0 ? 1 : shape[axis - 1];
  const int64_t grain = elementsPerTask / slice;
  const int64_t parts = (size + grain - 1) / grain;
  parallelFor(total / (size * slice) * parts, [&](int64_t task) {
    const int64_t first = task % parts * grain;
    const int64_t index = task / parts * size + first;
    const int64_t atA = offsetOf(index, shape.first(axis), stridesA);
    const int64_t atB = offsetOf(index, shape.first(axis), stridesB);
    int64_t at = index * slice;
    Shape part(shape.begin(), shape.end());
    std::fill_n(part.begin(), axis, 1);
    if (axis > 0) part[axis - 1] = std::min(grain, size - first);
    forEachRow(part, stridesA, stridesB,
               [&](int64_t inA, int64_t inB, int64_t count, int64_t stepA, int64_t stepB) {
                 visit({at, count, atA + inA, stepA, atB + inB, stepB});
                 at += count;
               });
  });
}

}  // namespace milane::ir
