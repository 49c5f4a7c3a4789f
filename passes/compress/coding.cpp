#include "passes/compress/coding.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/tensor/deferred.h"
#include "ir/tensor/elements.h"
#include "passes/compress/palette.h"
#include "passes/rewrite/weights.h"
#include "support/parallel.h"

namespace milane {

std::string_view toString(WeightForm form) {
  constexpr std::string_view names[] = {"unchanged", "int8",     "palette8",
                                        "palette6",  "palette4", "auto"};
  return names[static_cast<int>(form)];
}

namespace passes {
namespace {

using namespace ir;

constexpr int mostCode = 127;

DType codeTypeOf(WeightForm form) {
  constexpr DType types[] = {fp16, DType::int8, DType::uint8, DType::uint6, DType::uint4};
  return types[static_cast<int>(form)];
}

/// Codes are chosen for the numbers that will be stored. Any that fp16 cannot hold are left for
/// `compile` to scale.
void roundToHalf(std::vector<float>& values) {
  const Elements<float> halves(Tensor({std::ssize(values)}, values).to(fp16));
  for (int64_t i = 0; i < halves.size(); ++i) {
    if (std::abs(values[i]) >= 0x1p-20F && std::isfinite(halves[i])) values[i] = halves[i];
  }
}

class Encoder {
 public:
  Encoder(const Tensor& weight, WeightForm form, Opset opset, const Feedback* feedback)
      : weight_(evaluated(defer(weight).to(fp32))),
        form_(form),
        feedback_(feedback),
        rows_(weight.shape()[0]),
        columns_(weight.size() / rows_),
        taps_(columns_ / weight.shape()[1]),
        entries_(form == WeightForm::int8 ? 0 : 1 << bitWidth(codeTypeOf(form))),
        // Before ios18, a weight has one palette.
        groupRows_(opset >= Opset::ios18 ? groupRows() : rows_),
        importance_(columns_, 1),
        scales_(rows_, 1),
        errors_(rows_),
        powers_(rows_),
        codes_({rows_, columns_}, Unfilled{}) {
    for (int64_t c = 0; feedback && c < columns_; ++c)
      importance_[c] = feedback->importance[c / taps_];
  }

  CodedWeight run() {
    entries_ > 0 ? fitPalettes() : fitScales();
    constexpr int64_t rowsAtOnce = 96;
    parallelRanges(rows_, std::max<int64_t>(rowsAtOnce / taps_, 1),
                   [&](int64_t first, int64_t last) {
                     feedback_ ? roundWithFeedback(first, last) : roundPlainly(first, last);
                   });
    const Tensor bytes = codes_.finish();
    CodedWeight coded{form_, entries_ > 0 ? bytes.to(codeTypeOf(form_))
                                          : Tensor::view(DType::int8, bytes.shape(), bytes.bytes(),
                                                         std::make_shared<Tensor>(bytes))};
    coded.levels =
        entries_ > 0 ? Tensor({rows_ / groupRows_, entries_}, palettes_) : Tensor({rows_}, scales_);
    coded.error = std::accumulate(errors_.begin(), errors_.end(), 0.0) /
                  std::accumulate(powers_.begin(), powers_.end(), 1e-300);
    return coded;
  }

 private:
  const float* rowAt(int64_t row) const { return weight_.data() + row * columns_; }

  /// Shipped models have 8 to 32 channels to a palette. One that
  /// served fewer elements would cost more bytes than it gains.
  int64_t groupRows() const {
    constexpr int64_t elementsForEachEntry = 128;
    int64_t count = std::min<int64_t>(rows_, 8);
    while (count < rows_ &&
           (rows_ % count != 0 || count * columns_ < elementsForEachEntry * entries_))
      ++count;
    return count;
  }

  void fitScales() {
    parallelItems(rows_, columns_, [&](int64_t row) {
      const auto [least, most] = std::ranges::minmax(std::span(rowAt(row), columns_));
      scales_[row] = std::max({-least, most, 1e-30F}) / mostCode;
    });
    roundToHalf(scales_);
  }

  void fitPalettes() {
    palettes_.resize(rows_ / groupRows_ * entries_);
    parallelFor(rows_ / groupRows_, [&](int64_t group) {
      const float* values = rowAt(group * groupRows_);
      const auto [least, most] = std::ranges::minmax(std::span(values, groupRows_ * columns_));
      PaletteFit fit(entries_, least, most);
      for (int64_t row = 0; row < groupRows_; ++row) {
        for (const float importance : importance_) fit.add(*values++, importance);
      }
      std::ranges::copy(fit.palette(), &palettes_[group * entries_]);
    });
    roundToHalf(palettes_);
    borders_.resize(palettes_.size());
    for (std::size_t i = 1; i < palettes_.size(); ++i)
      borders_[i] = (palettes_[i - 1] + palettes_[i]) / 2;
  }

