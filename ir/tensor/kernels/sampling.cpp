#include "ir/tensor/kernels/sampling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::ir {
namespace {

/// Positions are worked out for this many places at a time, and then serve every channel.
constexpr int64_t batchLength = 512;
/// The index of a pixel that has the fill value.
constexpr int64_t outside = -1;

/// The two pixels around a position, and the share of the second.
struct Neighbours {
  int64_t first, second;
  double share;
};

/// `position`, bounced between `low` and `high` until it lies within them.
double bounced(double position, double low, double high) {
  const double length = high - low;
  if (length == 0) return low;
  return high - std::abs(std::fmod(std::abs(position - low), 2 * length) - length);
}

Neighbours neighboursOf(double position, int64_t size, const Sampling& sampling) {
  const auto last = static_cast<double>(size - 1);
  if (sampling.border == Border::reflected) position = bounced(position, 0, last);
  if (sampling.border == Border::symmetric) position = bounced(position, -0.5, last + 0.5);
  // NaN fails every comparison, and so ends up outside or at 0.
  if (sampling.border == Border::filled || sampling.border == Border::cutOff) {
    const double margin = sampling.border == Border::filled ? 1 : 0;
    const bool isNear = position >= -margin && position <= last + margin;
    if (!isNear) return {outside, outside, 0};
  } else {
    position = position > 0 ? std::min(position, last) : 0;
  }
  if (sampling.isNearest) position = std::rint(position);
  const double below = std::floor(position);
  const auto pixel = [&](double at) {
    return at >= 0 && at <= last ? static_cast<int64_t>(at) : outside;
  };
  return {pixel(below), pixel(std::ceil(position)), position - below};
}

/// A position on a pixel gives exactly that pixel, even if it is infinite.
template <class Real>
Real blend(Real first, Real second, double share) {
  const auto weight = static_cast<Real>(share);
  return weight == 0 ? first : (1 - weight) * first + weight * second;
}

template <class Real>
Tensor sampleAxisAs(const Tensor& x, int64_t axis, int64_t size,
                    llvm::function_ref<double(int64_t)> positionOf) {
  const Elements<Real> input(x);
  const AxisSplit split(x.shape(), axis);
  Shape shape = x.shape();
  shape[axis] = size;
  Buffer<Real> result(std::move(shape));
  std::array<Neighbours, batchLength> batch{};
  for (int64_t start = 0; start < size; start += batchLength) {
    const std::span places = std::span(batch).first(std::min(batchLength, size - start));
    for (int64_t i = 0; i < std::ssize(places); ++i) {
      places[i] = neighboursOf(positionOf(start + i), split.size, {});
    }
    for (int64_t block = 0; block < split.outer; ++block) {
      const Real* in = input.data() + block * split.size * split.inner;
      Real* out = result.data() + (block * size + start) * split.inner;
      for (const Neighbours& at : places) {
        const Real* first = in + at.first * split.inner;
        out = std::transform(first, first + split.inner, in + at.second * split.inner, out,
                             [share = at.share](Real a, Real b) { return blend(a, b, share); });
      }
    }
  }
  return result.finish();
}

float samplePlane(const float* plane, int64_t width, const Neighbours& rows,
                  const Neighbours& columns, float fill) {
  const auto pixel = [&](int64_t row, int64_t column) {
    return row == outside || column == outside ? fill : plane[row * width + column];
  };
  const auto along = [&](int64_t row) {
    return blend(pixel(row, columns.first), pixel(row, columns.second), columns.share);
  };
  return blend(along(rows.first), along(rows.second), rows.share);
}

}  // namespace

Tensor sampleAxis(const Tensor& x, int64_t axis, int64_t size,
                  llvm::function_ref<double(int64_t)> positionOf) {
  const bool isNarrow = x.dtype() == fp16 || x.dtype() == fp32;
  return isNarrow ? sampleAxisAs<float>(x, axis, size, positionOf)
                  : sampleAxisAs<double>(x, axis, size, positionOf);
}

Tensor sampleImages(const Tensor& x, const Shape& shape, const Sampling& sampling,
                    llvm::function_ref<int64_t(int64_t)> sourceOf,
                    llvm::function_ref<Point(int64_t, int64_t, int64_t)> pointOf) {
  const Elements<float> input(x);
  Buffer<float> result(shape);
  if (result.size() == 0) return result.finish();
  const int64_t channels = shape[1];
  const int64_t height = x.shape()[2];
  const int64_t width = x.shape()[3];
  const int64_t area = shape[2] * shape[3];
  std::array<Neighbours, batchLength> rows{};
  std::array<Neighbours, batchLength> columns{};
  for (int64_t image = 0; image < shape[0]; ++image) {
    const float* source = input.data() + sourceOf(image) * channels * height * width;
    for (int64_t start = 0; start < area; start += batchLength) {
      const int64_t count = std::min(batchLength, area - start);
      for (int64_t i = 0; i < count; ++i) {
        const Point point = pointOf(image, (start + i) / shape[3], (start + i) % shape[3]);
        rows[i] = neighboursOf(point.row, height, sampling);
        columns[i] = neighboursOf(point.column, width, sampling);
      }
      for (int64_t channel = 0; channel < channels; ++channel) {
        const float* plane = source + channel * height * width;
        float* out = result.data() + (image * channels + channel) * area + start;
        for (int64_t i = 0; i < count; ++i) {
          out[i] = samplePlane(plane, width, rows[i], columns[i], sampling.fill);
        }
      }
    }
  }
  return result.finish();
}

}  // namespace milane::ir
