// Ops that sample images, [batch, channels, height, width], at places that a tensor gives.
#include <algorithm>
#include <cmath>
#include <functional>

#include "ir/ops/sampling_grid.h"
#include "ir/schema/call.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/sampling.h"

namespace milane::ir {
namespace {

// resample and affine.

Sampling samplingOf(const Call& call) {
  const std::string_view mode = call.text("padding_mode");
  return {.border = mode == "constant"     ? Border::filled
                    : mode == "border"     ? Border::clamped
                    : mode == "reflection" ? Border::reflected
                                           : Border::symmetric,
          .fill = static_cast<float>(call.real("padding_value")),
          .isNearest = call.text("sampling_mode") == "nearest"};
}

/// Turns coordinates along one axis of `x` into positions in pixels.
class ToPixels {
 public:
  ToPixels(const Call& call, int64_t axis) {
    const std::string_view mode = call.text("coordinates_mode");
    if (mode == "unnormalized") return;
    const auto size = static_cast<double>(call.shape("x")[axis]);
    scale_ = call.flag("align_corners") ? size - 1 : size;
    shift_ = call.flag("align_corners") ? 0 : -0.5;
    if (mode == "normalized_zero_to_one") return;
    scale_ /= 2;
    shift_ += scale_;
  }

  double operator()(double coordinate) const { return coordinate * scale_ + shift_; }

 private:
  double scale_ = 1;
  double shift_ = 0;
};

Type inferResample(const Call& call) {
  const Shape& x = call.shape("x");
  const Shape& at = call.shape("coordinates");
  call.requireShape("coordinates", Shape{x[0], at[1], at[2], 2},
                    fmt::format("for 'x' of shape {}", shapeText(x)));
  return sampledFromX(call, {call.dtype("x"), {refined(x[0], at[0]), x[1], at[1], at[2]}});
}

Tensor evaluateResample(const Call& call) {
  const Elements<double> coordinates(call.tensor("coordinates"));
  const Shape& shape = call.resultShape();
  const ToPixels toRow(call, 2);
  const ToPixels toColumn(call, 3);
  return sampleImages(call.tensor("x"), shape, samplingOf(call), std::identity(),
                      [&](int64_t image, int64_t row, int64_t column) {
                        const int64_t at = 2 * ((image * shape[2] + row) * shape[3] + column);
                        return Point{toRow(coordinates[at + 1]), toColumn(coordinates[at])};
                      });
}

Type inferAffine(const Call& call) {
  const Shape& x = call.shape("x");
  const bool isShared = call.shape("transform_matrix")[0] == 1;
  call.requireShape("transform_matrix", Shape{isShared ? 1 : x[0], 6},
                    fmt::format("for 'x' of shape {}", shapeText(x)));
  if (call.real("padding_value") != 0) {
    call.fail("padding_value", Code::argumentValue, "'padding_value' must be 0, but is {}",
              call.real("padding_value"));
  }
  return sampledFromX(call, withImageSize(call, "output_height", "output_width"));
}

Tensor evaluateAffine(const Call& call) {
  const Elements<double> matrices(call.tensor("transform_matrix"));
  const Shape& shape = call.resultShape();
  const ToPixels toRow(call, 2);
  const ToPixels toColumn(call, 3);
  const auto normalised = [isAligned = call.flag("align_corners")](int64_t index, int64_t size) {
    const int64_t span = isAligned && size > 1 ? size - 1 : size;
    return static_cast<double>(2 * index + 1 - size) / static_cast<double>(span);
  };
  return sampleImages(call.tensor("x"), shape, samplingOf(call), std::identity(),
                      [&](int64_t image, int64_t row, int64_t column) {
                        const double* m = matrices.data() + (matrices.size() == 6 ? 0 : 6 * image);
                        const double u = normalised(column, shape[3]);
                        const double v = normalised(row, shape[2]);
                        return Point{toRow(m[3] * u + m[4] * v + m[5]),
                                     toColumn(m[0] * u + m[1] * v + m[2])};
                      });
}

// crop_resize.

/// The positions of a box's first and last pixel along one axis, in either order.
struct Extent {
  double start, end;

