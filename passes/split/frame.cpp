#include "passes/split/frame.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "passes/rewrite/match.h"

namespace milane::passes::split {
namespace {

using Kind = Frame::Kind;

/// `count` axes that end before `end`.
Shape axesBefore(int64_t end, int64_t count) {
  Shape axes = iota(count);
  for (int64_t& axis : axes) axis += end - count;
  return axes;
}

Frame freeFrame(int64_t rank) { return {std::vector(rank, Kind::free), {}, {{}, {}, iota(rank)}}; }

void addIfGiven(Frame& frame, const Operation& op, std::string_view param, Shape axes) {
  if (Value* value = op.operand(param)) frame.operands.push_back({param, value, std::move(axes)});
}

/// Every data operand, matched from the last axis.
Frame broadcastFrame(const Operation& op, int64_t rank) {
  Frame frame = freeFrame(rank);
  for (const Operand& operand : op.operands()) {
    if (op.def()->param(operand.param)->role != Role::data) continue;
    Value* value = operand.value();
    frame.operands.push_back({operand.param, value, axesBefore(rank, value->rank())});
  }
  return frame;
}

std::optional<Frame> alignedFrame(const Operation& op) {
  const bool reduces = op.def()->axes == AxisRule::reduced;
  if (reduces && !op.def()->param("keep_dims")) return std::nullopt;
  const int64_t rank = reduces ? op.operand("x")->rank() : op.result()->rank();
  Frame frame = broadcastFrame(op, rank);
  for (const Frame::Member& member : frame.operands) {
    if (member.value->rank() != rank) return std::nullopt;
  }
  const StaticCall call(op);
  for (const Param& param : op.def()->params) {
    if (param.role == Role::axisNumbers) {
      for (const int64_t axis : call.has(param.name) ? call.axes(param.name, rank) : iota(rank)) {
        frame.kinds[axis] = Kind::bound;
      }
    } else if (param.role == Role::padding || param.role == Role::perAxis) {
      if (!op.is(Op::pad) && !op.is(Op::tile)) return std::nullopt;
      for (int64_t axis = 0; axis < rank; ++axis) {
        if (call.shape("x")[axis] != op.result()->shape()[axis]) frame.kinds[axis] = Kind::bound;
      }
    }
  }
  if (op.result()->rank() < rank) {
    std::erase_if(frame.result.axes, [&](int64_t a) { return frame.kinds[a] == Kind::bound; });
  }
  return frame;
}

/// The batch axes, then rows, columns and the inner axis.
Frame matmulFrame(const Operation& op) {
  const StaticCall call(op);
  const int64_t rows = std::max<int64_t>({call.rank("x"), call.rank("y"), 2}) - 2;
  const int64_t inner = rows + 2;
  Frame frame = freeFrame(rows);
  frame.kinds.insert(frame.kinds.end(), {Kind::free, Kind::free, Kind::summed});
  const auto add = [&](std::string_view param, int64_t outer, bool isInnerLast) {
    if (call.rank(param) == 1) return addIfGiven(frame, op, param, {inner});
    Shape axes = axesBefore(rows, call.rank(param) - 2);
    axes.insert(axes.end(), {isInnerLast ? outer : inner, isInnerLast ? inner : outer});
    addIfGiven(frame, op, param, axes);
    frame.result.axes.push_back(outer);
  };
  add("x", rows, !call.flag("transpose_x"));
  add("y", rows + 1, call.flag("transpose_y"));
  return frame;
}

/// The axes of `x`, then the outputs.
Frame linearFrame(const Operation& op) {
  const int64_t outputs = op.operand("x")->rank();
  Frame frame = freeFrame(outputs);
  frame.kinds.back() = Kind::summed;
  frame.kinds.push_back(Kind::free);
  addIfGiven(frame, op, "x", iota(outputs));
  addIfGiven(frame, op, "weight", {outputs, outputs - 1});
  addIfGiven(frame, op, "bias", {outputs});
  frame.result.axes.back() = outputs;
  return frame;
}

/// The axes of `x`, then the output channels.
Frame convFrame(const Operation& op) {
  const int64_t outputs = op.operand("x")->rank();
  Frame frame = freeFrame(outputs);
  frame.kinds.assign(outputs + 1, Kind::bound);
  frame.kinds[0] = Kind::free;
  if (StaticCall(op).integer("groups") == 1) {
    frame.kinds[1] = Kind::summed;
    frame.kinds[outputs] = Kind::free;
  }
  Shape weight = iota(outputs);
  weight[0] = outputs;
  if (op.is(Op::conv_transpose)) std::swap(weight[0], weight[1]);
  addIfGiven(frame, op, "x", iota(outputs));
  addIfGiven(frame, op, "weight", weight);
  addIfGiven(frame, op, "bias", {outputs});
  frame.result.axes[1] = outputs;
  return frame;
}

/// For an op that treats each channel of each image alone.
Frame channelwiseFrame(const Operation& op, Kind spatial) {
  Frame frame = freeFrame(op.result()->rank());
  std::fill(frame.kinds.begin() + 2, frame.kinds.end(), spatial);
  addIfGiven(frame, op, "x", iota(frame.rank()));
  for (const std::string_view vector : {"alpha", "beta", "gamma", "mean", "variance"}) {
    addIfGiven(frame, op, vector, {1});
  }
  return frame;
}

std::optional<Frame> unsizedFrameOf(const Operation& op) {
  switch (op.def()->axes) {
    case AxisRule::elementwise: return broadcastFrame(op, op.result()->rank());
    case AxisRule::aligned:
    case AxisRule::reduced: return alignedFrame(op);
    case AxisRule::contracted: return matmulFrame(op);
    case AxisRule::regrouped: return std::nullopt;
    case AxisRule::permuted: {
      const std::optional<Shape> perm = permOf(op);
      if (!perm) return std::nullopt;
      Frame frame = broadcastFrame(op, rankOf(*perm));
      frame.result.axes = *perm;
      return frame;
    }
    case AxisRule::fixed: break;
  }
  if (op.is(Op::linear)) return linearFrame(op);
  if (op.is(Op::conv) || op.is(Op::conv_transpose)) return convFrame(op);
  if (op.is(Op::batch_norm) || op.is(Op::prelu)) return channelwiseFrame(op, Kind::free);
  if (op.is(Op::instance_norm) || op.def()->param("kernel_sizes")) {
    return channelwiseFrame(op, Kind::bound);
  }
  return std::nullopt;
}

}  // namespace

std::optional<int64_t> Frame::Member::find(int64_t frameAxis) const {
  const auto place = std::ranges::find(axes, frameAxis);
  return place == axes.end() ? std::nullopt : std::optional<int64_t>(place - axes.begin());
}

bool Frame::spans(const Member& member, int64_t axis) const {
  const std::optional<int64_t> own = member.find(axis);
  return own && member.value->shape()[*own] == sizes[axis];
}

std::optional<Frame> frameOf(const Operation& op) {
  std::optional<Frame> frame = op.resultCount() == 1 ? unsizedFrameOf(op) : std::nullopt;
  if (!frame) return frame;
  frame->result.value = op.result();
  frame->sizes.assign(frame->rank(), 1);
  const auto measure = [&](const Frame::Member& member) {
    for (const auto [axis, size] : llvm::zip(member.axes, member.value->shape())) {
      frame->sizes[axis] = std::max(frame->sizes[axis], size);
    }
  };
  llvm::for_each(frame->operands, measure);
  measure(frame->result);
  return frame;
}

Shape paddingOf(const Operation& pad) {
  Shape widths = StaticCall(pad).integers("pad");
  widths.insert(widths.begin(), 2 * pad.result()->rank() - rankOf(widths), 0);
  return widths;
}

}  // namespace milane::passes::split
