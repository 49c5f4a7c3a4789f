// The attributes that convolutions and pools share.
#pragma once

#include "grammar/onnx/node.h"

namespace milane::grammar::onnx {

/// Each list has an entry for each spatial axis, and `pads` a pair.
struct SlidingWindow {
  /// `taps` are the kernel's sizes.
  SlidingWindow(const Node& node, const Term& x, const Shape& taps);

  int64_t rank() const { return rankOf(taps); }
  int64_t span(int64_t axis) const { return (taps[axis] - 1) * dilations[axis] + 1; }
  bool isSame() const { return mode.starts_with("SAME"); }
  /// Shares `total` between the ends of an axis, as `mode` asks.
  void share(int64_t axis, int64_t total);
  /// Turns a "SAME" mode into `pads`, for which the sizes of `x` must be known.
  void settle(const Term& x);
  /// `strides`, `pad_type` and `pad`.
  Arguments arguments() const;

  Shape taps, strides, dilations, pads;
  /// ONNX's `auto_pad`.
  std::string_view mode;
};

/// As the Conv node says, on `x` and `weight`. `bias` may be null.
Term convolve(const Node& node, const Term& x, const Term& weight, const Term& bias);

}  // namespace milane::grammar::onnx