  double sample(Grid grid, int64_t index, int64_t count) const {
    const double length = std::abs(end - start);
    const double offset = grid(static_cast<double>(index), static_cast<double>(count), length);
    // The far end is given exactly, since a sample just beyond the image would be padding.
    return offset >= length ? end : start + std::copysign(std::max(offset, 0.0), end - start);
  }
};

struct Crop {
  int64_t image;
  Extent rows, columns;
};

/// Reads the four numbers at `box`. `image` comes from the argument `param`.
Crop readCrop(const Call& call, const float* box, std::string_view param, double image) {
  const Shape& x = call.shape("x");
  const bool isInBatch = image >= 0 && image < static_cast<double>(x[0]);
  if (!isInBatch) {
    call.fail(param, Code::indexOutOfRange, "'{}' names image {}, but 'x' holds {}", param, image,
              countOf(x[0], "image"));
  }
  const std::string_view mode = call.text("box_coordinate_mode");
  const auto extent = [&](int64_t slot, int64_t size) {
    auto scale = static_cast<float>(call.real("spatial_scale"));
    if (call.flag("normalized_coordinates")) scale *= static_cast<float>(size - 1);
    const float a = box[slot];
    const float b = box[slot + 2];
    if (mode.starts_with("CORNERS")) return Extent{a * scale, b * scale};
    return Extent{(a - b / 2) * scale, (a + b / 2) * scale};
  };
  const int64_t rowSlot = mode.ends_with("HEIGHT_FIRST") ? 0 : 1;
  return {static_cast<int64_t>(image), extent(rowSlot, x[2]), extent(1 - rowSlot, x[3])};
}

Tensor sampleCrops(const Call& call, const std::vector<Crop>& crops) {
  const Shape shape{std::ssize(crops), call.shape("x")[1], call.integer("target_height"),
                    call.integer("target_width")};
  const Grid grid = gridNamed(call.text("sampling_mode"));
  const float fill = call.has("pad_value") ? static_cast<float>(call.real("pad_value")) : 0;
  const Tensor images = sampleImages(
      call.tensor("x"), shape, {.border = Border::cutOff, .fill = fill},
      [&](int64_t n) { return crops[n].image; },
      [&](int64_t n, int64_t row, int64_t column) {
        return Point{crops[n].rows.sample(grid, row, shape[2]),
                     crops[n].columns.sample(grid, column, shape[3])};
      });
  return images.reshaped(call.resultShape());
}

Type inferRegions(const Call& call) {
  const Shape& roi = call.shape("roi");
  if (!compatible(roi, Shape{roi[0], 1, 5, 1, 1})) {
    call.requireShape("roi", Shape{roi[0], 1, 4, 1, 1}, "(or 5 for 4, to name each box's image)");
  }
  Type result = withImageSize(call, "target_height", "target_width");
  if (roi[2] != 4) result.shape[0] = roi[2] == 5 ? 1 : unknownSize;
  result.shape.insert(result.shape.begin(), roi[0]);
  return sampledFromX(call, result);
}

Tensor evaluateRegions(const Call& call) {
  const Shape& shape = call.resultShape();
  if (elementCount(shape) == 0) return Tensor::zeros(fp32, shape);
  const Elements<float> roi = call.floats("roi");
  const int64_t length = roi.shape()[2];
  std::vector<Crop> crops;
  crops.reserve(shape[0] * shape[1]);
  for (const float* entry = roi.begin(); entry != roi.end(); entry += length) {
    for (int64_t image = 0; image < shape[1]; ++image) {
      crops.push_back(length == 5 ? readCrop(call, entry + 1, "roi", entry[0])
                                  : readCrop(call, entry, "roi", static_cast<double>(image)));
    }
  }
  return sampleCrops(call, crops);
}

Type inferBoxes(const Call& call) {
  int64_t count = call.shape("boxes")[0];
  const int64_t images = call.shape("x")[0];
  call.requireShape("boxes", Shape{count, 4});
  if (call.flag("normalized_coordinates") && !isFloat(call.dtype("boxes"))) {
    call.fail("boxes", Code::argumentType, "normalized 'boxes' must be fp16 or fp32, but are {}",
              call.dtype("boxes"));
  }
  if (call.has("box_indices")) {
    call.requireShape("box_indices", Shape{count}, "to name an image for each box");
    count = refined(count, call.shape("box_indices")[0]);
  } else if (images != unknownSize && count > images) {
    call.fail("boxes", Code::shapeMismatch,
              "without 'box_indices' each box needs an image, but 'x' holds {} for {}", images,
              countOf(count, "box", "boxes"));
  }
  Type result = withImageSize(call, "target_height", "target_width");
  result.shape[0] = count;
  return sampledFromX(call, result);
}

Tensor evaluateBoxes(const Call& call) {
  const Elements<float> boxes = call.floats("boxes");
  const Shape images =
      call.has("box_indices") ? call.integers("box_indices") : iota(boxes.shape()[0]);
  std::vector<Crop> crops;
  crops.reserve(images.size());
  for (int64_t n = 0; n < std::ssize(images); ++n) {
    crops.push_back(
        readCrop(call, boxes.data() + 4 * n, "box_indices", static_cast<double>(images[n])));
  }
  return sampleCrops(call, crops);
}

/// Adds the parameters that every opset has after the boxes.
Declaration withCropSettings(Declaration op) {
  const Param settings[] = {
      scalar("target_height", int32).byDefault(int64_t{1}),
      scalar("target_width", int32).byDefault(int64_t{1}),
      flag("normalized_coordinates", false),
      scalar("spatial_scale", fp32).byDefault(1.0),
      choice("box_coordinate_mode", {"CORNERS_HEIGHT_FIRST", "CORNERS_WIDTH_FIRST",
                                     "CENTER_SIZE_HEIGHT_FIRST", "CENTER_SIZE_WIDTH_FIRST"})
          .byDefault("CORNERS_HEIGHT_FIRST"),
      samplingMode(),
  };
  for (const Param& setting : settings) op.without(setting.name).param(setting);
  return op;
}

void declareCropResize(OpTable& ops) {
  const Param padValue = scalar("pad_value", T).byDefault(0.0);
  Declaration ios16 =
      withCropSettings(
          ops.declare(Op::crop_resize,
                      "Resizes boxes of `x` as `resize_bilinear` would. A box of four numbers in "
                      "`roi` is cut from every image; one of five names its image first. Samples "
                      "outside the image are padding.")
              .where(T, floats)
              .param(input("x", T).rank(4))
              .param(input("roi", T).rank(5)))
          .infer(inferRegions)
          .evaluate(evaluateRegions)
          .revise(Opset::ios16)
          .param(padValue);

  withCropSettings(
      ios16.revise(Opset::ios17)
          .doc("Resizes `boxes` of `x` as `resize_bilinear` would. Box `i` is cut from image "
               "`box_indices[i]`, or by default `i`. Samples outside the image are `pad_value`.")
          .without("roi")
          .without("pad_value")
          .param(input("boxes", floats | DType::uint16).rank(2))
          .param(input("box_indices", DTypeSet{DType::uint16, int32}).rank(1).optional()))
      .param(padValue)
      .infer(inferBoxes)
      .evaluate(evaluateBoxes);
}

}  // namespace

void declareWarpingOps(OpTable& ops) {
  declareCropResize(ops);

  ops.declare(Op::resample,
              "Samples each image of `x` at `coordinates`, which is [batch, height, width, 2] with "
              "the horizontal one first. \"nearest\" rounds ties to even.")
      .where(T, floats)
      .where(U, {int32, fp32})
      .param(input("x", T).rank(4))
      .param(input("coordinates", U).rank(4))
      .param(choice("sampling_mode", {"bilinear", "nearest"}))
      .param(choice("padding_mode", {"constant", "border", "reflection", "symmetric"}))
      .param(scalar("padding_value", T))
      .param(choice("coordinates_mode",
                    {"unnormalized", "normalized_minus_one_to_one", "normalized_zero_to_one"}))
      .param(scalar("align_corners", boolean))
      .infer(inferResample)
      .evaluate(evaluateResample)
      .trustedOnAne()
      .revise(Opset::ios16)
      .where(U, numbers)
      .revise(Opset::ios17)
      .where(U, numbers | smallIntegers);

  ops.declare(Op::affine,
              "Pixel (u, v) of the result samples `x` at (a u + b v + c, d u + e v + f), where "
              "`transform_matrix` holds a to f for each image or for all. Coordinates run from -1 "
              "to 1, and u is horizontal.")
      .where(T, floats)
      .param(input("x", T).rank(4))
      .param(input("transform_matrix", T).rank(2))
      .param(scalar("output_height", int32))
      .param(scalar("output_width", int32))
      .param(choice("sampling_mode", {"bilinear"}))
      .param(choice("padding_mode", {"constant"}))
      .param(scalar("padding_value", T))
      .param(choice("coordinates_mode", {"normalized_minus_one_to_one"}))
      .param(scalar("align_corners", boolean))
      .infer(inferAffine)
      .evaluate(evaluateAffine)
      .trustedOnAne();
}

}  // namespace milane::ir
