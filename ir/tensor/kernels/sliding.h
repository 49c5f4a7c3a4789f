// The geometry of a window that slides over a tensor, as in convolution and pooling.
#pragma once

#include <vector>

#include "ir/tensor/shape.h"

namespace milane::ir {

/// The indices from `first` up to, but not including, `last`. It is empty unless `first < last`.
struct IndexRange {
  int64_t first, last;

  int64_t size() const { return last - first; }
};

/// One spatial axis. Sizes, stride and dilation fit int32, so no position overflows. A transposed
/// convolution has the geometry of the convolution that takes its result to its operand.
struct SlidingAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padBefore = 0;
  int64_t padAfter = 0;

  /// How many input places lie from the window's first tap to its last.
  int64_t span() const { return (taps - 1) * dilation + 1; }
  /// Where a tap of window number `window` falls. Padding is below 0, and from `input` on.
  int64_t position(int64_t window, int64_t tap) const {
    return window * stride - padBefore + tap * dilation;
  }
  /// The taps of `window` that fall inside the input.
  IndexRange tapsInside(int64_t window) const;
  /// The windows whose `tap` falls inside the input.
  IndexRange windowsInside(int64_t tap) const;
};

/// One to three spatial axes, outermost first. They follow a batch axis and a channel axis.
using Sliding = std::vector<SlidingAxis>;

/// `[batch, channels, outputs...]`.
Shape slidShape(int64_t batch, int64_t channels, const Sliding& axes);
/// `[batch, channels, inputs...]`.
Shape inputShape(int64_t batch, int64_t channels, const Sliding& axes);

/// `count` neighbouring windows, from `window` on, whose `tap` falls on `input` and then one stride
/// of the last axis further each time. All three are row-major positions within one channel.
struct TapRun {
  int64_t tap, window, input, count;
};

/// Each of `taps` of `windows` that does not fall on padding. Runs count windows from
/// `windows.first`.
std::vector<TapRun> tapRuns(Sliding axes, IndexRange windows, IndexRange taps);

}  // namespace milane::ir
