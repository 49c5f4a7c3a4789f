// Ops that move elements and compute nothing.
#include <algorithm>

#include "harness/random/recipes.h"

namespace milane::test::random {
namespace {

using namespace ir;

Value* ranked(Draft& d) {
  Value* x = d.any();
  return x->rank() > 0 ? x : d.real(1);
}

Value* transpose(Draft& d) {
  Value* x = ranked(d);
  const int64_t rank = x->rank();
  Shape perm = d.shuffled(iota(rank));
  if (rank >= 2 && d.chance(30)) {
    perm = iota(rank);
    std::swap(perm[rank - 1], perm[rank - 2]);
  }
  return d.create(Op::transpose, {{"x", x}, {"perm", d.chance(20) ? d.spelled(perm, rank) : perm}});
}

Value* reshape(Draft& d) {
  Value* x = d.any();
  Shape shape = x->shape();
  const int64_t form = shape.empty() ? 0 : d.below(4);
  const int64_t axis = shape.empty() ? 0 : d.below(x->rank());
  if (form == 1) {
    const Shape halves = d.factored(shape[axis], 2);
    shape[axis] = halves[0];
    shape.insert(shape.begin() + axis, halves[1]);
  } else if (form == 2 && axis > 0) {
    shape[axis - 1] *= shape[axis];
    shape.erase(shape.begin() + axis);
  } else if (form == 3) {
    shape = d.shuffled(shape);
  } else {
    shape = d.factored(elementCount(shape), d.between(1, 5));
  }
  if (d.chance(25)) shape[d.below(rankOf(shape))] = -1;
  return d.create(Op::reshape, {{"x", x}, {"shape", shape}});
}

Value* squeeze(Draft& d) {
  Value* x = d.any();
  Shape axes;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (x->shape()[axis] == 1 && d.chance(70)) axes.push_back(d.spelled(axis, x->rank()));
  }
  if (axes.empty()) return nullptr;
  return d.chance(15) ? d.unary(Op::squeeze, x) : d.create(Op::squeeze, {{"x", x}, {"axes", axes}});
}

Value* expandDims(Draft& d) {
  Value* x = d.any();
  const int64_t rank = x->rank() + d.pick({1, 1, 2});
  Shape axes = d.shuffled(iota(rank));
  axes.resize(rank - x->rank());
  return d.create(Op::expand_dims, {{"x", x}, {"axes", d.spelled(axes, rank)}});
}

Value* flatten(Draft& d) {
  Value* x = ranked(d);
  return d.create(Op::flatten2d, {{"x", x}, {"axis", d.below(x->rank())}});
}

Value* sliceByIndex(Draft& d) {
  Value* x = ranked(d);
  Shape begin, end, stride, beginMask, endMask, squeezeMask;
  const int cutChance = d.pick({10, 40, 70});
  const bool hasMasks = d.chance(70);
  for (const int64_t size : x->shape()) {
    const bool cuts = d.chance(cutChance);
    const int64_t low = cuts ? d.below(size) : 0;
    const int64_t high = cuts ? d.between(low + 1, size) : size;
    const int64_t step = cuts ? d.pick({1, 1, 1, 2, -1, -2}) : 1;
    stride.push_back(step);
    begin.push_back(d.spelled(step > 0 ? low : high - 1, size));
    end.push_back(step < 0 ? low - 1 - size : high < size ? d.spelled(high, size) : size);
    squeezeMask.push_back(cuts && step == 1 && d.chance(30));
    beginMask.push_back(!squeezeMask.back() && d.chance(30));
    endMask.push_back(d.chance(30));
    // A masked bound may hold anything.
    if (hasMasks && endMask.back()) end.back() = d.below(size);
    if (hasMasks && beginMask.back()) begin.back() = d.below(size);
  }
  const auto mask = [&](const Shape& bits) {
    return hasMasks ? d.constant(intsTensor(bits).to(boolean)) : nullptr;
  };
  return d.create(Op::slice_by_index, {{"x", x},
                                       {"begin", begin},
                                       {"end", end},
                                       d.setting("stride", stride, stride == Shape(x->rank(), 1)),
                                       {"begin_mask", mask(beginMask)},
                                       {"end_mask", mask(endMask)},
                                       {"squeeze_mask", d.maybe(mask(squeezeMask))}});
}

Value* sliceBySize(Draft& d) {
  Value* x = ranked(d);
  Shape begin, sizes;
  for (const int64_t size : x->shape()) {
    begin.push_back(d.chance(30) ? d.below(size) : 0);
    const int64_t left = size - begin.back();
    sizes.push_back(d.pick<int64_t>({-1, left, d.between(1, left)}));
  }
  return d.create(Op::slice_by_size, {{"x", x}, {"begin", begin}, {"size", sizes}});
}

Value* join(Draft& d, Op op, const Values& values, std::vector<NamedArgument> arguments) {
  for (Value* value : values) arguments.emplace_back("values", value);
  return d.createOp(op, arguments).result();
}

/// At times the parts are joined again, in their own order or the reverse.
Value* split(Draft& d) {
  Value* x = ranked(d);
  const int64_t axis = d.below(x->rank());
  const int64_t size = x->shape()[axis];
  const int64_t first = d.between(1, size);
  const NamedArgument arguments[] = {
      {"x", x},
      {"axis", d.spelled(axis, x->rank())},
      first < size ? NamedArgument("split_sizes", Shape{first, size - first})
                   : NamedArgument("num_splits", std::min<int64_t>(d.factored(size, 2)[0], 4))};
  Operation& op = d.createOp(Op::split, arguments);
  if (d.chance(70)) return op.result();
  Values parts(llvm::make_pointer_range(op.results()));
  if (d.chance(30)) std::ranges::reverse(parts);
  return join(
      d, Op::concat, parts,
      {{"axis", d.chance(75) ? axis : d.below(x->rank())}, d.flag("interleave", d.chance(20))});
}

Value* concat(Draft& d) {
  Value* x = ranked(d);
  const int64_t axis = d.below(x->rank());
  const bool interleaves = d.chance(15);
  Values values{x};
  for (int more = d.pick({0, 1, 1, 1, 2}); more > 0; --more) {
    Shape shape = x->shape();
    if (!interleaves && d.chance(30)) shape[axis] = d.size();
    Value* other = d.chance(20) ? d.noise(x->dtype(), shape) : d.variable(x->dtype(), shape);
    values.insert(values.begin() + d.between(0, std::ssize(values)), other);
  }
  return join(d, Op::concat, values,
              {{"axis", d.spelled(axis, x->rank())}, d.flag("interleave", interleaves)});
}

Value* stack(Draft& d) {
  Value* x = d.any();
  Values values{x};
  for (int more = d.pick({0, 1, 1, 2}); more > 0; --more) {
    values.push_back(d.variable(x->dtype(), x->shape()));
  }
  return join(d, Op::stack, values, {{"axis", d.spelled(d.below(x->rank() + 1), x->rank() + 1)}});
}

Value* tile(Draft& d) {
  Value* x = ranked(d);
  Shape reps(x->rank());
  for (int64_t& count : reps) count = d.pick({1, 1, 1, 1, 2, 3});
  return d.create(Op::tile, {{"x", x}, {"reps", reps}});
}

Value* pad(Draft& d) {
  Value* x = d.real(1);
  Shape amounts(2 * d.between(1, x->rank()));
  for (int64_t& amount : amounts) amount = d.pick({0, 0, 0, 0, 1, 1, 2});
  const std::string_view mode = d.pick({"constant", "constant", "reflect", "replicate"});
  return d.create(Op::pad, {{"x", x},
                            {"pad", amounts},
                            d.setting("mode", mode, mode == "constant"),
                            {"constant_val", d.maybe(d.scalar(x, d.pick({0.0, 0.0, -1.5})))}});
}

Value* reverse(Draft& d) {
  Value* x = ranked(d);
  if (d.chance(15)) return d.unary(Op::reverse, x);
  return d.create(Op::reverse, {{"x", x}, {"axes", d.spelled(d.someAxes(x->rank()), x->rank())}});
}

Value* gather(Draft& d) {
  Value* x = ranked(d);
  const int64_t axis = d.below(x->rank());
  const int64_t size = x->shape()[axis];
  const double lowest = d.opset() < Opset::ios17 && d.chance(30) ? -static_cast<double>(size) : 0;
  Tensor indices = d.tensor(int32, d.shape(d.below(3)), lowest, static_cast<double>(size - 1));
  if (d.chance(40)) {  // Evenly spaced, as a slice would take them.
    Shape run;
    for (int64_t i = d.below(size), step = d.between(1, 2); i < size; i += step) run.push_back(i);
    indices = intsTensor(run);
  }
  return d.create(Op::gather,
                  {{"x", x}, {"indices", indices}, {"axis", d.spelled(axis, x->rank())}});
}

Value* rearrangePixels(Draft& d) {
  Value* x = d.real(4, 4);
  if (x->shape()[1] % 4 == 0) {
    return d.chance(50) ? d.create(Op::depth_to_space, {{"x", x}, {"block_size", 2}})
                        : d.create(Op::pixel_shuffle, {{"x", x}, {"upscale_factor", 2}});
  }
  return d.create(Op::upsample_nearest_neighbor, {{"x", x},
                                                  {"scale_factor_height", d.between(1, 2)},
                                                  {"scale_factor_width", d.between(1, 2)}});
}

/// One to three in a row, mostly along one axis.
Value* update(Draft& d) {
  Value* x = d.real(1);
  int64_t axis = d.below(x->rank());
  for (int64_t count = d.between(1, 3); count > 0; --count) {
    if (d.chance(20)) axis = d.below(x->rank());
    Shape begin(x->rank(), 0), end = x->shape(), sizes = x->shape();
    begin[axis] = d.below(end[axis]);
    end[axis] = d.between(begin[axis] + 1, end[axis]);
    sizes[axis] = end[axis] - begin[axis];
    x = d.create(
        Op::slice_update,
        {{"x", x}, {"update", d.variable(x->dtype(), sizes)}, {"begin", begin}, {"end", end}});
  }
  return x;
}

/// As an exporter writes it where sizes are flexible.
Value* reshapeBySizes(Draft& d) {
  Value* x = d.real(2);
  Value* sizes = d.unary(Op::shape, x);
  Value* one = d.create(Op::gather, {{"x", sizes}, {"indices", Shape{d.below(x->rank())}}});
  if (d.chance(30)) {
    return d.binary(Op::real_div, x, d.cast(one, x->dtype()));
  }
  if (d.chance(30)) {
    return d.binary(Op::add, x,
                    d.create(Op::fill, {{"shape", sizes}, {"value", d.scalar(x, 0.5)}}));
  }
  Values parts{one, d.constant(intsTensor(Shape{-1}))};
  if (d.chance(50)) std::swap(parts[0], parts[1]);
  return d.create(Op::reshape, {{"x", x}, {"shape", join(d, Op::concat, parts, {{"axis", 0}})}});
}

Value* identity(Draft& d) { return d.unary(Op::identity, d.any()); }

}  // namespace

std::span<const Recipe> movementRecipes() {
  static constexpr Recipe recipes[] = {
      {16, transpose},   {10, reshape},    {6, squeeze},       {5, expandDims},      {1, flatten},
      {6, sliceByIndex}, {2, sliceBySize}, {4, split},         {5, concat},          {2, stack},
      {2, tile},         {3, pad},         {2, reverse},       {2, rearrangePixels}, {3, gather},
      {1, identity},     {4, update},      {3, reshapeBySizes}};
  return recipes;
}

}  // namespace milane::test::random
