// op(x) -> concat(op(piece of x)...) along a free axis, which changes no rounding, or
// add(op(piece of x)...) along one that a product sums over.
#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "passes/rewrite/match.h"
#include "passes/simplify/parts.h"
#include "passes/split/cures.h"

namespace milane::passes::split {
namespace {

using Kind = Frame::Kind;

bool isTooLong(const Frame& frame, int64_t axis, const Cutter& cutter) {
  const auto exceeds = [&](const Frame::Member& member) {
    const std::optional<int64_t> own = member.find(axis);
    return own && !isWeight(*member.value) && cutter.isTooLong(member.value->shape(), *own);
  };
  return exceeds(frame.result) || llvm::any_of(frame.operands, exceeds);
}

bool canCut(const Frame& frame, int64_t axis, const std::vector<Cut>& runs) {
  return llvm::all_of(frame.operands, [&](const Frame::Member& member) {
    if (!frame.spans(member, axis)) return true;
    return llvm::all_of(runs, [&](const Cut& run) {
      return canTake(*member.value, boxOf(member.value->shape(), *member.find(axis), run));
    });
  });
}

/// The pieces that an operand already has along `axis`, so that none need be cut again.
std::vector<Cut> existingRuns(const Frame& frame, int64_t axis, const Cutter& cutter) {
  for (const Frame::Member& member : frame.operands) {
    if (!frame.spans(member, axis) || !cutter.isInPieces(*member.value)) continue;
    const Join pieces = *joinOf(member.value->producer());
    if (pieces.axis != member.find(axis)) continue;
    std::vector<Cut> runs;
    int64_t first = 0;
    for (const Value* piece : pieces.parts) {
      const int64_t size = piece->shape()[pieces.axis];
      if (size > 0) runs.push_back({std::exchange(first, first + size), size});
    }
    return runs;
  }
  return {};
}

/// Runs of at most `longest` that cut through no block of a compressed weight; or none.
std::vector<Cut> chooseRuns(const Frame& frame, int64_t axis, int64_t longest,
                            const Cutter& cutter) {
  const int64_t size = frame.sizes[axis];
  std::vector<Cut> runs = existingRuns(frame, axis, cutter);
  const bool suits = !runs.empty() && std::ssize(runs) <= ceilDiv(size, longest) + 2 &&
                     llvm::all_of(runs, [&](const Cut& run) { return run.count <= longest; });
  if (suits && canCut(frame, axis, runs)) return runs;
  // If a weight cannot even be taken whole, no length will do.
  if (!canCut(frame, axis, {{0, size}})) return {};
  for (int64_t length = longest; 2 * length > longest; --length) {
    runs = runsOf(size, length);
    if (canCut(frame, axis, runs)) return runs;
  }
  return {};
}

Values cutAlong(Operation& op, const Frame& frame, int64_t axis, int64_t longest, Cutter& cutter) {
  const bool isSummed = frame.kinds[axis] == Kind::summed;
  Values pieces;
  for (const Cut& run : chooseRuns(frame, axis, longest, cutter)) {
    std::vector<NamedArgument> arguments;
    for (const Frame::Member& member : frame.operands) {
      Value* value = member.value;
      if (frame.spans(member, axis)) value = cutter.take(value, *member.find(axis), run);
      if (isSummed && member.param == "bias" && run.first > 0) value = nullptr;
      arguments.emplace_back(member.param, value);
    }
    if (!isSummed && op.operand("output_shape")) {
      Shape shape = op.result()->shape();
      shape[*frame.result.find(axis)] = run.count;
      arguments.emplace_back("output_shape", shape);
    }
    pieces.push_back(cutter.recreate(op, std::move(arguments)));
  }
  if (pieces.empty()) return {};
  return {isSummed ? cutter.sum(pieces) : cutter.join(pieces, *frame.result.find(axis))};
}

Values cutBoundAxis(Operation& op, int64_t axis, Cutter& cutter) {
  if (op.def()->axes == AxisRule::reduced) return cutReduction(op, axis, cutter);
  if (op.is(Op::softmax)) return cutSoftmax(op, axis, cutter);
  if (op.is(Op::pad)) return cutPad(op, axis, cutter);
  if (!op.def()->param("strides") || axis < 2 || axis >= op.result()->rank()) return {};
  return op.is(Op::conv_transpose) ? cutTransposedConv(op, axis, cutter)
                                   : cutSliding(op, axis, cutter);
}

/// A slice of pieces reads from them. One that drops axes does so in a reshape of its own.
Values cutSlice(Operation& op, std::vector<Cuts> parts, Cutter& cutter) {
  Value* x = op.operand("x");
  if (!cutter.isInPieces(*x) && op.result()->rank() == x->rank()) return {};
  Values results;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    results.push_back(cutter.regroup(cutter.take(x, parts[i]), op.result(i)->shape()));
  }
  return results;
}

}  // namespace

