#include "target/sim/products.h"

#include <array>
#include <cmath>

#include "ir/ops/sliding_window.h"
#include "ir/tensor/kernels/map.h"
#include "target/sim/accumulator.h"
#include "target/sim/numbers.h"

namespace milane::target::sim {
namespace {

using namespace ir;

void readRun(const Bits* source, int64_t step, int64_t count, float* target) {
  if (step == 1) {
    vectorised([=](auto) {
      for (int64_t i = 0; i < count; ++i) target[i] = read(source[i]);
    });
  } else {
    for (int64_t i = 0; i < count; ++i) target[i] = read(source[i * step]);
  }
}

void writeRun(std::span<const double> values, Bits* target, int64_t step) {
  vectorised([=](auto) {
    for (int64_t i = 0; i < std::ssize(values); ++i) target[i * step] = round16(values[i]);
  });
}

/// The compressed op that gives the weight of `op`, if a sum over its codes can be scaled later.
const Operation* codedWeightOf(const Operation& op) {
  if (!op.is(Op::conv) && !op.is(Op::linear)) return nullptr;
  const Operation* weight = op.operand("weight")->producer();
  const bool isAffine = weight && weight->is(Op::constexpr_affine_dequantize);
  if (!isAffine && !(weight && weight->is(Op::constexpr_blockwise_shift_scale))) return nullptr;
  for (const Operand& operand : weight->operands()) {
    if (!operand.value()->constant()) return nullptr;
  }
  const Value* offset = weight->operand(isAffine ? "zero_point" : "offset");
  if (offset && !isInteger(offset->dtype())) return nullptr;
  const Shape& scale = weight->operand("scale")->shape();
  if (isAffine) {
    const bool isByOutput = weight->operand("axis")->constant()->values<int>()[0] == 0;
    return isByOutput || (scale.empty() && offset->rank() == 0) ? weight : nullptr;
  }
  const int64_t scales = elementCount(scale);
  const bool isByOutput = scales == scale[0] && scales == weight->result()->shape()[0];
  return isInteger(weight->operand("data")->dtype()) && (scales == 1 || isByOutput) ? weight
                                                                                    : nullptr;
}

/// The one scale of the `dequantize` that gives `x`, if it is such.
const Tensor* scaleOfCodes(const Value& x) {
  const Operation* op = x.producer(Op::dequantize);
  return op && op->operand("scale")->rank() == 0 ? op->operand("scale")->constant() : nullptr;
}

/// The operands of a `conv` or a `linear` as the accumulator gets them, and what follows it.
class Layer {
 public:
  Layer(const Call& call, Chip chip, int64_t outputs)
      : x(call.tensor("x")), factors_(factorsOf(call.op(), chip)), biases_(outputs) {
    if (call.count("bias") > 0) biases_ = readAll(call.tensor("bias")).values<float>();
    if (factors_ == Factors::halves) {
      weight = call.tensor("weight").to(fp16);
      return;
    }
    const Operation& coded = *codedWeightOf(call.op());
    const bool isAffine = coded.is(Op::constexpr_affine_dequantize);
    const Tensor& codes = *coded.operand(isAffine ? "quantized_data" : "data")->constant();
    const auto byOutput = [&](const Tensor& t) {
      Shape shape(codes.shape().size(), 1);
      shape[0] = outputs;
      return broadcastTo(t.to(fp32).reshaped({t.size()}), {outputs}).reshaped(shape);
    };
    const Value* offset = coded.operand(isAffine ? "zero_point" : "offset");
    scales_ = byOutput(*coded.operand("scale")->constant()).values<double>();
    // With both codes in units of 2^-8, a step of the accumulator is an integer's 1.
    const float unit = factors_ == Factors::codes ? 0x1p-8F : 1;
    weight = zipElements<float>(
                 codes, byOutput(offset ? *offset->constant() : Tensor::zeros(fp32, {})),
                 codes.shape(), [=](float code, float zero) { return (code - zero) * unit; })
                 .to(fp16);
    if (factors_ != Factors::codes) return;
    const float step = scaleOfCodes(*call.op().operand("x"))->values<float>()[0];
    x = mapElements<float>(x, [=](float v) { return std::rint(v / step) * unit; }).to(fp16);
    for (double& scale : scales_) scale *= step / sumStep;
  }

  /// What the accumulator starts as.
  float start(int64_t output) const { return factors_ == Factors::halves ? biases_[output] : 0; }

  void write(int64_t output, std::span<const double> sums, Bits* target, int64_t step) const {
    if (factors_ == Factors::halves) return writeRun(sums, target, step);
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      const bool roundsFirst = factors_ == Factors::weightCodes && std::isfinite(sums[i]);
      const double sum = roundsFirst ? written(sums[i]) : sums[i];
      target[i * step] = round16(sum * scales_[output] + biases_[output]);
    }
  }