  /// What rounds the elements of one row.
  struct Grid {
    float scale;
    const float *palette, *borders;
    int entries;

    float round(float value, std::uint8_t& code) const {
      if (entries == 0) {
        const float place = value / scale;
        const int level =
            static_cast<int>(std::clamp<float>(place, -mostCode, mostCode) + 128.5F) - 128;
        code = static_cast<std::uint8_t>(level);
        return static_cast<float>(level) * scale;
      }
      int index = 0;
      for (int step = entries / 2; step > 0; step /= 2)
        index += value >= borders[index + step] ? step : 0;
      code = static_cast<std::uint8_t>(index);
      return palette[index];
    }
  };

  Grid gridOf(int64_t row) const {
    const int64_t first = row / groupRows_ * entries_;
    return {scales_[row], palettes_.data() + first, borders_.data() + first, entries_};
  }

  void roundPlainly(int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      const Grid grid = gridOf(row);
      const float* const values = rowAt(row);
      std::uint8_t* const codes = &codes_[row * columns_];
      double squares = 0, power = 0;
      for (int64_t c = 0, count = columns_; c < count; ++c) {
        const double error = values[c] - grid.round(values[c], codes[c]);
        squares += error * error;
        power += values[c] * values[c];
      }
      errors_[row] = squares;
      powers_[row] = power;
    }
  }

  /// Each tap of a convolution counts as a row of its own.
  void roundWithFeedback(int64_t first, int64_t last) {
    const int64_t lines = (last - first) * taps_, channels = columns_ / taps_;
    std::vector<float> columns(lines * channels);
    std::vector<Grid> grids;
    for (int64_t row = first; row < last; ++row) {
      grids.push_back(gridOf(row));
      for (int64_t c = 0; c < channels; ++c)
        std::copy_n(rowAt(row) + c * taps_, taps_, &columns[c * lines + (row - first) * taps_]);
    }
    feedback_->round(columns.data(), lines, [&](int64_t channel, float* values) {
      for (int64_t row = first; row < last; ++row) {
        for (int64_t c = channel * taps_; c < (channel + 1) * taps_; ++c, ++values) {
          const double aim = *values;
          *values = grids[row - first].round(*values, codes_[row * columns_ + c]);
          errors_[row] += importance_[c] * (aim - *values) * (aim - *values);
          powers_[row] += importance_[c] * aim * aim;
        }
      }
    });
  }

  const Elements<float> weight_;
  const WeightForm form_;
  const Feedback* const feedback_;
  const int64_t rows_, columns_, taps_;
  /// 0 for int8.
  const int entries_;
  const int64_t groupRows_;
  std::vector<float> importance_, scales_, palettes_, borders_;
  std::vector<double> errors_, powers_;
  Buffer<std::uint8_t> codes_;
};

}  // namespace

int64_t CodedWeight::bytes() const { return byteCount(codes) + 2 * levels.size(); }

// A palette gets no scales. Under Core ML on macOS 26, that pair is reported not to load on the ANE
// (coremltools pull request 2688), and an M1 would expand it.
ir::Value* CodedWeight::build(const Type& type, OpBuilder& builder) const {
  const Tensor shaped = codes.reshaped(type.shape), floats = levels.to(type.dtype);
  Shape blocks(type.shape.size(), 1);
  blocks[0] = levels.shape()[0];
  if (form == WeightForm::int8 && builder.opset() >= Opset::ios18) {
    return builder.create(Op::constexpr_blockwise_shift_scale,
                          {{"data", shaped}, {"scale", floats.reshaped(blocks)}});
  }
  if (form == WeightForm::int8) {
    return builder.create(Op::constexpr_affine_dequantize,
                          {{"quantized_data", shaped},
                           {"zero_point", Tensor::zeros(DType::int8, levels.shape())},
                           {"scale", floats},
                           {"axis", 0}});
  }
  if (builder.opset() >= Opset::ios18) {
    blocks.insert(blocks.end(), {levels.shape()[1], 1});
    return builder.create(Op::constexpr_lut_to_dense,
                          {{"indices", shaped}, {"lut", floats.reshaped(blocks)}});
  }
  return builder.create(Op::constexpr_lut_to_dense,
                        {{"indices", rawBytesOf(codes)},
                         {"lut", floats.reshaped({levels.size()})},
                         {"shape", intsTensor(type.shape).to(DType::uint32)}});
}

CodedWeight encode(const Tensor& weight, WeightForm form, Opset opset, const Feedback* feedback) {
  return Encoder(weight, form, opset, feedback).run();
}

}  // namespace passes
}  // namespace milane
