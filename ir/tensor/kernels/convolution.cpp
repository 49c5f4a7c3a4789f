// For each group of each image, the result is a matrix product: the group's filters, times a matrix
// with a row for each tap of each channel and a column for each window. A transposed convolution
// computes that matrix with the transposed filters, and adds each entry to the place it stands for.
#include "ir/tensor/kernels/convolution.h"

#include <algorithm>

#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/gemm.h"
#include "ir/tensor/kernels/transposition.h"
#include "ir/tensor/kernels/vectors.h"
#include "support/parallel.h"

namespace milane::ir {
namespace {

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
  Convolution(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
              const Sliding& axes, int64_t groups, Shape resultShape)
      : x_(x),
        weight_(weight),
        result_(std::move(resultShape), Unfilled{}),
        bias_(bias ? *bias : Tensor::zeros(fp32, {result_.shape()[1]})),
        axes_(axes),
        groups_(groups),
        channels_(weight.shape()[1]),
        filters_(weight.shape()[0] / groups),
        taps_(planeSize(weight.shape())),
        inputs_(planeSize(isTransposed ? result_.shape() : x.shape())),
        windows_(planeSize(isTransposed ? x.shape() : result_.shape())) {}

  Tensor result() && {
    if (result_.size() == 0) return result_.finish();
    if (x_.size() == 0) {
      fillWithBias();
    } else if (std::ranges::all_of(axes_, isPointwise)) {
      multiplyPointwise();
    } else if (channels_ == 1 && filters_ == 1) {
      addInChunks(&Convolution::addDepthwise);
    } else if (isTransposed) {
      addInChunks(&Convolution::addFolded);
    } else {
      multiplyUnfolded();
    }
    return result_.finish();
  }

 private:
  /// One group of one image.
  struct Group {
    const float* in;
    const float* filters;
    Addend bias;
    float* out;
  };

  /// The side that has the windows starts at `windows.first`. Several threads call `visit`.
  template <class Visit>
  void forEachGroup(IndexRange windows, Visit visit) {
    const int64_t cost =
        costOfProduct(std::max<int64_t>(filters_, 16), windows.size(), channels_ * taps_);
    parallelItems(x_.shape()[0] * groups_, cost, [&](int64_t i) {
      const int64_t atInputs = i * channels_ * inputs_;
      const int64_t atWindows = i * filters_ * windows_ + windows.first;
      visit(Group{x_.data() + (isTransposed ? atWindows : atInputs),
                  weight_.data() + i % groups_ * filters_ * channels_ * taps_,
                  {bias_.data() + i % groups_ * (isTransposed ? channels_ : filters_), 1, 0},
                  result_.data() + (isTransposed ? atInputs : atWindows)});
    });
  }

  void multiplyPointwise() {
    const int64_t rows = isTransposed ? channels_ : filters_;
    const int64_t inner = isTransposed ? filters_ : channels_;
    forEachGroup({0, windows_}, [&](const Group& group) {
      multiply({rows, windows_, inner, group.out, windows_, group.bias},
               {group.filters, channels_, isTransposed}, MatrixView{group.in, windows_});
    });
  }

  void multiplyUnfolded() {
    forEachGroup({0, windows_}, [&](const Group& group) {
      multiply({filters_, windows_, channels_ * taps_, group.out, windows_, group.bias},
               {group.filters, channels_ * taps_},
               [&](IndexRange rows, IndexRange windows, float* target, int64_t stride) {
                 unfold(group.in, rows, windows, target, stride);
               });
    });
  }

