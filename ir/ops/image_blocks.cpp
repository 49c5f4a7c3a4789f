// Ops that cut images, [batch, channels, height, width], into blocks of pixels and move the places
// within a block to the batch or channel axis, or back. Each is a transposition of six axes.
#include <array>

#include "ir/schema/call.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::ir {
namespace {

/// An image's axes, once its height and width are split by the block's.
enum SplitAxis : std::uint8_t { batch, channel, row, rowInBlock, column, columnInBlock };

/// Where the places within a block go.
struct Packing {
  std::array<int64_t, 6> order;
  /// The axis of the four that they join.
  int64_t axis;
  /// The parameter that gives the block's size.
  std::string_view block;
};

constexpr Packing beforeBatch{
    {rowInBlock, columnInBlock, batch, channel, row, column}, batch, "block_shape"};
constexpr Packing beforeChannel{
    {batch, rowInBlock, columnInBlock, channel, row, column}, channel, "block_size"};
constexpr Packing shuffled{
    {batch, channel, rowInBlock, columnInBlock, row, column}, channel, "upscale_factor"};
constexpr Packing unshuffled{shuffled.order, channel, "downscale_factor"};

/// The block's height and width.
Shape blockOf(const Call& call, std::string_view param) {
  call.requireAtLeast(param, 1);
  if (call.rank(param) == 0) return {call.integer(param), call.integer(param)};
  call.requireShape(param, Shape{2});
  return call.integers(param);
}

/// Top, bottom, left and right: `paddings` or `crops`, or zeros for an op that has neither.
Shape marginsOf(const Call& call, std::string_view param) {
  if (!call.has(param)) return {0, 0, 0, 0};
  call.requireShape(param, Shape{2, 2});
  call.requireAtLeast(param, 0);
  return call.integers(param);
}

/// What `margins` leave of an image of shape `image`.
Window inside(const Shape& image, Ints margins) {
  return Window::whole(image)
      .slice(2, margins[0], image[2] - margins[0] - margins[1])
      .slice(3, margins[2], image[3] - margins[2] - margins[3]);
}

template <const Packing& packing>
Type inferPack(const Call& call) {
  const Shape block = blockOf(call, packing.block);
  const Shape margins = marginsOf(call, "paddings");
  Type result = call.type("x");
  result.shape[packing.axis] = multiplySizes(result.shape[packing.axis], elementCount(block));
  for (int64_t i : {0, 1}) {
    if (result.shape[2 + i] == unknownSize) continue;
    const int64_t padded = result.shape[2 + i] + margins[2 * i] + margins[2 * i + 1];
    if (padded % block[i] != 0) {
      call.fail(packing.block, Code::shapeMismatch,
                "the {}{} of 'x' must be a multiple of the block's, {}, but is {}",
                call.has("paddings") ? "padded " : "", i == 0 ? "height" : "width", block[i],
                padded);
    }
    result.shape[2 + i] = padded / block[i];
  }
  return result;
}

template <const Packing& packing>
Type inferUnpack(const Call& call) {
  const Shape block = blockOf(call, packing.block);
  const Shape margins = marginsOf(call, "crops");
  Type result = call.type("x");
  if (int64_t& packed = result.shape[packing.axis]; packed != unknownSize) {
    if (packed % elementCount(block) != 0) {
      call.fail(packing.block, Code::shapeMismatch,
                "the {} of 'x' must be a multiple of the block's {} by {} pixels, but is {}",
                packing.axis == batch ? "batch size" : "channel count", block[0], block[1], packed);
    }
    packed /= elementCount(block);
  }
  for (int64_t i : {0, 1}) {
    if (result.shape[2 + i] == unknownSize) continue;
    const int64_t full = result.shape[2 + i] * block[i];
    const int64_t cropped = margins[2 * i] + margins[2 * i + 1];
    if (cropped > full) {
      call.fail("crops", Code::argumentValue, "'crops' takes {} from a {} of only {}", cropped,
                i == 0 ? "height" : "width", full);
    }
    result.shape[2 + i] = full - cropped;
  }
  return result;
}

/// Splits an image into six axes, in the order of `packing`. `packed` is its shape once packed.
Window blocksOf(Ints packed, Ints block, const Packing& packing) {
  Shape split{packed[0], packed[1], packed[2], block[0], packed[3], block[1]};
  split[packing.axis] /= elementCount(block);
  return {permuted(split, packing.order), permuted(denseStrides(split), packing.order)};
}

template <const Packing& packing>
Tensor evaluatePack(const Call& call) {
  const Shape& packed = call.resultShape();
  if (elementCount(packed) == 0) return Tensor::zeros(call.dtype("x"), packed);
  const Shape block = blockOf(call, packing.block);
  Tensor image = call.tensor("x");
  if (image.size() != elementCount(packed)) {
    const Shape padded{image.shape()[0], packed[1], packed[2] * block[0], packed[3] * block[1]};
    image = overwrite(Tensor::zeros(image.dtype(), padded),
                      inside(padded, marginsOf(call, "paddings")), image);
  }
  const Window blocks = blocksOf(packed, block, packing);
  RawBuffer result(image.dtype(), packed);
  copyWindow(image.bytes().data(), blocks, result.bytes(), Window::whole(blocks.shape),
             byteSize(image.dtype(), 1));
  return result.finish();
}

template <const Packing& packing>
Tensor evaluateUnpack(const Call& call) {
  const Tensor& x = call.tensor("x");
  const Shape& wanted = call.resultShape();
  if (elementCount(wanted) == 0) return Tensor::zeros(x.dtype(), wanted);
  const Shape block = blockOf(call, packing.block);
  const Shape full{wanted[0], wanted[1], x.shape()[2] * block[0], x.shape()[3] * block[1]};
  const Window blocks = blocksOf(x.shape(), block, packing);
  RawBuffer image(x.dtype(), full);
  copyWindow(x.bytes().data(), Window::whole(blocks.shape), image.bytes(), blocks,
             byteSize(x.dtype(), 1));
  if (full == wanted) return image.finish();
  return extract(image.finish(), inside(full, marginsOf(call, "crops")));
}

Declaration declareOnImage(OpTable& ops, Op op, std::string_view doc, Opset since = Opset::ios15) {
  return ops.declare(op, doc, since).where(T, floats).param(input("x", T).rank(4));
}

}  // namespace

