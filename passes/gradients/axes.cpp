#include "passes/gradients/axes.h"

#include <algorithm>

#include "ir/tensor/elements.h"

namespace milane::passes::gradients {

Value* zeros(OpBuilder& builder, const Type& type) {
  if (elementCount(type.shape) <= 1) return builder.constant(Tensor::zeros(type.dtype, type.shape));
  return builder.create(Op::fill, {{"shape", type.shape}, {"value", scalarTensor(type.dtype, 0)}});
}

Expression share(const Expression& x, int64_t count) {
  constexpr double most = 0x1p14;
  Expression result = x;
  auto rest = static_cast<double>(count);
  while (rest > most) {
    result = result * (1 / most);
    rest /= most;
  }
  return count == 1 ? x : result * (1 / rest);
}

Value* fitted(OpBuilder& builder, Value* x, const Shape& shape) {
  if (x->shape() == shape) return x;
  const std::size_t rank = std::max(x->shape().size(), shape.size());
  const auto widened = [&](Shape sizes) {
    sizes.insert(sizes.begin(), rank - sizes.size(), 1);
    return sizes;
  };
  const Shape from = widened(x->shape());
  const Shape to = widened(shape);
  Shape summed;
  Shape reps(rank, 1);
  for (int64_t axis = 0; axis < rankOf(to); ++axis) {
    if (from[axis] > to[axis]) summed.push_back(axis);
    if (from[axis] < to[axis]) reps[axis] = to[axis];
  }
  x = builder.reshape(x, from);
  if (!summed.empty()) x = reduced(Op::reduce_sum, x, summed).build(builder);
  if (elementCount(reps) > 1) x = builder.create(Op::tile, {{"x", x}, {"reps", reps}});
  return builder.reshape(x, shape);
}

Value* spanning(OpBuilder& builder, Value* coefficients, const Shape& shape, const Shape& axes) {
  Shape aligned(shape.size(), 1);
  for (const int64_t axis : axes) aligned[axis] = shape[axis];
  return builder.reshape(coefficients, aligned);
}

namespace {

/// The same places, in rising order.
Cut rising(const Cut& cut) {
  if (cut.count == 1) return {cut.first, 1};
  return cut.step > 0 ? cut : Cut{cut.first + (cut.count - 1) * cut.step, cut.count, -cut.step};
}

Value* inOrderOf(OpBuilder& builder, Value* x, int64_t axis, const Cut& cut) {
  if (cut.step > 0 || cut.count == 1) return x;
  return builder.create(Op::reverse, {{"x", x}, {"axes", Shape{axis}}});
}

}  // namespace

Value* taken(OpBuilder& builder, Value* x, int64_t axis, const Cut& cut) {
  if (cut.count < x->shape()[axis]) {
    const Cut places = rising(cut);
    Shape begin(x->rank(), 0);
    Shape end = x->shape();
    Shape stride(x->rank(), 1);
    begin[axis] = places.first;
    end[axis] = places.first + (places.count - 1) * places.step + 1;
    stride[axis] = places.step;
    x = builder.create(Op::slice_by_index,
                       {{"x", x}, {"begin", begin}, {"end", end}, {"stride", stride}});
  }
  return inOrderOf(builder, x, axis, cut);
}

Value* placed(OpBuilder& builder, Value* part, int64_t axis, Cut cut, int64_t size) {
  part = inOrderOf(builder, part, axis, cut);
  cut = rising(cut);
  if (cut.step > 1) {
    // Padding a new axis of size 1 puts zeros after each element.
    Shape shape = part->shape();
    Shape apart{elementCount(Ints(shape).first(axis)), cut.count, 1};
    const int64_t inner = elementCount(Ints(shape).subspan(axis + 1));
    if (inner > 1) apart.push_back(inner);
    shape[axis] *= cut.step;
    part = bordered(builder, builder.reshape(part, apart), 2, 0, cut.step - 1);
    part = builder.reshape(part, shape);
  }
  return bordered(builder, part, axis, cut.first, size - cut.first - part->shape()[axis]);
}

Value* bordered(OpBuilder& builder, Value* x, int64_t axis, int64_t before, int64_t after,
                double filler) {
  const int64_t size = x->shape()[axis] + before + after;
  if (before > 0 || after > 0) {
    Shape widths(2 * (x->rank() - axis), 0);
    widths[0] = std::max<int64_t>(before, 0);
    widths[1] = std::max<int64_t>(after, 0);
    x = builder.create(Op::pad, {{"x", x}, {"pad", widths}, {"constant_val", filler}});
  }
  return taken(builder, x, axis, {std::max<int64_t>(-before, 0), size});
}

Value* accumulated(OpBuilder& builder, Value* sum, Value* term) {
  return sum ? builder.create(Op::add, {{"x", sum}, {"y", term}}) : term;
}

Value* concatenation(OpBuilder& builder, const Values& parts, int64_t axis) {
  if (parts.size() == 1) return parts.front();
  std::vector<NamedArgument> arguments{{"axis", axis}};
  for (Value* part : parts) arguments.emplace_back("values", part);
  return builder.createOp(Op::concat, arguments).result();
}

}  // namespace milane::passes::gradients