bool hasLongInnerAxis(const Operation& op, const target::Limits& limits) {
  if (!op.is(Op::matmul) || isWeight(*op.operand("x")) || isWeight(*op.operand("y"))) return false;
  if (std::ranges::max(op.operand("x")->shape()) <= limits.innerSize) return false;
  return frameOf(op)->sizes.back() > limits.innerSize;
}

Values cutLongAxis(Operation& op, Cutter& cutter) {
  if (regrouped(&op)) return cutReshape(op, cutter);
  if (std::vector<Cuts> parts = forwardPartsOf(op); !parts.empty()) {
    return cutSlice(op, std::move(parts), cutter);
  }
  if (cutter.isInPieces(*op.result())) return {};  // Its users read through it.
  const std::optional<Frame> frame = frameOf(op);
  if (!frame) return {};

  // Bound axes come first, so that an op which one of them keeps off the ANE stays whole.
  for (const Kind kind : {Kind::bound, Kind::free, Kind::summed}) {
    for (int64_t axis = 0; axis < frame->rank(); ++axis) {
      if (frame->kinds[axis] != kind) continue;
      const bool isInner = kind == Kind::summed && hasLongInnerAxis(op, cutter.limits());
      if (!isInner && !isTooLong(*frame, axis, cutter)) continue;
      if (kind == Kind::bound) return cutBoundAxis(op, axis, cutter);
      const int64_t longest = isInner ? std::min(cutter.pieceLength(), cutter.limits().innerSize)
                                      : cutter.pieceLength();
      return cutAlong(op, *frame, axis, longest, cutter);
    }
  }
  return {};
}

/// pad(x) -> concat(pad(head of x), middle, pad(tail of x)), once the other axes are padded.
Values cutPad(Operation& op, int64_t axis, Cutter& cutter) {
  Value* x = op.operand("x");
  Shape others = paddingOf(op);
  const int64_t before = std::exchange(others[2 * axis], 0);
  const int64_t after = std::exchange(others[2 * axis + 1], 0);
  const bool reflects = StaticCall(op).text("mode") == "reflect";
  const auto endFor = [&](int64_t width) -> int64_t {
    return width == 0 ? 0 : reflects ? width + 1 : 1;
  };
  const int64_t head = endFor(before);
  const int64_t tail = endFor(after);
  const int64_t middle = x->shape()[axis] - head - tail;
  if (middle < 0 || std::max(before + head, tail + after) > cutter.pieceLength()) return {};

  if (std::ranges::max(others) > 0) x = cutter.recreate(op, {{"x", x}, {"pad", others}});
  const auto padded = [&](Cut cut, int64_t side, int64_t width) {
    Shape widths(others.size());
    widths[2 * axis + side] = width;
    return cutter.recreate(op, {{"x", cutter.take(x, axis, cut)}, {"pad", widths}});
  };
  Values pieces;
  if (head > 0) pieces.push_back(padded({0, head}, 0, before));
  if (middle > 0) pieces.push_back(cutter.take(x, axis, {head, middle}));
  if (tail > 0) pieces.push_back(padded({head + middle, tail}, 1, after));
  return {cutter.join(pieces, axis)};
}

}  // namespace milane::passes::split