  Tensor x, weight;

 private:
  Factors factors_;
  std::vector<float> biases_;
  std::vector<double> scales_;
};

/// A matrix whose elements may lie in any order.
struct Matrix {
  const Bits* data;
  int64_t rowStep, columnStep;

  void readColumns(int64_t rows, IndexRange columns, float* target, int64_t stride) const {
    for (int64_t k = 0; k < rows; ++k) {
      readRun(data + k * rowStep + columns.first * columnStep, columnStep, columns.size(),
              target + k * stride);
    }
  }
};

Tensor linear(const Call& call, Chip chip) {
  const int64_t outputs = call.shape("weight")[0];
  const int64_t inner = call.shape("weight")[1];
  const Layer layer(call, chip, outputs);
  RawBuffer result(fp16, call.resultShape(), Unfilled{});
  if (result.size() == 0) return result.finish();
  const Bits* weight = bitsOf(layer.weight);
  const Matrix x{bitsOf(layer.x), 1, inner};
  auto* out = reinterpret_cast<Bits*>(result.bytes());
  accumulate({1, outputs, result.size() / outputs, inner,
              [&](int64_t, int64_t row, float* target) {
                readRun(weight + row * inner, 1, inner, target);
                return layer.start(row);
              },
              [&](int64_t, IndexRange columns, float* target, int64_t stride) {
                x.readColumns(inner, columns, target, stride);
              },
              [&](int64_t, int64_t row, int64_t column, std::span<const double> sums) {
                layer.write(row, sums, out + column * outputs + row, outputs);
              }});
  return result.finish();
}

/// Which element of a channel each tap reads for each place of the result.
class Taps {
 public:
  Taps(Sliding axes, bool isTransposed) : axes_(std::move(axes)), isTransposed_(isTransposed) {
    axes_.insert(axes_.begin(), 3 - axes_.size(), SlidingAxis{});
    for (const SlidingAxis& axis : axes_) {
      count *= axis.taps;
      places *= placesOf(axis);
      sources *= sourcesOf(axis);
    }
  }

  /// For each tap in turn, the source of each of `range`; negative where there is none.
  std::vector<int64_t> sourcesFor(IndexRange range) const {
    const int64_t size = range.size();
    std::vector<int64_t> found(size);
    int64_t placesAfter = places;
    for (const SlidingAxis& axis : axes_) {
      placesAfter /= placesOf(axis);
      if (axis.taps == 1 && axis.input == 1 && axis.output == 1 && axis.padBefore == 0) continue;
      const int64_t earlierTaps = std::ssize(found) / size;
      std::vector<int64_t> next(found.size() * axis.taps);
      for (int64_t i = 0; i < size; ++i) {
        const int64_t place = (range.first + i) / placesAfter % placesOf(axis);
        for (int64_t tap = 0; tap < axis.taps; ++tap) {
          const int64_t source = sourceOn(axis, place, tap);
          for (int64_t earlier = 0; earlier < earlierTaps; ++earlier) {
            const int64_t outer = found[earlier * size + i];
            next[(earlier * axis.taps + tap) * size + i] =
                outer < 0 || source < 0 ? -1 : outer * sourcesOf(axis) + source;
          }
        }
      }
      found = std::move(next);
    }
    return found;
  }

  int64_t count = 1, places = 1, sources = 1;

 private:
  int64_t placesOf(const SlidingAxis& axis) const {
    return isTransposed_ ? axis.input : axis.output;
  }
  int64_t sourcesOf(const SlidingAxis& axis) const {
    return isTransposed_ ? axis.output : axis.input;
  }
  int64_t sourceOn(const SlidingAxis& axis, int64_t place, int64_t tap) const {
    int64_t source = axis.position(place, tap);
    if (isTransposed_) {
      const int64_t distance = place - axis.position(0, tap);
      source = distance % axis.stride == 0 ? distance / axis.stride : -1;
    }
    return source < sourcesOf(axis) ? source : -1;
  }

