// Quantised tensors, and products of them. A constant stays as narrow as the file has it.
#include <llvm/ADT/STLExtras.h>

#include "grammar/onnx/operators.h"
#include "grammar/onnx/ops/window.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::grammar::onnx {
namespace {

/// A scale and a zero point, for a whole tensor, for each place along an axis, or for blocks.
struct Quantization {
  /// `zero` may be null.
  Term scale, zero;
  int64_t axis = 1, blockSize = 0;

  bool isWhole() const { return elementCount(scale.shape()) == 1 && blockSize == 0; }
  bool isConstant() const { return scale->constant() && (!zero || zero->constant()); }

  /// `part` is the scale or the zero point. Gives it the rank of `x`.
  Term aligned(const Term& part, const Term& x) const {
    if (elementCount(part.shape()) == 1) return part.reshape(Shape(x.rank(), 1));
    return part.rank() == 1 && blockSize == 0 ? part.along(x.axis(axis), x.rank()) : part;
  }

  /// The same in fp32, with an element for each of a block.
  Term spread(const Term& part, const Term& x) const {
    const Term floats = aligned(part.cast(fp32), x);
    if (blockSize == 0 || elementCount(part.shape()) == 1) return floats;
    return floats.gather(axis, countTo(x.size(axis)) / static_cast<double>(blockSize));
  }

