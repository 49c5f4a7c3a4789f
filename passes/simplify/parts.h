// The ops that take a part of a tensor, and those that join parts, each in one form.
#pragma once

#include <optional>

#include "ir/operation.h"
#include "ir/ops/slicing.h"

namespace milane::passes {

/// What each result of a `slice_by_index`, `slice_by_size` or `split` takes from `x`. Empty for
/// another op, or if the part depends on the run. An axis of unknown size must be taken whole.
std::vector<ir::Cuts> partsTakenBy(const ir::Operation& op);

/// A `concat` or a `stack`.
struct Join {
  ir::Values parts;
  /// Of the result, counted from 0.
  int64_t axis;
  bool interleaves;
  /// The parts lack `axis`, as those of a stack do, and scalars.
  bool addsAxis;
};

/// Nothing for null, for another op, or if a setting is not a constant yet.
std::optional<Join> joinOf(const ir::Operation* op);

/// The `axis` argument, counted from 0, if it is a constant.
std::optional<int64_t> axisOf(const ir::Operation& op, int64_t rank);

/// The `interleave` argument of a `concat`, unless it is not a constant yet.
std::optional<bool> interleaves(const ir::Operation& op);

}  // namespace milane::passes
