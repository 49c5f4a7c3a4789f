// op(x) -> reshape(op(reshape(x))), on axes merged with neighbours that the op treats alike. The
// reshapes between two such ops become one, so the tensor of high rank is never made. No rounding
// changes.
#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "passes/rewrite/match.h"
#include "passes/split/cures.h"

namespace milane::passes::split {
namespace {

/// Neighbouring axes that become one.
struct Group {
  int64_t size;
  /// Groups may merge if these are equal, or if one is idle. An empty one never merges.
  Shape treatment;
  /// It has size 1, and the op does nothing along it.
  bool isIdle;
  int64_t axisCount = 1;
};

/// Merges groups, smallest product first, until `count` are left. Gives the group of each axis.
std::optional<Shape> mergeDownTo(int64_t count, std::vector<Group> groups) {
  while (std::ssize(groups) > count) {
    std::optional<std::pair<int64_t, int64_t>> best;  // A cost, and the first of the two.
    for (int64_t i = 0; i + 1 < std::ssize(groups); ++i) {
      const Group& a = groups[i];
      const Group& b = groups[i + 1];
      const bool isFree = a.isIdle || b.isIdle;
      if (a.treatment.empty() || b.treatment.empty()) continue;
      if (!isFree && a.treatment != b.treatment) continue;
      const std::pair<int64_t, int64_t> option{isFree ? 0 : a.size * b.size, i};
      if (!best || option < *best) best = option;
    }
    if (!best) return std::nullopt;
    const auto a = groups.begin() + best->second;
    const auto b = a + 1;
    *a = {a->size * b->size, a->isIdle ? b->treatment : a->treatment, a->isIdle && b->isIdle,
          a->axisCount + b->axisCount};
    groups.erase(b);
  }
  Shape groupOf;
  for (int64_t i = 0; i < std::ssize(groups); ++i) {
    groupOf.insert(groupOf.end(), groups[i].axisCount, i);
  }
  return groupOf;
}

/// `shape`, with neighbours in one group multiplied together.
Shape mergedShape(const Shape& shape, const Shape& groupOf) {
  Shape merged;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis == 0 || groupOf[axis] != groupOf[axis - 1]) merged.push_back(1);
    merged.back() *= shape[axis];
  }
  return merged;
}

Shape withoutRepeats(Shape values) {
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

int64_t placeOf(const Shape& values, int64_t value) {
  return std::ranges::find(values, value) - values.begin();
}

/// How many axes too many the largest tensor of `op` has.
int64_t excessRank(const Operation& op) {
  int64_t rank = 0;
  for (const Value& result : op.results()) rank = std::max(rank, result.rank());
  for (const Operand& operand : op.operands()) rank = std::max(rank, operand.value()->rank());
  return rank - (op.is(Op::linear) ? target::Limits::rank - 1 : target::Limits::rank);
}

/// Axes that stay neighbours merge. If too many runs of them remain, a first transpose of four runs
/// brings two together.
Value* transposeAtLowRank(Value* x, const Shape& fullPerm, Cutter& cutter) {
  Shape kept = iota(x->rank());
  std::erase_if(kept, [&](int64_t axis) { return x->shape()[axis] == 1; });
  const Shape sizes = permuted(x->shape(), kept);
  Shape perm;
  for (const int64_t axis : fullPerm) {
    if (x->shape()[axis] > 1) perm.push_back(placeOf(kept, axis));
  }
  if (std::ranges::is_sorted(perm)) return x;

  std::vector<Shape> runs;
  for (const int64_t axis : perm) {
    if (runs.empty() || runs.back().back() + 1 != axis) runs.emplace_back();
    runs.back().push_back(axis);
  }
  std::vector<Group> groups(sizes.size());
  for (const Shape& run : runs) {
    for (const int64_t axis : run) groups[axis] = {sizes[axis], {run[0]}, false};
  }
  if (const std::optional<Shape> groupOf = mergeDownTo(target::Limits::rank, groups)) {
    return cutter.transpose(cutter.regroup(x, mergedShape(sizes, *groupOf)),
                            withoutRepeats(permuted(*groupOf, perm)));
  }
  Shape first = iota(rankOf(sizes));
  first.erase(first.begin() + runs[1].front(), first.begin() + runs[1].back() + 1);
  first.insert(first.begin() + placeOf(first, runs[0].back()) + 1, runs[1].begin(), runs[1].end());
  for (int64_t& axis : perm) axis = placeOf(first, axis);
  return cutter.transpose(cutter.transpose(cutter.regroup(x, sizes), first), perm);
}

Values sliceAtLowRank(Operation& op, const std::vector<Cuts>& parts, Cutter& cutter) {
  const Shape& shape = op.operand("x")->shape();
  const auto isCut = [&](int64_t axis) {
    return llvm::any_of(parts, [&](const Cuts& box) { return box[axis].count != shape[axis]; });
  };
  std::vector<Group> groups;
  groups.reserve(shape.size());
  for (int64_t axis = 0; axis < rankOf(shape); ++axis) {
    groups.push_back({shape[axis], {isCut(axis) ? axis : -1}, shape[axis] == 1});
  }
  const std::optional<Shape> groupOf = mergeDownTo(target::Limits::rank, groups);
  if (!groupOf) return {};
  Value* x = cutter.regroup(op.operand("x"), mergedShape(shape, *groupOf));
  Values results;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    Cuts box = boxOf(x->shape());
    for (int64_t axis = 0; axis < rankOf(shape); ++axis) {
      if (isCut(axis)) box[(*groupOf)[axis]] = parts[i][axis];
    }
    results.push_back(cutter.regroup(cutter.take(x, box), op.result(i)->shape()));
  }
  return results;
}

