// Constants that are stored as palettes, sparsely, or scaled block by block. Inference reads no
// weights, so whatever depends on them is checked by the kernels.
#include "ir/tensor/kernels/compression.h"

#include <memory>

#include "ir/schema/call.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::ir {
namespace {

constexpr DTypeSet storedTypes = floats | DType::int8 | DType::uint8;
constexpr DTypeSet storedTypesAndNibbles = storedTypes | DType::int4 | DType::uint4;
constexpr DTypeSet indexTypes{DType::uint1, DType::uint2, DType::uint3,
                              DType::uint4, DType::uint6, DType::uint8};

int64_t valueCount(DType dtype) { return int64_t{1} << bitWidth(dtype); }

/// Fails unless the first sizes of `param`, which has `extra` more axes, cut `data` into blocks.
void checkBlocks(const Call& call, std::string_view data, std::string_view param, int64_t extra) {
  const Shape& sizes = call.shape(data);
  const Shape& blocks = call.shape(param);
  if (rankOf(blocks) != rankOf(sizes) + extra) {
    call.fail(param, Code::shapeMismatch,
              "'{}' must have rank {} for '{}' of shape {}, but has shape {}", param,
              rankOf(sizes) + extra, data, shapeText(sizes), shapeText(blocks));
  }
  for (int64_t axis = 0; axis < rankOf(sizes); ++axis) {
    if (compatible(sizes[axis], blocks[axis])) continue;
    if (blocks[axis] > 0 && sizes[axis] % blocks[axis] == 0) continue;
    call.fail(param, Code::shapeMismatch,
              "'{}' of shape {} must cut '{}' of shape {} into equal blocks, but {} does not "
              "divide {}",
              param, shapeText(blocks), data, shapeText(sizes), blocks[axis], sizes[axis]);
  }
}

/// The argument `values`, spread over `mask`.
Tensor densified(const Call& call, std::string_view values, const Tensor& mask) {
  call.requireShape(values, Shape{countOnes(mask)}, "to give a value for each 1 in the mask");
  return spreadOver(call.tensor(values), mask);
}

// Before ios18, indices and masks are packed into a vector of bytes, and `shape` is an argument.

/// The shape of the elements of type `dtype` that the bytes of `param` hold.
Shape packedShape(const Call& call, std::string_view param, DType dtype) {
  if (call.shape("shape")[0] > limits::rank) {
    call.fail("shape", Code::limitExceeded, "'shape' may have {} entries, but has {}", limits::rank,
              call.shape("shape")[0]);
  }
  Shape shape = call.integers("shape");
  if (const auto reason = exceededLimit(shape)) {
    call.fail("shape", Code::limitExceeded, "the result's {}", *reason);
  }
  call.requireShape(param, Shape{byteSize(dtype, elementCount(shape))},
                    fmt::format("to hold {} packed", Type(dtype, shape)));
  return shape;
}

Tensor unpacked(const Call& call, std::string_view param, DType dtype) {
  const Tensor& packed = call.tensor(param);
  return Tensor::view(dtype, call.resultShape(), packed.bytes(), std::make_shared<Tensor>(packed));
}

DType packedIndexType(const Call& call) {
  const int64_t entries = call.shape("lut")[0];
  if (entries == unknownSize) throw NotKnown{};
  for (DType dtype : {DType::uint1, DType::uint2, DType::uint4, DType::uint6, DType::uint8}) {
    if (valueCount(dtype) == entries) return dtype;
  }
  call.fail("lut", Code::shapeMismatch, "'lut' must have 2, 4, 16, 64 or 256 entries, but has {}",
            entries);
}

Type inferPackedLut(const Call& call) {
  return {call.dtype("lut"), packedShape(call, "indices", packedIndexType(call))};
}

Tensor evaluatePackedLut(const Call& call) {
  const Tensor indices = unpacked(call, "indices", packedIndexType(call));
  return take(call.tensor("lut"), indices.values<int64_t>(), indices.shape());
}

Type inferPackedSparse(const Call& call) {
  return {call.dtype("nonzero_data"), packedShape(call, "mask", DType::uint1)};
}

Tensor evaluatePackedSparse(const Call& call) {
  return densified(call, "nonzero_data", unpacked(call, "mask", DType::uint1));
}

// Palettes.

int64_t vectorAxis(const Call& call) {
  return call.has("vector_axis") ? call.axis("vector_axis", call.rank("lut") - 2) : 0;
}

/// The shape that `lut` expands indices to, which have the shape of `places` and the element type
/// of `indices`.
Shape lookedUpShape(const Call& call, std::string_view places, std::string_view indices) {
  checkBlocks(call, places, "lut", 2);
  Shape shape = call.shape(places);
  const int64_t entries = call.shape("lut")[shape.size()];
  const int64_t length = call.shape("lut").back();
  if (!compatible(entries, valueCount(call.dtype(indices)))) {
    call.fail("lut", Code::shapeMismatch,
              "'lut' must have {} entries in each palette for {} indices, but has {}",
              valueCount(call.dtype(indices)), call.dtype(indices), entries);
  }
  if (length == 0) {
    call.fail("lut", Code::shapeMismatch,
              "the entries of 'lut' must not be empty, but it has shape {}",
              shapeText(call.shape("lut")));
  }
  if (call.has("vector_axis")) {
    int64_t& size = shape[vectorAxis(call)];
    size = multiplySizes(size, length);
  } else if (!compatible(length, 1)) {
    call.fail("lut", Code::missingArgument,
              "the entries of 'lut' are vectors of {}, so 'vector_axis' must be given", length);
  }
  return shape;
}

Type inferLut(const Call& call) {
  return {call.dtype("lut"), lookedUpShape(call, "indices", "indices")};
}

Tensor evaluateLut(const Call& call) {
  return lookUp(call.tensor("indices"), call.tensor("lut"), vectorAxis(call));
}

Types inferSparseLut(const Call& call) {
  const Shape mask = lookedUpShape(call, "indices_mask", "indices_nonzero_data");
  const int64_t count =
      multiplySizes(call.shape("indices_nonzero_data")[0], call.shape("lut").back());
  return {Type(DType::uint1, mask), Type(call.dtype("lut"), {count})};
}

Data evaluateSparseLut(const Call& call) {
  const Tensor& places = call.tensor("indices_mask");
  const Tensor& lut = call.tensor("lut");
  const int64_t axis = vectorAxis(call);
  const Tensor dense = lookUp(densified(call, "indices_nonzero_data", places), lut, axis);

  Window repeated = Window::whole(places.shape());
  repeated.shape.insert(repeated.shape.begin() + axis + 1, lut.shape().back());
  repeated.strides.insert(repeated.strides.begin() + axis + 1, 0);
  const Tensor mask = extract(places, repeated).reshaped(dense.shape());
  return {mask, keptBy(dense, mask)};
}

// Scales for blocks.

/// Checks `scale` and `offset` for data with the shape of `places` and the element type of `data`.
void checkShiftScale(const Call& call, std::string_view places, std::string_view data) {
  checkBlocks(call, places, "scale", 0);
  if (!call.has("offset")) return;
  call.requireShape("offset", call.shape("scale"), "like 'scale'");
  if (!isFloat(call.dtype("offset")) && call.dtype("offset") != call.dtype(data)) {
    call.fail("offset", Code::argumentType, "'offset' must be a float, or {} like '{}', but is {}",
              call.dtype(data), data, call.dtype("offset"));
  }
}

Tensor shiftedAndScaled(const Call& call, const Tensor& data) {
  return dequantised(
      data, call.tensor("scale"),
      call.has("offset") ? call.tensor("offset") : Tensor::zeros(fp32, call.shape("scale")));
}

Type inferShiftScale(const Call& call) {
  checkShiftScale(call, "data", "data");
  return {call.dtype("scale"), call.shape("data")};
}

Types inferSparseShiftScale(const Call& call) {
  checkShiftScale(call, "data_mask", "nonzero_data");
  return {call.type("data_mask"), Type(call.dtype("scale"), call.shape("nonzero_data"))};
}

Data evaluateSparseShiftScale(const Call& call) {
  const Tensor& mask = call.tensor("data_mask");
  return {mask, keptBy(shiftedAndScaled(call, densified(call, "nonzero_data", mask)), mask)};
}

void declarePalettes(OpTable& ops) {
  ops.declare(Op::constexpr_lut_to_dense,
              "A constant of shape `shape` whose elements are entries of `lut`. The bytes of "
              "`indices` hold as many bits for each as the length of `lut` needs, lowest first.",
              Opset::ios16)
      .where(T, storedTypes)
      .param(constant("indices", DType::uint8).rank(1))
      .param(constant("lut", T).rank(1))
      .param(constant("shape", DType::uint32).rank(1))
      .infer(inferPackedLut)
      .evaluate(evaluatePackedLut)
      .compressed()
      .takesAttributes()
      .revise(Opset::ios18)
      .doc(
          "A constant whose elements `indices` picks from `lut`, which is [blocks..., entries, "
          "length]: a palette for each block of `indices`. Entries longer than 1 lie along "
          "`vector_axis`.")
      .without("shape")
      .param(constant("indices", indexTypes).rankAtLeast(1))
      .param(constant("lut", T))
      .param(scalar("vector_axis", int32).optional())
      .infer(inferLut)
      .evaluate(evaluateLut)
      .takesAttributes(false);

  ops.declare(Op::constexpr_lut_to_sparse,
              "`constexpr_lut_to_dense` on sparse indices. Gives the mask and the values that "
              "`constexpr_sparse_to_dense` takes.",
              Opset::ios18)
      .where(T, storedTypes)
      .param(constant("indices_mask", DType::uint1).rankAtLeast(1))
      .param(constant("indices_nonzero_data", indexTypes).rank(1))
      .param(constant("lut", T))
      .param(scalar("vector_axis", int32).optional())
      .infer(2, inferSparseLut)
      .evaluate(evaluateSparseLut)
      .compressed();
}

void declareBlockScales(OpTable& ops) {
  ops.declare(Op::constexpr_blockwise_shift_scale,
              "The constant `scale * (data - offset)`, where `scale` and `offset` have one element "
              "for each of the equal blocks that they cut `data` into.",
              Opset::ios18)
      .where(T, floats)
      .param(constant("data", storedTypesAndNibbles).rankAtLeast(1))
      .param(constant("scale", T))
      .param(constant("offset", storedTypesAndNibbles).optional())
      .infer(inferShiftScale)
      .evaluate([](const Call& call) { return shiftedAndScaled(call, call.tensor("data")); })
      .compressed();

  ops.declare(Op::constexpr_sparse_blockwise_shift_scale,
              "`constexpr_blockwise_shift_scale` on sparse data. Gives the mask and the values "
              "that `constexpr_sparse_to_dense` takes.",
              Opset::ios18)
      .where(T, floats)
      .param(constant("data_mask", DType::uint1).rankAtLeast(1))
      .param(constant("nonzero_data", storedTypesAndNibbles).rank(1))
      .param(constant("scale", T))
      .param(constant("offset", storedTypesAndNibbles).optional())
      .infer(2, inferSparseShiftScale)
      .evaluate(evaluateSparseShiftScale)
      .compressed();
}

}  // namespace

