#include "ir/tensor/kernels/sliding.h"

#include <algorithm>

namespace milane::ir {
namespace {

/// The i below `count` for which `start + i * step` is at least 0 and below `size`.
IndexRange stepsInside(int64_t start, int64_t step, int64_t count, int64_t size) {
  const auto stepsToReach = [&](int64_t place) {
    return place <= start ? 0 : std::min((place - start - 1) / step + 1, count);
  };
  return {stepsToReach(0), stepsToReach(size)};
}

}  // namespace

IndexRange SlidingAxis::tapsInside(int64_t window) const {
  return stepsInside(position(window, 0), dilation, taps, input);
}

IndexRange SlidingAxis::windowsInside(int64_t tap) const {
  return stepsInside(position(0, tap), stride, output, input);
}

Shape slidShape(int64_t batch, int64_t channels, const Sliding& axes) {
  Shape shape{batch, channels};
  for (const SlidingAxis& axis : axes) shape.push_back(axis.output);
  return shape;
}

Shape inputShape(int64_t batch, int64_t channels, const Sliding& axes) {
  Shape shape{batch, channels};
  for (const SlidingAxis& axis : axes) shape.push_back(axis.input);
  return shape;
}

std::vector<TapRun> tapRuns(Sliding axes, IndexRange windows, IndexRange taps) {
  axes.insert(axes.begin(), 3 - axes.size(), SlidingAxis{});
  const SlidingAxis& depth = axes[0];
  const SlidingAxis& height = axes[1];
  const SlidingAxis& width = axes[2];
  // Of `range`, the i for which the `size` taps from `start + i * size` on hold one of `taps`.
  const auto wanted = [&](IndexRange range, int64_t start, int64_t size) {
    return IndexRange{std::max(range.first, (taps.first - start) / size),
                      std::min(range.last, (taps.last - start + size - 1) / size)};
  };
  const int64_t planeTaps = height.taps * width.taps;
  std::vector<TapRun> runs;
  for (int64_t row = windows.first / width.output; row * width.output < windows.last; ++row) {
    const int64_t rowStart = row * width.output;
    const int64_t z = row / height.output;
    const int64_t y = row % height.output;
    const IndexRange planes = wanted(depth.tapsInside(z), 0, planeTaps);
    for (int64_t plane = planes.first; plane < planes.last; ++plane) {
      const IndexRange lines = wanted(height.tapsInside(y), plane * planeTaps, width.taps);
      for (int64_t line = lines.first; line < lines.last; ++line) {
        const int64_t inputRow = depth.position(z, plane) * height.input + height.position(y, line);
        const int64_t lineStart = plane * planeTaps + line * width.taps;
        const IndexRange across = wanted({0, width.taps}, lineStart, 1);
        for (int64_t tap = across.first; tap < across.last; ++tap) {
          const IndexRange inside = width.windowsInside(tap);
          const int64_t first = std::max(inside.first, windows.first - rowStart);
          const int64_t last = std::min(inside.last, windows.last - rowStart);
          if (first >= last) continue;
          runs.push_back({.tap = lineStart + tap,
                          .window = rowStart + first - windows.first,
                          .input = inputRow * width.input + width.position(first, tap),
                          .count = last - first});
        }
      }
    }
  }
  return runs;
}

}  // namespace milane::ir
