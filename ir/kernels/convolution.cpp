// For each group of each image, the result is a matrix product: the group's filters, times a matrix
// with a row for each tap of each channel and a column for each window. A transposed convolution
// computes that matrix with the transposed filters, and adds each entry to the place it stands for.
#include "ir/kernels/convolution.h"

#include <algorithm>

#include "ir/elements.h"
#include "ir/kernels/gemm.h"

namespace milane::ir {
namespace {

/// The most elements of that matrix to lay out at once, unless a single column has more.
constexpr int64_t chunkElements = int64_t{1} << 20;

int64_t planeSize(Ints shape) { return elementCount(shape.subspan(2)); }

/// The input already is that matrix.
bool isPointwise(const SlidingAxis& axis) {
  return axis.taps == 1 && axis.stride == 1 && axis.padBefore == 0 && axis.input == axis.output;
}

/// Members are named for the forward direction. Transposed, `x` has the windows and the result has
/// the inputs.
template <bool isTransposed>
class Convolution {
 public:
  Convolution(const Tensor& x, const Tensor& weight, const Sliding& axes, int64_t groups,
              Buffer<float>& result)
      : x_(x),
        weight_(weight),
        result_(result),
        axes_(axes),
        groups_(groups),
        channels_(weight.shape()[1]),
        filters_(weight.shape()[0] / groups),
        taps_(planeSize(weight.shape())),
        inputs_(planeSize(isTransposed ? result.shape() : x.shape())),
        windows_(planeSize(isTransposed ? x.shape() : result.shape())) {}

  void addToResult() {
    if (std::ranges::all_of(axes_, isPointwise)) {
      addPointwise();
      return;
    }
    const int64_t chunk = std::max<int64_t>(chunkElements / (channels_ * taps_), 1);
    for (int64_t first = 0; first < windows_; first += chunk) {
      const IndexRange windows{first, std::min(first + chunk, windows_)};
      if (channels_ == 1 && filters_ == 1) {
        addDepthwise(windows);
      } else if (isTransposed) {
        addFolded(windows);
      } else {
        addUnfolded(windows);
      }
    }
  }

 private:
  /// Visits each group of each image: its part of `x`, its filters, and its part of the result.
  /// The side that has the windows starts at `window`.
  template <class Visit>
  void forEachGroup(int64_t window, Visit visit) {
    for (int64_t i = 0; i < x_.shape()[0] * groups_; ++i) {
      const int64_t atInputs = i * channels_ * inputs_;
      const int64_t atWindows = i * filters_ * windows_ + window;
      visit(x_.data() + (isTransposed ? atWindows : atInputs),
            weight_.data() + i % groups_ * filters_ * channels_ * taps_,
            result_.data() + (isTransposed ? atInputs : atWindows));
    }
  }

  void addPointwise() {
    const int64_t rows = isTransposed ? channels_ : filters_;
    const int64_t inner = isTransposed ? filters_ : channels_;
    forEachGroup(0, [&](const float* in, const float* filters, float* out) {
      addProduct(rows, windows_, inner, {filters, channels_, isTransposed}, {in, windows_}, out,
                 windows_);
    });
  }

  void addDepthwise(IndexRange windows) {
    const std::vector<TapRun> runs = tapRuns(axes_, windows);
    const int64_t fromStep = isTransposed ? 1 : axes_.back().stride;
    const int64_t toStep = isTransposed ? axes_.back().stride : 1;
    forEachGroup(windows.first, [&](const float* in, const float* filter, float* out) {
      for (const TapRun& run : runs) {
        const float factor = filter[run.tap];
        const float* from = in + (isTransposed ? run.window : run.input);
        float* to = out + (isTransposed ? run.input : run.window);
        for (int64_t i = 0; i < run.count; ++i) to[i * toStep] += factor * from[i * fromStep];
      }
    });
  }

  void addUnfolded(IndexRange windows) {
    const std::vector<TapRun> runs = tapRuns(axes_, windows);
    const int64_t stride = axes_.back().stride;
    const int64_t rows = channels_ * taps_;
    const int64_t columns = windows.last - windows.first;
    // Padding is in the same places for every group, so those stay zero.
    Buffer<float> unfolded({rows, columns});
    forEachGroup(windows.first, [&](const float* in, const float* filters, float* out) {
      for (int64_t channel = 0; channel < channels_; ++channel) {
        for (const TapRun& run : runs) {
          const float* from = in + channel * inputs_ + run.input;
          float* to = unfolded.data() + (channel * taps_ + run.tap) * columns + run.window;
          for (int64_t i = 0; i < run.count; ++i) to[i] = from[i * stride];
        }
      }
      addProduct(filters_, columns, rows, {filters, rows}, {unfolded.data(), columns}, out,
                 windows_);
    });
  }

  void addFolded(IndexRange windows) {
    const std::vector<TapRun> runs = tapRuns(axes_, windows);
    const int64_t stride = axes_.back().stride;
    const int64_t rows = channels_ * taps_;
    const int64_t columns = windows.last - windows.first;
    Buffer<float> unfolded({rows, columns});
    forEachGroup(windows.first, [&](const float* in, const float* filters, float* out) {
      std::ranges::fill(unfolded, 0);
      addProduct(rows, columns, filters_, {filters, rows, true}, {in, windows_}, unfolded.data(),
                 columns);
      for (int64_t channel = 0; channel < channels_; ++channel) {
        for (const TapRun& run : runs) {
          const float* from = unfolded.data() + (channel * taps_ + run.tap) * columns + run.window;
          float* to = out + channel * inputs_ + run.input;
          for (int64_t i = 0; i < run.count; ++i) to[i * stride] += from[i];
        }
      }
    });
  }

  Elements<float> x_;
  Elements<float> weight_;
  Buffer<float>& result_;
  const Sliding& axes_;
  int64_t groups_;
  int64_t channels_, filters_;       // In one group.
  int64_t taps_, inputs_, windows_;  // In one channel.
};

Buffer<float> filledWithBias(Shape shape, const std::optional<Tensor>& bias) {
  Buffer<float> result(std::move(shape));
  if (!bias) return result;
  const Elements<float> offsets(*bias);
  const int64_t size = planeSize(result.shape());
  for (int64_t plane = 0; plane * size < result.size(); ++plane) {
    std::fill_n(result.data() + plane * size, size, offsets[plane % offsets.size()]);
  }
  return result;
}

}  // namespace

Tensor convolve(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                const Sliding& axes, int64_t groups) {
  Buffer<float> result = filledWithBias(slidShape(x.shape()[0], weight.shape()[0], axes), bias);
  if (x.size() > 0 && result.size() > 0) {
    Convolution<false>(x, weight, axes, groups, result).addToResult();
  }
  return result.finish();
}

Tensor convolveTransposed(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                          const Sliding& axes, int64_t groups) {
  Buffer<float> result =
      filledWithBias(inputShape(x.shape()[0], weight.shape()[1] * groups, axes), bias);
  if (x.size() > 0 && result.size() > 0) {
    Convolution<true>(x, weight, axes, groups, result).addToResult();
  }
  return result.finish();
}

}  // namespace milane::ir
