// For each group of each image, the result is a matrix product: the group's filters, times a matrix
// with a row for each tap of each channel and a column for each window.
#include "ir/kernels/convolution.h"

#include <algorithm>

#include "ir/elements.h"
#include "ir/kernels/gemm.h"

namespace milane::ir {
namespace {

/// The most elements of that matrix to lay out at once, unless a single column has more.
constexpr int64_t chunkElements = int64_t{1} << 20;

/// The input already is that matrix.
bool isPointwise(const SlidingAxis& axis) {
  return axis.taps == 1 && axis.stride == 1 && axis.input == axis.output;
}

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
        taps_(elementCount(Ints(weight.shape()).subspan(2))),
        inputs_(elementCount(Ints(x.shape()).subspan(2))),
        windows_(elementCount(Ints(result.shape()).subspan(2))) {}

  void addToResult() {
    if (std::ranges::all_of(axes_, isPointwise)) {
      forEachGroup(0, [&](const float* in, const float* filters, float* out) {
        addProduct(filters_, windows_, channels_, {filters, channels_}, {in, inputs_}, out,
                   windows_);
      });
      return;
    }
    const int64_t chunk = std::max<int64_t>(chunkElements / (channels_ * taps_), 1);
    for (int64_t first = 0; first < windows_; first += chunk) {
      const IndexRange windows{first, std::min(first + chunk, windows_)};
      if (channels_ == 1 && filters_ == 1) {
        addDepthwise(windows);
      } else {
        addUnfolded(windows);
      }
    }
  }

 private:
  /// Visits each group of each image: its channels, its filters, and its results from `window` on.
  template <class Visit>
  void forEachGroup(int64_t window, Visit visit) {
    for (int64_t i = 0; i < x_.shape()[0] * groups_; ++i) {
      visit(x_.data() + i * channels_ * inputs_,
            weight_.data() + i % groups_ * filters_ * channels_ * taps_,
            result_.data() + i * filters_ * windows_ + window);
    }
  }

  void addDepthwise(IndexRange windows) {
    const std::vector<TapRun> runs = tapRuns(axes_, windows);
    const int64_t stride = axes_.back().stride;
    forEachGroup(windows.first, [&](const float* in, const float* filter, float* out) {
      for (const TapRun& run : runs) {
        const float factor = filter[run.tap];
        const float* from = in + run.input;
        float* to = out + run.window;
        for (int64_t i = 0; i < run.count; ++i) to[i] += factor * from[i * stride];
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

  Elements<float> x_;
  Elements<float> weight_;
  Buffer<float>& result_;
  const Sliding& axes_;
  int64_t groups_;
  int64_t channels_, filters_;       // In one group.
  int64_t taps_, inputs_, windows_;  // In one channel.
};

}  // namespace

Tensor convolve(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                const Sliding& axes, int64_t groups) {
  Buffer<float> result(slidShape(x.shape()[0], weight.shape()[0], axes));
  if (bias) {
    const Elements<float> offsets(*bias);
    const int64_t windows = elementCount(Ints(result.shape()).subspan(2));
    for (int64_t plane = 0; plane * windows < result.size(); ++plane) {
      std::fill_n(result.data() + plane * windows, windows, offsets[plane % offsets.size()]);
    }
  }
  if (x.size() > 0 && result.size() > 0) Convolution(x, weight, axes, groups, result).addToResult();
  return result.finish();
}

}  // namespace milane::ir
