// The rewrites of `split`. Each takes one step, such as cutting one axis, and may make ops that
// need further steps. It returns the values that replace the results of `op`, or makes nothing and
// returns none.
#pragma once

#include "passes/split/cutter.h"
#include "passes/split/frame.h"

namespace milane::passes::split {

/// A tensor of `op` has more axes than the ANE takes.
bool hasHighRank(const Operation& op);
Values lowerRank(Operation& op, Cutter& cutter);

/// A convolution or pool whose window the ANE does not take.
bool hasLargeWindow(const Operation& op, const target::Limits& limits);
Values shrinkWindow(Operation& op, Cutter& cutter);

/// `op` is a `matmul` of two run-time operands that sums over too many elements.
bool hasLongInnerAxis(const Operation& op, const target::Limits& limits);
/// For an op with an axis that is too long.
Values cutLongAxis(Operation& op, Cutter& cutter);

// What `cutLongAxis` does where the pieces depend on each other. `axis` is one of `x`.
Values cutReshape(Operation& op, Cutter& cutter);
Values cutPad(Operation& op, int64_t axis, Cutter& cutter);
Values cutReduction(Operation& op, int64_t axis, Cutter& cutter);
Values cutSoftmax(Operation& op, int64_t axis, Cutter& cutter);
Values cutSliding(Operation& op, int64_t axis, Cutter& cutter);
Values cutTransposedConv(Operation& op, int64_t axis, Cutter& cutter);

}  // namespace milane::passes::split