void declareCompressedConstants(OpTable& ops) {
  declarePalettes(ops);
  declareBlockScales(ops);

  ops.declare(Op::constexpr_sparse_to_dense,
              "A constant of shape `shape` with `nonzero_data`, in order, where the bits of `mask` "
              "are 1, and 0 elsewhere. Each byte is read from its lowest bit.",
              Opset::ios16)
      .where(T, storedTypes)
      .param(constant("nonzero_data", T).rank(1))
      .param(constant("mask", DType::uint8).rank(1))
      .param(constant("shape", DType::uint32).rank(1))
      .infer(inferPackedSparse)
      .evaluate(evaluatePackedSparse)
      .compressed()
      .takesAttributes()
      .revise(Opset::ios18)
      .doc("A constant with `nonzero_data`, in order, where `mask` is 1, and 0 elsewhere.")
      .where(T, storedTypesAndNibbles)
      .without("shape")
      .param(constant("mask", DType::uint1).rankAtLeast(1))
      .infer([](const Call& call) { return Type(call.dtype("nonzero_data"), call.shape("mask")); })
      .evaluate(
          [](const Call& call) { return densified(call, "nonzero_data", call.tensor("mask")); })
      .takesAttributes(false);

  ops.declare(Op::constexpr_cast, "An fp32 constant that is stored as fp16.", Opset::ios16)
      .param(constant("source_val", fp16))
      .param(choice("output_dtype", {"fp32"}))
      .infer([](const Call& call) { return Type(fp32, call.shape("source_val")); })
      .evaluate([](const Call& call) { return call.tensor("source_val"); })
      .compressed()
      .takesAttributes()
      .revise(Opset::ios18)
      .takesAttributes(false);
}

}  // namespace milane::ir
