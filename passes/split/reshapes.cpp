// reshape(x) -> concat(reshape(piece of x)...).
//
// A reshape turns each of several spans of axes into a span with as many elements. Within a span,
// a stretch of elements is a slice of the first axis on both sides, if it begins and ends where
// both step.
#include <algorithm>
#include <numeric>

#include "passes/split/cures.h"

namespace milane::passes::split {
namespace {

/// One side of the reshape, and a span of its axes.
struct Span {
  const Shape& shape;
  int64_t first = 0, end = 0;
  int64_t elements = 1;

  /// Moves to the next axis longer than 1, if there is one.
  bool advance() {
    first = end;
    while (first < rankOf(shape) && shape[first] == 1) ++first;
    if (first == rankOf(shape)) return false;
    end = first + 1;
    elements = shape[first];
    return true;
  }
  void extend() { elements *= shape[end++]; }
  /// The elements in one step of the first axis.
  int64_t step() const { return elements / shape[first]; }

  /// The most elements that a piece may hold: 1 if the first axis must go altogether.
  int64_t longestStretch(const Cutter& cutter) const {
    for (int64_t axis = first + 1; axis < end; ++axis) {
      if (cutter.isTooLong(shape, axis)) return 1;
    }
    return cutter.isTooLong(shape, first) ? cutter.pieceLength() * step() : elements;
  }
  Shape shapeOf(int64_t stretch) const {
    Shape piece = shape;
    piece[first] = stretch / step();
    return piece;
  }
};

}  // namespace

Values cutReshape(Operation& op, Cutter& cutter) {
  Value* x = op.operand("x");
  Span from{x->shape()};
  Span to{op.result()->shape()};
  while (from.advance() && to.advance()) {
    while (from.elements != to.elements) (from.elements < to.elements ? from : to).extend();
    const int64_t longest = std::min(from.longestStretch(cutter), to.longestStretch(cutter));
    if (longest == from.elements) continue;
    const int64_t unit = std::lcm(from.step(), to.step());
    const int64_t length = std::max<int64_t>(longest / unit, 1) * unit;
    const int64_t count = ceilDiv(from.elements, length);
    const int64_t each =
        std::max(cutter.pieceCount(from.shapeOf(length)), cutter.pieceCount(to.shapeOf(length)));
    if (count == 1 || count * each > mostPieces) return {};
    Values pieces;
    for (const Cut& run : runsOf(from.elements, length)) {
      Value* piece = cutter.take(x, from.first, {run.first / from.step(), run.count / from.step()});
      pieces.push_back(cutter.regroup(piece, to.shapeOf(run.count)));
    }
    return {cutter.join(pieces, to.first)};
  }
  return {};
}

}  // namespace milane::passes::split
