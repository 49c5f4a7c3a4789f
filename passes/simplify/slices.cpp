// Slices and splits that can read their elements nearer to the source. No rounding changes.
#include <llvm/ADT/STLExtras.h>

#include "passes/rewrite/match.h"
#include "passes/simplify/parts.h"
#include "passes/simplify/simplify.h"

namespace milane::passes {
namespace {

/// `cuts` take every element of `x`, in order, though they may drop axes of size 1.
bool takesAll(const Cuts& cuts, const Value& x) {
  return std::ranges::equal(cuts, x.shape(), [](const Cut& cut, int64_t size) {
    return cut.count == size && cut.step == 1;
  });
}

/// No cut is empty.
Value* buildSlice(Value* x, const Cuts& cuts, OpBuilder& builder) {
  Shape begin;
  Shape end;
  Shape stride;
  std::vector<bool> isOpen;
  std::vector<bool> drops;
  for (const Cut& cut : cuts) {
    const int64_t past = cut.first + (cut.count - 1) * cut.step + (cut.step > 0 ? 1 : -1);
    isOpen.push_back(cut.count == unknownSize || past < 0);
    begin.push_back(cut.first);
    end.push_back(isOpen.back() ? 0 : past);
    stride.push_back(cut.step);
    drops.push_back(cut.dropsAxis);
  }
  std::vector<NamedArgument> arguments{{"x", x}, {"begin", begin}, {"end", end}};
  if (stride != Shape(cuts.size(), 1)) arguments.emplace_back("stride", stride);
  for (const auto& [param, mask] : {std::pair{"end_mask", isOpen}, {"squeeze_mask", drops}}) {
    if (llvm::is_contained(mask, true)) arguments.emplace_back(param, Tensor({x->rank()}, mask));
  }
  return builder.createOp(Op::slice_by_index, arguments).result();
}

/// slice(x) -> x, if it takes all of `x` in order.
bool dropWholeSlice(Operation& op, Rewriter& rewriter) {
  if (op.resultCount() != 1) return false;
  Value* x = op.operand("x");
  if (!compatible(x->shape(), op.result()->shape())) return false;
  const std::vector<Cuts> parts = partsTakenBy(op);
  const bool isWhole = op.is(Op::split) || (!parts.empty() && takesAll(parts[0], *x));
  return isWhole && x->rank() == op.result()->rank() && rewriter.replace(op, x);
}

/// slice(slice(x)) -> slice(x), if nothing else uses the first.
bool joinSlices(Operation& op, Rewriter& rewriter) {
  const Value* middle = op.operand("x");
  const Operation* first = middle->producer();
  if (!first || !middle->hasOneUse() || first->resultCount() != 1) return false;
  std::vector<Cuts> inner = partsTakenBy(*first);
  const std::vector<Cuts> outer = partsTakenBy(op);
  if (inner.empty() || outer.empty()) return false;
  int64_t axis = 0;
  for (Cut& cut : inner[0]) {
    if (cut.dropsAxis) continue;
    if (cut.count != middle->shape()[axis]) return false;
    const Cut& next = outer[0][axis++];
    if (next.count == 0) return false;
    cut = {cut.first + next.first * cut.step, next.count,
           next.count == 1 ? 1 : cut.step * next.step, next.dropsAxis};
  }
  return rewriter.replace(op, buildSlice(first->operand("x"), inner[0], rewriter));
}

/// A part of one of the operands of a join.
struct Source {
  Value* value;
  Cuts cuts;
};

/// Where `cuts` of the result of `join` come from, if that is a single operand.
std::optional<Source> sourceOf(const Join& join, Cuts cuts) {
  if (llvm::any_of(cuts, [](const Cut& cut) { return cut.count <= 0; })) return std::nullopt;
  Cut& cut = cuts[join.axis];
  const int64_t count = std::ssize(join.parts);
  int64_t index = 0;
  if (join.interleaves || join.addsAxis) {
    if (cut.count > 1 && cut.step % count != 0) return std::nullopt;
    index = cut.first % count;
    cut = {cut.first / count, cut.count, cut.count > 1 ? cut.step / count : 1, cut.dropsAxis};
  } else {
    const auto length = [&] { return join.parts[index]->shape()[join.axis]; };
    for (; index + 1 < count && cut.first >= length(); ++index) cut.first -= length();
    const int64_t last = cut.first + (cut.count - 1) * cut.step;
    if (last < 0 || std::max(cut.first, last) >= length()) return std::nullopt;
  }
  if (join.addsAxis) cuts.erase(cuts.begin() + join.axis);
  return Source{join.parts[index], std::move(cuts)};
}

/// slice(concat(a, b)) -> a or slice(a), if it reads only `a`. Likewise for `stack`, and for each
/// result of a `split`. Sizes must be known, and the number of ops must not grow.
bool forwardJoinedParts(Operation& op, Rewriter& rewriter) {
  const Value* joined = op.operand("x");
  const std::optional<Join> join = joinOf(joined->producer());
  const std::vector<Cuts> parts = join ? partsTakenBy(op) : std::vector<Cuts>();
  const auto isSized = [](const Value* part) { return isStatic(part->shape()); };
  if (parts.empty() || !llvm::all_of(join->parts, isSized)) return false;

  std::vector<std::pair<Value*, Source>> sources;
  int64_t growth = joined->hasOneUse() ? -2 : -1;
  for (auto&& [result, cuts] : llvm::zip(op.results(), parts)) {
    if (result.isUnused()) continue;
    std::optional<Source> source = sourceOf(*join, cuts);
    if (!source || !isStatic(result.shape())) return false;
    const bool slices = !takesAll(source->cuts, *source->value);
    const bool reshapes = slices ? join->addsAxis && !cuts[join->axis].dropsAxis
                                 : result.shape() != source->value->shape();
    const auto absorbs = [&](const Operand& use) { return regrouped(&use.user()) == &result; };
    growth += int{slices} + int{reshapes && !llvm::all_of(result.uses(), absorbs)};
    sources.emplace_back(&result, *std::move(source));
  }
  if (growth > 0) return false;
  for (auto& [result, source] : sources) {
    Value* part = source.value;
    if (!takesAll(source.cuts, *part)) part = buildSlice(part, source.cuts, rewriter);
    rewriter.replaceUses(*result, *rewriter.reshape(part, result->shape()));
  }
  return true;
}

}  // namespace

std::span<const Pattern> slicePatterns() {
  static constexpr Pattern patterns[] = {
      {"drop-whole-slice", Op::slice_by_index, dropWholeSlice},
      {"drop-whole-slice", Op::slice_by_size, dropWholeSlice},
      {"drop-whole-slice", Op::split, dropWholeSlice},
      {"join-slices", Op::slice_by_index, joinSlices},
      {"join-slices", Op::slice_by_size, joinSlices},
      {"forward-joined-parts", Op::slice_by_index, forwardJoinedParts},
      {"forward-joined-parts", Op::slice_by_size, forwardJoinedParts},
      {"forward-joined-parts", Op::split, forwardJoinedParts},
  };
  return patterns;
}

}  // namespace milane::passes