  Sliding axes_;
  bool isTransposed_;
};

Tensor convolution(const Call& call, Chip chip) {
  const bool isTransposed = call.op().is(Op::conv_transpose);
  const Ints sizes = spatialSizes(call.shape("x"));
  const Ints kernel = spatialSizes(call.shape("weight"));
  const Taps taps(
      isTransposed ? spreadWindow(call, sizes, kernel) : slideWindow(call, sizes, kernel),
      isTransposed);
  const int64_t groups = call.integer("groups");
  const int64_t filters = call.resultShape()[1] / groups;
  const int64_t channels = call.shape("x")[1] / groups;
  const int64_t inner = channels * taps.count;
  Layer layer(call, chip, filters * groups);
  if (isTransposed) {
    layer.weight = transposed(layer.weight.reshaped({groups, channels, filters, taps.count}),
                              Shape{0, 2, 1, 3});
  }
  RawBuffer result(fp16, call.resultShape(), Unfilled{});
  const Bits* weight = bitsOf(layer.weight);
  const Bits* x = bitsOf(layer.x);
  auto* out = reinterpret_cast<Bits*>(result.bytes());
  accumulate({call.resultShape()[0] * groups, filters, taps.places, inner,
              [&](int64_t group, int64_t row, float* target) {
                const int64_t filter = group % groups * filters + row;
                readRun(weight + filter * inner, 1, inner, target);
                return layer.start(filter);
              },
              [&](int64_t group, IndexRange columns, float* target, int64_t stride) {
                const std::vector<int64_t> sources = taps.sourcesFor(columns);
                for (int64_t k = 0; k < inner; ++k, target += stride) {
                  const Bits* channel = x + (group * channels + k / taps.count) * taps.sources;
                  const int64_t* source = &sources[k % taps.count * columns.size()];
                  for (int64_t i = 0; i < columns.size(); ++i) {
                    if (source[i] >= 0) target[i] = read(channel[source[i]]);
                  }
                }
              },
              [&](int64_t group, int64_t row, int64_t column, std::span<const double> sums) {
                layer.write(group % groups * filters + row, sums,
                            out + (group * filters + row) * taps.places + column, 1);
              }});
  return result.finish();
}

Tensor matmul(const Call& call) {
  const Tensor x = call.tensor("x").to(fp16);
  const Tensor y = call.tensor("y").to(fp16);
  const bool isRow = call.rank("x") == 1;
  const bool isColumn = call.rank("y") == 1;
  return matrixProduct(isRow ? x.reshaped({1, x.size()}) : x, !isRow && call.flag("transpose_x"),
                       isColumn ? y.reshaped({y.size(), 1}) : y,
                       !isColumn && call.flag("transpose_y"))
      .reshaped(call.resultShape());
}

Tensor einsum(const Call& call) {
  const Shape order = call.rank("values") == 3 ? Shape{1, 0, 2} : Shape{0, 2, 1, 3};
  return transposed(matrixProduct(transposed(call.tensor("values", 0), order), false,
                                  transposed(call.tensor("values", 1), order), false),
                    order);
}

}  // namespace

Factors factorsOf(const Operation& op, Chip chip) {
  if (!codedWeightOf(op)) return Factors::halves;
  if (scaleOfCodes(*op.operand("x"))) return Factors::codes;
  // An M1 is said to expand its weights beforehand.
  return chip == Chip::h13 ? Factors::halves : Factors::weightCodes;
}

Tensor product(const Call& call, Chip chip) {
  switch (call.op().kind()) {
    case Op::linear: return linear(call, chip);
    case Op::matmul: return matmul(call);
    case Op::einsum: return einsum(call);
    default: return convolution(call, chip);
  }
}

Tensor matrixProduct(const Tensor& x, bool transposeX, const Tensor& y, bool transposeY) {
  const auto batchOf = [](const Tensor& t) { return Ints(t.shape()).first(t.shape().size() - 2); };
  const Shape batch = *broadcastShapes(batchOf(x), batchOf(y));
  const int64_t rows = x.shape().end()[transposeX ? -1 : -2];
  const int64_t inner = x.shape().end()[transposeX ? -2 : -1];
  const int64_t columns = y.shape().end()[transposeY ? -2 : -1];
  Shape shape = batch;
  shape.insert(shape.end(), {rows, columns});
  RawBuffer result(fp16, shape, Unfilled{});
  const Shape stridesX = broadcastStrides(batchOf(x), batch);
  const Shape stridesY = broadcastStrides(batchOf(y), batch);
  const Bits* left = bitsOf(x);
  const Bits* right = bitsOf(y);
  auto* out = reinterpret_cast<Bits*>(result.bytes());
  accumulate({elementCount(batch), rows, columns, inner,
              [&](int64_t i, int64_t row, float* target) {
                const Bits* matrix = left + offsetOf(i, batch, stridesX) * rows * inner;
                readRun(matrix + row * (transposeX ? 1 : inner), transposeX ? rows : 1, inner,
                        target);
                return 0.0F;
              },
              [&](int64_t i, IndexRange range, float* target, int64_t stride) {
                const Matrix matrix{right + offsetOf(i, batch, stridesY) * inner * columns,
                                    transposeY ? 1 : columns, transposeY ? inner : 1};
                matrix.readColumns(inner, range, target, stride);
              },
              [&](int64_t i, int64_t row, int64_t column, std::span<const double> sums) {
                writeRun(sums, out + (i * rows + row) * columns + column, 1);
              }});
  return result.finish();
}

}  // namespace milane::target::sim