  /// A ReadBlock for the matrix of taps.
  void unfold(const float* in, IndexRange rows, IndexRange windows, float* target,
              int64_t stride) const {
    // The rows of a large kernel hold only some of its taps, which may wrap into the next channel.
    const int64_t count = std::min(rows.size(), taps_);
    const int64_t start = count < taps_ ? rows.first % taps_ : 0;
    std::vector<TapRun> runs = tapRuns(axes_, windows, {start, start + count});
    if (start + count > taps_) {
      std::ranges::copy(tapRuns(axes_, windows, {0, start + count - taps_}),
                        std::back_inserter(runs));
    }
    int64_t inside = 0;
    for (const TapRun& run : runs) inside += run.count;
    if (inside < count * windows.size()) std::fill_n(target, rows.size() * stride, 0);
    vectorised([&, taps = taps_, inputs = inputs_, step = axes_.back().stride](auto) {
      for (const TapRun run : runs) {
        const int64_t first = (rows.first - run.tap + taps - 1) / taps;
        const int64_t last = (rows.last - run.tap + taps - 1) / taps;
        const auto forEachChannel = [=](auto copy) {
          for (int64_t channel = first; channel < last; ++channel) {
            copy(in + channel * inputs + run.input,
                 target + (channel * taps + run.tap - rows.first) * stride + run.window);
          }
        };
        if (step == 1) {
          forEachChannel([=](const float* from, float* to) { copyShort(from, run.count, to); });
        } else if (step == 2) {  // Spelt out, so that it vectorises.
          forEachChannel([=](const float* from, float* to) {
            for (int64_t i = 0; i < run.count; ++i) to[i] = from[i * 2];
          });
        } else {
          forEachChannel([=](const float* from, float* to) {
            for (int64_t i = 0; i < run.count; ++i) to[i] = from[i * step];
          });
        }
      }
    });
  }

  void fillWithBias() {
    const int64_t size = planeSize(result_.shape());
    for (int64_t plane = 0; plane * size < result_.size(); ++plane) {
      std::fill_n(result_.data() + plane * size, size, bias_[plane % bias_.size()]);
    }
  }

  /// Bounds the memory that the runs and the matrix of taps take.
  void addInChunks(void (Convolution::*add)(IndexRange)) {
    constexpr int64_t chunkElements = int64_t{1} << 20;
    fillWithBias();
    const int64_t chunk = std::max<int64_t>(chunkElements / (channels_ * taps_), 1);
    for (int64_t first = 0; first < windows_; first += chunk) {
      (this->*add)({first, std::min(first + chunk, windows_)});
    }
  }

  void addDepthwise(IndexRange windows) {
    const std::vector<TapRun> runs = tapRuns(axes_, windows, {0, taps_});
    const int64_t fromStep = isTransposed ? 1 : axes_.back().stride;
    const int64_t toStep = isTransposed ? axes_.back().stride : 1;
    forEachGroup(windows, [&](const Group& group) {
      for (const TapRun& run : runs) {
        const float factor = group.filters[run.tap];
        const float* from = group.in + (isTransposed ? run.window : run.input);
        float* to = group.out + (isTransposed ? run.input : run.window);
        for (int64_t i = 0; i < run.count; ++i) to[i * toStep] += factor * from[i * fromStep];
      }
    });
  }

  void addFolded(IndexRange windows) {
    const std::vector<TapRun> runs = tapRuns(axes_, windows, {0, taps_});
    const int64_t stride = axes_.back().stride;
    const int64_t rows = channels_ * taps_;
    const int64_t columns = windows.size();
    forEachGroup(windows, [&](const Group& group) {
      Buffer<float> unfolded({rows, columns}, Unfilled{});
      multiply({rows, columns, filters_, unfolded.data(), columns}, {group.filters, rows, true},
               MatrixView{group.in, windows_});
      for (int64_t channel = 0; channel < channels_; ++channel) {
        for (const TapRun& run : runs) {
          const float* from = unfolded.data() + (channel * taps_ + run.tap) * columns + run.window;
          float* to = group.out + channel * inputs_ + run.input;
          for (int64_t i = 0; i < run.count; ++i) to[i * stride] += from[i];
        }
      }
    });
  }

  Elements<float> x_;
  Elements<float> weight_;
  Buffer<float> result_;
  Elements<float> bias_;
  const Sliding& axes_;
  int64_t groups_;
  int64_t channels_, filters_;       // In one group.
  int64_t taps_, inputs_, windows_;  // In one channel.
};

}  // namespace

Tensor convolve(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                const Sliding& axes, int64_t groups) {
  Shape shape = slidShape(x.shape()[0], weight.shape()[0], axes);
  return Convolution<false>(x, weight, bias, axes, groups, std::move(shape)).result();
}

Tensor convolveTransposed(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                          const Sliding& axes, int64_t groups) {
  Shape shape = inputShape(x.shape()[0], weight.shape()[1] * groups, axes);
  return Convolution<true>(x, weight, bias, axes, groups, std::move(shape)).result();
}

}  // namespace milane::ir
