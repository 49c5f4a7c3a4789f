// Gradients of ops that only move elements. Each gradient moves back, and those of copies add up.
#include <algorithm>

#include "passes/gradients/axes.h"
#include "passes/gradients/rule.h"

namespace milane::passes::gradients {
namespace {

Expression ofRegrouping(const Backward& at) {
  if (at.param != "x") return zeros(at.builder, at.call.type(at.param, at.index));
  return at.builder.reshape(at.gradient(), at.shape());
}

Expression ofTranspose(const Backward& at) {
  const Shape perm = at.call.axes("perm", at.call.rank("x"));
  Shape back(perm.size());
  for (int64_t axis = 0; axis < rankOf(perm); ++axis) back[perm[axis]] = axis;
  return at.builder.transpose(at.gradient(), back);
}

/// For an op that is its own transpose.
Expression sameOpOnGradient(const Backward& at) {
  std::vector<NamedArgument> arguments;
  for (const Operand& operand : at.op.operands()) {
    arguments.emplace_back(operand.param, operand.param == "x" ? at.gradient() : operand.value());
  }
  return at.builder.createOp(at.op.kind(), arguments).result();
}

Cuts knownCuts(const Backward& at) {
  for (const std::string_view param : {"begin", "end", "size"}) {
    if (at.call.has(param) && !at.call.isKnown(param)) throw NotKnown{};
  }
  return at.call.has("size") ? cutsBySize(at.call) : cutsByIndex(at.call);
}

Value* placedAt(const Backward& at, Value* part, const Cuts& cuts) {
  Shape counts;
  counts.reserve(cuts.size());
  for (const Cut& cut : cuts) counts.push_back(cut.count);
  part = at.builder.reshape(part, counts);
  for (int64_t axis = 0; axis < rankOf(counts); ++axis) {
    part = placed(at.builder, part, axis, cuts[axis], at.call.shape("x")[axis]);
  }
  return part;
}

Expression ofSlice(const Backward& at) { return placedAt(at, at.gradient(), knownCuts(at)); }

Expression ofSliceUpdate(const Backward& at) {
  const Cuts cuts = knownCuts(at);
  if (elementCount(at.call.shape("update")) == 0) return at.g();
  Value* part = at.gradient();
  for (int64_t axis = 0; axis < std::ssize(cuts); ++axis) {
    part = taken(at.builder, part, axis, cuts[axis]);
  }
  if (at.param == "update") return at.builder.reshape(part, at.shape());
  return at.g() - placedAt(at, part, cuts);
}

Expression ofSplit(const Backward& at) {
  Values parts;
  for (std::size_t i = 0; i < at.gradients.size(); ++i) {
    const Type& type = at.op.result(i)->type;
    if (elementCount(type.shape) == 0) continue;
    parts.push_back(at.gradients[i] ? at.gradients[i] : zeros(at.builder, type));
  }
  return concatenation(at.builder, parts, at.call.axis("axis", at.call.rank("x")));
}

/// For `concat` and `stack`.
Expression ofJoin(const Backward& at) {
  const int64_t axis = at.call.axis("axis", at.op.result()->rank());
  const auto sizeOf = [&](int64_t index) {
    const Shape& shape = at.call.shape("values", index);
    return rankOf(shape) < at.op.result()->rank() ? 1 : shape[axis];
  };
  Cut cut{0, sizeOf(at.index)};
  if (at.call.has("interleave") && at.call.flag("interleave")) {
    cut = {at.index, cut.count, at.call.count("values")};
  } else {
    for (int64_t i = 0; i < at.index; ++i) cut.first += sizeOf(i);
  }
  return at.builder.reshape(taken(at.builder, at.gradient(), axis, cut), at.shape());
}

Expression ofTile(const Backward& at) {
  Value* g = at.gradient();
  for (int64_t axis = 0; axis < g->rank(); ++axis) {
    Shape shape = g->shape();
    const int64_t reps = shape[axis] / at.shape()[axis];
    if (reps == 1) continue;
    shape[axis] = at.shape()[axis];
    const Shape copies{elementCount(Ints(shape).first(axis)), reps,
                       elementCount(Ints(shape).subspan(axis))};
    g = at.builder.reshape(at.build(reduced(Op::reduce_sum, at.builder.reshape(g, copies), {1})),
                           shape);
  }
  return g;
}

/// The element of an axis of `size` that a border copies to `place`, which lies outside it.
int64_t sourceOfBorder(int64_t place, int64_t size, bool reflects) {
  if (!reflects || size == 1) return std::clamp<int64_t>(place, 0, size - 1);
  const int64_t period = 2 * (size - 1);
  const int64_t phase = std::abs(place) % period;
  return std::min(phase, period - phase);
}

Expression ofPad(const Backward& at) {
  const std::string_view mode = at.call.text("mode");
  Shape widths = at.call.integers("pad");
  widths.insert(widths.begin(), 2 * at.shape().size() - widths.size(), 0);
  Value* g = at.gradient();
  for (int64_t axis = 0; axis < g->rank(); ++axis) {
    const int64_t size = at.shape()[axis];
    const int64_t before = widths[2 * axis];
    Value* sum = taken(at.builder, g, axis, {before, size});
    for (int64_t i = 0; mode != "constant" && i < g->shape()[axis]; ++i) {
      if (i >= before && i < before + size) continue;
      const Cut source{sourceOfBorder(i - before, size, mode == "reflect"), 1};
      Value* copy = taken(at.builder, g, axis, {i, 1});
      sum = accumulated(at.builder, sum, placed(at.builder, copy, axis, source, size));
    }
    g = sum;
  }
  return g;
}

Value* scatteredSum(const Backward& at, Op kind, const Shape& shape, Value* indices, Value* updates,
                    int64_t axis) {
  return at.builder.create(kind, {{"data", zeros(at.builder, {updates->dtype(), shape})},
                                  {"indices", at.builder.cast(indices, int32)},
                                  {"updates", updates},
                                  {"axis", axis},
                                  {"mode", "add"}});
}

Expression ofGatherAlongAxis(const Backward& at) {
  return scatteredSum(at, Op::scatter_along_axis, at.shape(), at.value("indices"), at.gradient(),
                      at.call.axis("axis", at.call.rank("x")));
}

/// Like the look-up itself, this needs the CPU unless the indices are constant.
Expression ofGather(const Backward& at) {
  const int64_t axis = at.call.axis("axis", at.call.rank("x"));
  const int64_t batchRank = at.call.has("batch_dims") ? at.call.integer("batch_dims") : 0;
  Value* indices = at.value("indices");
  if (batchRank == 0)
    return scatteredSum(at, Op::scatter, at.shape(), indices, at.gradient(), axis);

  // `scatter` has no batch axes, so every element gets an index of its own.
  const Ints table = at.shape();
  Shape shape{elementCount(table.first(batchRank)),
              elementCount(table.subspan(batchRank, axis - batchRank)), table[axis],
              elementCount(table.subspan(axis + 1))};
  Shape picked = shape;
  picked[2] = elementCount(indices->shape()) / shape[0];
  indices = at.builder.reshape(at.builder.cast(indices, int32), {shape[0], 1, picked[2], 1});
  indices = fitted(at.builder, indices, picked);
  Value* updates = at.builder.reshape(at.gradient(), picked);
  return at.builder.reshape(scatteredSum(at, Op::scatter_along_axis, shape, indices, updates, 2),
                            at.shape());
}

/// [sources, copies], with 1 where a copy has its source.
Value* copyMatrix(const Backward& at, int64_t fromEnd) {
  const int64_t sources = at.shape().end()[fromEnd];
  const int64_t copies = at.gradient()->shape().end()[fromEnd];
  std::vector<float> marks(sources * copies);
  for (int64_t i = 0; i < copies; ++i) marks[i * sources / copies * copies + i] = 1;
  return at.builder.constant(Tensor({sources, copies}, marks).to(at.gradient()->dtype()));
}

Expression ofNearestUpsampling(const Backward& at) {
  const Expression rows = binary(Op::matmul, copyMatrix(at, -2), at.g());
  return {Op::matmul, {{"x", rows}, {"y", copyMatrix(at, -1)}}, {{"transpose_y", true}}};
}

Expression ofBlockMove(const Backward& at) {
  return unary(at.op.is(Op::depth_to_space) ? Op::space_to_depth : Op::depth_to_space, at.g(),
               {{"block_size", at.call.tensor("block_size")}});
}

Expression ofPixelShuffle(const Backward& at) {
  return unary(Op::pixel_unshuffle, at.g(),
               {{"downscale_factor", at.call.tensor("upscale_factor").to(DType::uint32)}});
}

Expression ofPixelUnshuffle(const Backward& at) {
  return unary(Op::pixel_shuffle, at.g(),
               {{"upscale_factor", at.call.tensor("downscale_factor").to(int32)}});
}

}  // namespace

std::vector<Rule> movementRules() {
  return {
      {Op::reshape, {"x"}, ofRegrouping},
      {Op::reshape_like, {"x", "ref_tensors"}, ofRegrouping},
      {Op::flatten2d, {"x"}, ofRegrouping},
      {Op::expand_dims, {"x"}, ofRegrouping},
      {Op::squeeze, {"x"}, ofRegrouping},
      {Op::transpose, {"x"}, ofTranspose},
      {Op::reverse, {"x"}, sameOpOnGradient},
      {Op::band_part, {"x"}, sameOpOnGradient},
      {Op::slice_by_index, {"x"}, ofSlice},
      {Op::slice_by_size, {"x"}, ofSlice},
      {Op::slice_update, {"x", "update"}, ofSliceUpdate},
      {Op::split, {"x"}, ofSplit},
      {Op::concat, {"values"}, ofJoin},
      {Op::stack, {"values"}, ofJoin},
      {Op::tile, {"x"}, ofTile},
      {Op::pad, {"x"}, ofPad},
      {Op::gather, {"x"}, ofGather},
      {Op::gather_along_axis, {"x"}, ofGatherAlongAxis},
      {Op::upsample_nearest_neighbor, {"x"}, ofNearestUpsampling},
      {Op::depth_to_space, {"x"}, ofBlockMove},
      {Op::space_to_depth, {"x"}, ofBlockMove},
      {Op::pixel_shuffle, {"x"}, ofPixelShuffle},
      {Op::pixel_unshuffle, {"x"}, ofPixelUnshuffle},
  };
}

}  // namespace milane::passes::gradients
