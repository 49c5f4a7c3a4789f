#include <algorithm>
#include <utility>

#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/cost/work.h"
#include "passes/layout/layout.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/match.h"
#include "target/limits.h"
#include "target/speeds.h"

namespace milane::passes {
namespace {

/// An axis of a view: `size` places that lie `stride` elements apart in the viewed tensor.
struct Span {
  int64_t size, stride;
};
using Spans = std::vector<Span>;

/// The same elements in the same order, with no span of one place, and none that continues another.
Spans compacted(const Spans& view) {
  Spans spans;
  for (const Span span : view) {
    if (span.size == 1) continue;
    if (!spans.empty() && spans.back().stride == span.size * span.stride) {
      spans.back() = {spans.back().size * span.size, span.stride};
    } else {
      spans.push_back(span);
    }
  }
  return spans;
}

/// `view`, taken as a tensor of `shape`, and transposed. Nothing if an axis cuts a span unevenly.
std::optional<Spans> transposedView(Spans view, const Shape& shape, const Shape& perm) {
  std::vector<Spans> axes(shape.size());
  for (int64_t axis = rankOf(shape) - 1; axis >= 0; --axis) {
    for (int64_t left = shape[axis]; left > 1;) {
      Span& last = view.back();
      const int64_t taken = std::min(left, last.size);
      if (left % taken != 0 || last.size % taken != 0) return std::nullopt;
      axes[axis].insert(axes[axis].begin(), {taken, last.stride});
      left /= taken;
      last = {last.size / taken, last.stride * taken};
      if (last.size == 1) view.pop_back();
    }
  }
  for (const int64_t axis : perm) llvm::append_range(view, axes[axis]);
  return compacted(view);
}

/// transpose(reshape(transpose(x))) -> reshape(transpose(reshape(x))), where one transpose can do
/// the work of both, and its operand and result fit on every chip. Exact.
bool mergeAcrossReshape(Operation& op, Rewriter& rewriter) {
  Value* middle = op.operand("x");
  while (middle->hasOneUse() && regrouped(middle->producer()))
    middle = regrouped(middle->producer());
  const Operation* first = soleProducer(middle, Op::transpose);
  if (!first || middle == op.operand("x") || !hasAneOperands(op) || !hasAneOperands(*first))
    return false;
  Value* x = first->operand("x");
  std::optional<Spans> view = compacted({{elementCount(x->shape()), 1}});
  for (const Operation* turn : {first, &std::as_const(op)}) {
    const std::optional<Shape> perm = permOf(*turn);
    if (!perm || !view) return false;
    view = transposedView(*view, turn->operand("x")->shape(), *perm);
  }
  if (!view || view->size() < 2 || std::ssize(*view) > target::Limits::rank) return false;

  Shape before(view->size()), after, perm;
  for (const Span span : *view) {
    perm.push_back(llvm::count_if(*view, [&](Span other) { return other.stride > span.stride; }));
    before[perm.back()] = after.emplace_back(span.size);
  }
  const auto fits = [&](const Shape& shape) {
    return *std::ranges::max_element(shape) <= target::limitsOf(Chip::h13).extent &&
           static_cast<double>(paddedBytesOf(Type(x->dtype(), shape))) <=
               target::speedsOf(Chip::h13).onChipBytes;
  };
  if (!fits(before) || !fits(after)) return false;
  Value* turned = rewriter.transpose(rewriter.reshape(x, before), perm);
  return rewriter.replace(op, rewriter.reshape(turned, op.result()->shape()));
}

}  // namespace

Patterns layoutPatterns() { return {{"merge-across-reshape", Op::transpose, mergeAcrossReshape}}; }

}  // namespace milane::passes