void declareImageBlockOps(OpTable& ops) {
  declareOnImage(ops, Op::space_to_depth,
                 "Makes each square of `block_size` pixels a side into one pixel, which holds all "
                 "the channels of the square's first pixel, then those of the next.")
      .param(scalar("block_size", int32))
      .infer(inferPack<beforeChannel>)
      .evaluate(evaluatePack<beforeChannel>)
      .movesElements()
      .trustedOnAne();

  declareOnImage(ops, Op::depth_to_space,
                 "Spreads each pixel over a square of `block_size` pixels a side, undoing "
                 "`space_to_depth`.")
      .param(scalar("block_size", int32))
      .infer(inferUnpack<beforeChannel>)
      .evaluate(evaluateUnpack<beforeChannel>)
      .movesElements()
      .trustedOnAne();

  declareOnImage(ops, Op::pixel_shuffle,
                 "Spreads each pixel over a square of `upscale_factor` pixels a side. Neighbouring "
                 "channels of `x` fill the square in one channel of the result.")
      .param(scalar("upscale_factor", int32))
      .infer(inferUnpack<shuffled>)
      .evaluate(evaluateUnpack<shuffled>)
      .movesElements()
      .trustedOnAne();

  declareOnImage(ops, Op::pixel_unshuffle,
                 "Makes each square of `downscale_factor` pixels a side into one pixel, undoing "
                 "`pixel_shuffle`.",
                 Opset::ios16)
      .param(scalar("downscale_factor", DType::uint32))
      .infer(inferPack<unshuffled>)
      .evaluate(evaluatePack<unshuffled>)
      .movesElements()
      .trustedOnAne();

  declareOnImage(ops, Op::space_to_batch,
                 "Pads `x` with zeros and cuts it into blocks of `block_shape`. Each place in a "
                 "block gives a batch of smaller images, and the result joins these batches.")
      .param(integers("block_shape"))
      .param(constant("paddings", int32).rank(2))
      .infer(inferPack<beforeBatch>)
      .evaluate(evaluatePack<beforeBatch>)
      .trustedOnAne();

  declareOnImage(
      ops, Op::batch_to_space,
      "Weaves batches of images into blocks of `block_shape`, then takes `crops` off the "
      "edges, undoing `space_to_batch`.")
      .param(integers("block_shape"))
      .param(constant("crops", int32).rank(2))
      .infer(inferUnpack<beforeBatch>)
      .evaluate(evaluateUnpack<beforeBatch>)
      .movesElements()
      .trustedOnAne();
}

}  // namespace milane::ir