std::vector<Group> groupsOf(const Operation& op, const Frame& frame) {
  const AxisRule rule = op.def()->axes;
  const int64_t matrixAxes = rule == AxisRule::contracted ? 3 : op.is(Op::linear) ? 2 : 0;
  std::vector<Group> groups;
  for (int64_t axis = 0; axis < frame.rank(); ++axis) {
    const bool isFree = frame.kinds[axis] == Frame::Kind::free;
    Group group{frame.sizes[axis], {}, isFree && frame.sizes[axis] == 1};
    if (axis < frame.rank() - matrixAxes && isFree) {
      for (const auto& member : frame.operands)
        group.treatment.push_back(frame.spans(member, axis));
    } else if (matrixAxes == 0) {
      group.treatment = {-1, rule == AxisRule::reduced ? 0 : axis};
    }
    groups.push_back(group);
  }
  return groups;
}

/// The arguments of `op` that speak of axes, once those have merged.
void addMergedSettings(const Operation& op, const Shape& groupOf, std::vector<NamedArgument>& to) {
  const StaticCall call(op);
  const int64_t rank = rankOf(groupOf);
  for (const Param& param : op.def()->params) {
    if (!call.has(param.name)) continue;
    if (param.role == Role::axisNumbers) {
      Shape axes = permuted(groupOf, call.axes(param.name, rank));
      std::ranges::sort(axes);
      if (call.rank(param.name) == 0) {
        to.emplace_back(param.name, axes[0]);
      } else {
        to.emplace_back(param.name, withoutRepeats(axes));
      }
    } else if (param.role == Role::perAxis) {
      to.emplace_back(param.name, mergedShape(call.integers(param.name), groupOf));
    } else if (param.role == Role::padding) {
      const Shape widths = paddingOf(op);
      Shape merged(2 * (groupOf.back() + 1));
      for (int64_t i = 0; i < 2 * rank; ++i) merged[2 * groupOf[i / 2] + i % 2] += widths[i];
      to.emplace_back(param.name, merged);
    }
  }
}

Values computeAtLowRank(Operation& op, Cutter& cutter) {
  const std::optional<Frame> frame = frameOf(op);
  if (!frame || (op.def()->axes == AxisRule::fixed && !op.is(Op::linear))) return {};
  const auto groupOf = mergeDownTo(frame->rank() - excessRank(op), groupsOf(op, *frame));
  if (!groupOf) return {};
  std::vector<NamedArgument> arguments;
  for (const auto& [param, value, axes] : frame->operands) {
    const Shape shape = mergedShape(value->shape(), permuted(*groupOf, axes));
    arguments.emplace_back(param, cutter.regroup(value, shape));
  }
  addMergedSettings(op, *groupOf, arguments);
  return {cutter.regroup(cutter.recreate(op, std::move(arguments)), op.result()->shape())};
}

}  // namespace

bool hasHighRank(const Operation& op) { return excessRank(op) > 0; }

Values lowerRank(Operation& op, Cutter& cutter) {
  const Shape& shape = op.result()->shape();
  if (Value* x = regrouped(&op)) {
    const Value* source = x->rank() > target::Limits::rank ? regrouped(x->producer()) : nullptr;
    if (!source || !isStatic(source->shape())) return {};
    return {cutter.regroup(x, shape)};
  }
  if (const std::optional<Shape> perm = permOf(op)) {
    return {cutter.regroup(transposeAtLowRank(op.operand("x"), *perm, cutter), shape)};
  }
  const std::vector<Cuts> parts = forwardPartsOf(op);
  return parts.empty() ? computeAtLowRank(op, cutter) : sliceAtLowRank(op, parts, cutter);
}

}  // namespace milane::passes::split