  /// For MIL's own `quantize` and `dequantize`, if they take these.
  std::optional<Arguments> arguments(const Term& x, DType narrow) const {
    if (!isConstant() || blockSize != 0 || scale.rank() > 1 ||
        (narrow != DType::int8 && narrow != DType::uint8))
      return std::nullopt;
    const Shape shape = isWhole() ? Shape() : scale.shape();
    Arguments all{{"input", x}, {"scale", scale.reshape(shape)}};
    if (zero) all.emplace_back("zero_point", zero.reshape(shape));
    if (!isWhole()) all.emplace_back("axis", x.axis(axis));
    return all;
  }
};

bool isNarrowConstant(const Term& x) {
  return x->constant() && x.rank() > 0 && isInteger(x.dtype()) && bitWidth(x.dtype()) <= 8;
}

/// In the type of the scale.
Term dequantized(const Term& x, const Quantization& by) {
  Emitter& emitter = x.emitter();
  const bool isStored = isNarrowConstant(x) && by.isConstant() &&
                        (by.blockSize == 0 || x.extent(by.axis) % by.blockSize == 0);
  if (const Tensor* aligned = isStored ? by.aligned(by.scale, x)->constant() : nullptr) {
    const Tensor scale = *aligned;
    Arguments arguments{{"data", x}, {"scale", scale}};
    const Tensor zero = by.zero ? *by.zero->constant() : Tensor();
    if (llvm::any_of(zero.values<int>(), std::identity()))
      arguments.emplace_back(
          "offset", zero.size() == 1
                        ? broadcastTo(zero.reshaped({}).to(int32), scale.shape()).to(zero.dtype())
                        : zero.reshaped(scale.shape()));
    return emitter.make(Op::constexpr_blockwise_shift_scale, arguments);
  }
  if (const auto arguments = by.arguments(x, x.dtype()))
    return emitter.make(Op::dequantize, *arguments);
  const Term centred = by.zero ? x.cast(fp32) - by.spread(by.zero, x) : x.cast(fp32);
  return (centred * by.spread(by.scale, x)).cast(by.scale.dtype());
}

Term quantized(const Term& x, const Quantization& by, DType narrow) {
  if (auto arguments = by.arguments(x, narrow); arguments && x.dtype() == by.scale.dtype()) {
    arguments->emplace_back("output_dtype", toString(narrow));
    return x.emitter().make(Op::quantize, *arguments);
  }
  const Term steps = (x.cast(fp32) / by.spread(by.scale, x)).apply(Op::round);
  const Term moved = by.zero ? steps + by.spread(by.zero, x) : steps;
  return clamp(moved, lowestValue(narrow), highestValue(narrow)).cast(narrow);
}

Quantization quantizationOf(const Node& node) {
  const int64_t blockSize = node.integer("block_size", 0);
  node.require(blockSize >= 0, "'block_size' must not be negative");
  node.require(isFloat(node[1].dtype()), "its scale must be a float");
  return {node[1], node.optional(2), node.integer("axis", 1), blockSize};
}

Results dequantizeLinear(const Node& node) {
  return dequantized(node[0], quantizationOf(node))
      .cast(node.type("output_dtype", node[1].dtype()));
}

Results quantizeLinear(const Node& node) {
  node.ignore({"saturate", "precision"});
  const DType narrow = node.type("output_dtype", node.has(2) ? node[2].dtype() : DType::uint8);
  if (bitWidth(narrow) < 8 || !isInteger(narrow))
    node.refuse(fmt::format("a result of {}", narrow));
  return quantized(node[0], quantizationOf(node), narrow);
}

Results dynamicQuantizeLinear(const Node& node) {
  const Term x = node[0], all = x.flat();
  const Term least = minimum(all.reduce(Op::reduce_min, {0}, false), 0);
  const Term range = maximum(all.reduce(Op::reduce_max, {0}, false), 0) - least;
  const Term scale = select(equal(range, 0), 1, range / 255);
  const Term zero = clamp((0 - least / scale).apply(Op::round), 0, 255);
  return {quantized(x, {scale, zero}, DType::uint8), scale, zero.cast(DType::uint8)};
}

/// `x` less its zero point, which may be null, in fp32.
Term centred(const Term& x, const Term& zero, int64_t axis) {
  const Shape sizes = zero ? zero.shape() : Shape();
  if (isNarrowConstant(x) && (!zero || zero->constant()))
    return dequantized(x,
                       {x.emitter().term(broadcastTo(scalarTensor(fp32, 1), sizes)), zero, axis});
  return zero ? x.cast(fp32) - Quantization{zero, zero, axis}.spread(zero, x) : x.cast(fp32);
}

/// Exact in int32. A Cast of it, which is what follows in real models, gets it from floats instead.
Results integerProduct(const Node& node) {
  const Term a = centred(node[0], node.optional(2), -2), b = centred(node[1], node.optional(3), -1);
  const Term exact = matmul(a.cast(int32), b.cast(int32));
  node.emitter().asFloat[exact] = matmul(a, b);
  return exact;
}

Results integerConvolution(const Node& node) {
  const Term sums = convolve(node, centred(node[0], node.optional(2), 1),
                             centred(node[1], node.optional(3), 0), {});
  const Term whole = sums.cast(int32);
  node.emitter().asFloat[whole] = sums;
  return whole;
}

/// The input at `first`, which its scale and zero point follow.
Term operandAt(const Node& node, int64_t first, int64_t axis) {
  return dequantized(node[first], {node[first + 1].cast(fp32), node.optional(first + 2), axis});
}

Term requantized(const Node& node, const Term& result, int64_t axis) {
  return quantized(result, {node[6].cast(fp32), node[7], axis}, node[7].dtype());
}

Results quantizedProduct(const Node& node) {
  return requantized(node, matmul(operandAt(node, 0, -2), operandAt(node, 3, -1)), -1);
}

Results quantizedConvolution(const Node& node) {
  const Term bias =
      node.has(8) ? node[8].cast(fp32) * (node[1].flat() * node[4].flat()).cast(fp32) : Term();
  return requantized(node, convolve(node, operandAt(node, 0, 1), operandAt(node, 3, 0), bias), 1);
}

/// The bytes of a constant input as a matrix of `rows`, with elements of `dtype`.
Tensor unpacked(const Node& node, int64_t input, int64_t rows, DType dtype) {
  const Tensor bytes = node.constant(input);
  node.require(bytes.dtype() == DType::uint8 && bytes.size() > 0 && bytes.size() % rows == 0,
               "input {} must hold bytes for each of {} rows", input + 1, rows);
  const Tensor elements = Tensor::view(dtype, {rows, bytes.size() / rows * 8 / bitWidth(dtype)},
                                       bytes.bytes(), std::make_shared<Tensor>(bytes));
  return dtype == DType::uint2 ? elements.to(DType::uint4) : elements;
}

Results productWithPackedWeight(const Node& node) {
  node.ignore({"accuracy_level"});
  const int64_t inner = node.count("K"), rows = node.count("N"),
                blockSize = node.count("block_size");
  const int64_t bits = node.integer("bits", 4), blocks = (inner + blockSize - 1) / blockSize;
  if (bits != 2 && bits != 4 && bits != 8) node.refuse(fmt::format("weights of {} bits", bits));
  if (node.has(4)) node.refuse("'g_idx'");
  const DType stored = bits == 2 ? DType::uint2 : bits == 4 ? DType::uint4 : DType::uint8;
  const Tensor codes = unpacked(node, 1, rows, stored);
  const int64_t padded = blocks * blockSize;
  node.require(codes.shape()[1] == padded, "its weight must have {} elements in a row, but has {}",
               padded, codes.shape()[1]);
  const Term scale = node[2].reshape(Shape{rows, blocks});
  Tensor zero = broadcastTo(scalarTensor(int32, 1 << (bits - 1)), {rows, blocks}).to(codes.dtype());
  if (node.has(3) && isFloat(node[3].dtype())) {
    zero = node.constant(3).reshaped({rows, blocks});
  } else if (node.has(3)) {
    // Each row starts on a whole byte.
    const Term whole = node.emitter().term(unpacked(node, 3, rows, stored).to(int32));
    zero = whole.slice(1, 0, blocks).known().value_or(Tensor()).to(codes.dtype());
  }
  const Term weight = node.emitter().make(Op::constexpr_blockwise_shift_scale,
                                          {{"data", codes}, {"scale", scale}, {"offset", zero}});
  const Term x =
      padded == inner ? node[0] : node[0].apply(Op::pad, {{"pad", Shape{0, padded - inner}}});
  return x.apply(Op::linear, {{"weight", weight}, {"bias", node.optional(5)}});
}

}  // namespace

Operators quantizationOperators() {
  static constexpr Operator all[] = {
      {"ConvInteger", integerConvolution, "Sums are exact up to 2^24"},
      {"DequantizeLinear", dequantizeLinear, "No 8-bit or 4-bit floats"},
      {"DynamicQuantizeLinear", dynamicQuantizeLinear},
      {"MatMulInteger", integerProduct},
      {"QLinearConv", quantizedConvolution},
      {"QLinearMatMul", quantizedProduct},
      {"QuantizeLinear", quantizeLinear, "To integers of 8 or 16 bits"},
      {"DequantizeLinear", dequantizeLinear, {}, microsoft},
      {"MatMulNBits", productWithPackedWeight, "No `g_idx`", microsoft},
      {"QuantizeLinear", quantizeLinear, "To integers of 8 or 16 bits", microsoft},
  };
  return all;
}

}  // namespace milane::grammar::onnx
