#include "grammar/onnx/ops/window.h"

#include <algorithm>

namespace milane::grammar::onnx {

SlidingWindow::SlidingWindow(const Node& node, const Term& x, const Shape& taps)
    : taps(taps),
      strides(node.integers("strides", Shape(taps.size(), 1))),
      dilations(node.integers("dilations", Shape(taps.size(), 1))),
      mode(node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""})) {
  const Shape given = node.integers("pads", Shape(2 * taps.size()));
  node.require(rank() >= 1 && x.rank() == rank() + 2 && rankOf(strides) == rank() &&
                   rankOf(dilations) == rank() && rankOf(given) == 2 * rank(),
               "its kernel, strides, dilations and pads do not suit an input of shape {}",
               shapeText(x.shape()));
  if (rank() > 3) node.refuse("a window of more than 3 axes");
  for (int64_t axis = 0; axis < rank(); ++axis) {
    node.require(taps[axis] >= 1 && strides[axis] >= 1 && dilations[axis] >= 1 &&
                     given[axis] >= 0 && given[rank() + axis] >= 0 && span(axis) <= INT32_MAX,
                 "the kernel, stride, dilation or padding of axis {} is out of range", axis + 2);
    const bool isPadded = mode != "VALID";
    pads.insert(pads.end(), {isPadded * given[axis], isPadded * given[rank() + axis]});
  }
}

void SlidingWindow::share(int64_t axis, int64_t total) {
  const int64_t shared = std::max<int64_t>(total, 0);
  pads[2 * axis] = mode == "SAME_UPPER" ? shared / 2 : shared - shared / 2;
  pads[2 * axis + 1] = total - pads[2 * axis];
}

void SlidingWindow::settle(const Term& x) {
  if (!isSame()) return;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    const int64_t size = x.fixedExtent(axis + 2),
                  count = (size + strides[axis] - 1) / strides[axis];
    share(axis, std::max<int64_t>((count - 1) * strides[axis] + span(axis) - size, 0));
  }
  mode = "NOTSET";
}

Arguments SlidingWindow::arguments() const {
  if (isSame())
    return {{"strides", strides}, {"pad_type", mode == "SAME_UPPER" ? "same" : "same_lower"}};
  const bool isPadded = pads != Shape(pads.size());
  return {{"strides", strides}, {"pad_type", isPadded ? "custom" : "valid"}, {"pad", pads}};
}

}  // namespace milane::grammar::onnx
