#include "passes/rewrite/selection.h"

#include <algorithm>

namespace milane::passes {

Value* takeRun(Value* x, int64_t axis, Run run, OpBuilder& builder) {
  const int64_t last = run.first + (run.count - 1) * run.step;
  Shape begin(x->rank(), 0);
  Shape end = x->shape();
  Shape stride(x->rank(), 1);
  begin[axis] = std::min(run.first, last);
  end[axis] = std::max(run.first, last) + 1;
  stride[axis] = std::max<int64_t>(std::abs(run.step), 1);
  if (begin[axis] > 0 || end != x->shape() || stride[axis] > 1) {
    std::vector<NamedArgument> arguments{{"x", x}, {"begin", begin}, {"end", end}};
    if (stride[axis] > 1) arguments.emplace_back("stride", stride);
    x = builder.createOp(Op::slice_by_index, arguments).result();
  }
  if (run.count == 1 || run.step > 0) return x;
  if (run.step < 0) return builder.create(Op::reverse, {{"x", x}, {"axes", Shape{axis}}});
  Shape repeats(x->rank(), 1);
  repeats[axis] = run.count;
  return builder.create(Op::tile, {{"x", x}, {"reps", repeats}});
}

Value* join(const Values& parts, int64_t axis, OpBuilder& builder, bool interleaves) {
  if (parts.size() == 1) return parts[0];
  std::vector<NamedArgument> arguments{{"axis", axis}, {"interleave", interleaves}};
  for (Value* part : parts) arguments.emplace_back("values", part);
  return builder.createOp(Op::concat, arguments).result();
}

Value* multiplyLines(Value* x, int64_t axis, const Tensor& matrix, OpBuilder& builder) {
  const Tensor factor = matrix.to(x->dtype());
  if (axis == x->rank() - 1) return builder.create(Op::linear, {{"x", x}, {"weight", factor}});
  Shape shape = x->shape();
  const Shape columns{elementCount(Ints(shape).first(axis)), shape[axis],
                      elementCount(Ints(shape).subspan(axis + 1))};
  shape[axis] = matrix.shape()[0];
  Value* product = builder.create(Op::matmul, {{"x", factor}, {"y", builder.reshape(x, columns)}});
  return builder.reshape(product, shape);
}

std::optional<Selection> Selection::plan(Ints indices, Ints lengths) {
  constexpr std::size_t mostPieces = 32;
  Selection inOrder;
  const bool fits = inOrder.append(indices, lengths, mostPieces);
  const std::size_t toBeat = fits ? inOrder.pieces_.size() : mostPieces + 1;
  for (std::size_t turns = 2; turns < toBeat; ++turns) {
    Selection woven;
    woven.interleaves_ = indices.size() % turns == 0;
    for (std::size_t turn = 0; turn < turns && woven.interleaves_; ++turn) {
      Shape strand;
      for (std::size_t i = turn; i < indices.size(); i += turns) strand.push_back(indices[i]);
      woven.interleaves_ = woven.append(strand, lengths, turn + 1);
    }
    if (woven.interleaves_) return woven;
  }
  return fits ? std::optional(inOrder) : std::nullopt;
}

Selection Selection::around(int64_t length, int64_t first, int64_t count) {
  Selection parts;
  parts.pieces_ = {{0, {0, first}}, {1, {0, count}}, {0, {first + count, length - first - count}}};
  std::erase_if(parts.pieces_, [](const Piece& piece) { return piece.run.count == 0; });
  return parts;
}

bool Selection::append(Ints indices, Ints lengths, std::size_t most) {
  while (!indices.empty()) {
    if (pieces_.size() == most) return false;
    std::size_t source = 0;
    int64_t start = 0;
    while (indices[0] >= start + lengths[source]) start += lengths[source++];
    Run run{indices[0] - start, 1, indices.size() > 1 ? indices[1] - indices[0] : 1};
    const auto continues = [&](int64_t at) {
      return at == run.first + run.count * run.step && at >= 0 && at < lengths[source];
    };
    while (run.count < std::ssize(indices) && continues(indices[run.count] - start)) ++run.count;
    // Any two indices are a run, but the second may well start a longer one.
    const bool yields = run.count == 2 && run.step != 1 && indices.size() > 2;
    if (run.count == 1 || yields) run = {run.first, 1};
    pieces_.push_back({source, run});
    indices = indices.subspan(run.count);
  }
  return true;
}

Value* Selection::build(const Values& sources, int64_t axis, OpBuilder& builder) const {
  Values parts;
  for (const auto& [source, run] : pieces_) {
    parts.push_back(takeRun(sources[source], axis, run, builder));
  }
  return join(parts, axis, builder, interleaves_);
}

}  // namespace milane::passes
