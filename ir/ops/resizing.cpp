// Ops that change the size of the last axes, treating each axis on its own.
#include <algorithm>
#include <cmath>

#include "ir/ops/sampling_grid.h"
#include "ir/schema/call.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/map.h"
#include "ir/tensor/kernels/sampling.h"

namespace milane::ir {
namespace {

enum class Rounding : std::uint8_t { none, down, halfUp };

/// `x` in the result's shape, sampled on `grid`. Rounding the grid picks whole pixels.
Tensor resized(const Call& call, Grid grid, Rounding rounding = Rounding::none) {
  const Shape& shape = call.resultShape();
  if (elementCount(shape) == 0) return Tensor::zeros(fp32, shape);
  Tensor x = call.tensor("x");
  // Axes that shrink go first, so that no step is larger than both the operand and the result. The
  // last `count` axes are sampled even if they keep their size, since a grid may still shift them.
  const int64_t count = call.has("resized_dims") ? call.integer("resized_dims") : 2;
  for (const bool shrinks : {true, false}) {
    for (int64_t axis = rankOf(shape) - 1; axis >= rankOf(shape) - count; --axis) {
      const int64_t size = call.shape("x")[axis];
      if ((shape[axis] < size) != shrinks) continue;
      x = sampleAxis(x, axis, shape[axis], [&](int64_t index) {
        const double position = grid(static_cast<double>(index), static_cast<double>(shape[axis]),
                                     static_cast<double>(size - 1));
        if (rounding == Rounding::none) return position;
        return rounding == Rounding::down ? std::floor(position) : std::round(position);
      });
    }
  }
  if (isFloat(call.dtype("x"))) return x;
  return mapElements<double>(x, [](double value) { return std::rint(value); });
}

Type inferTargetSize(const Call& call) {
  return sampledFromX(call, withImageSize(call, "target_size_height", "target_size_width"));
}

int64_t scaledSize(const Call& call, std::string_view param, int64_t size) {
  const double factor = call.real(param);
  if (!std::isfinite(factor) || factor <= 0) {
    call.fail(param, Code::argumentValue, "'{}' must be positive and finite, but is {}", param,
              factor);
  }
  if (size == unknownSize) return unknownSize;
  const double product = factor * static_cast<double>(size);
  if (product > limits::axisSize) {
    call.fail(param, Code::limitExceeded, "'{}' makes size {} into {}, above the limit of {}",
              param, size, product, limits::axisSize);
  }
  // A fraction is only as exact as fp32: 0.7 is stored a little low, yet takes 10 to 7.
  return static_cast<int64_t>(factor == std::floor(factor) ? product : static_cast<float>(product));
}

Type inferUpsample(const Call& call) {
  Type result = call.type("x");
  int64_t& height = result.shape[result.rank() - 2];
  height = scaledSize(call, "scale_factor_height", height);
  result.shape.back() = scaledSize(call, "scale_factor_width", result.shape.back());
  return result;
}

Type inferUpsampleBilinear(const Call& call) {
  if (call.has("half_pixel_centers") && call.flag("half_pixel_centers") &&
      call.flag("align_corners")) {
    call.fail("half_pixel_centers", Code::argumentValue,
              "at most one of 'align_corners' and 'half_pixel_centers' may be true, but both are");
  }
  return inferUpsample(call);
}

Tensor evaluateUpsampleBilinear(const Call& call) {
  if (call.flag("align_corners")) return resized(call, gridNamed("STRICT_ALIGN_CORNERS"));
  const bool isCentred = !call.has("half_pixel_centers") || call.flag("half_pixel_centers");
  return resized(call, gridNamed(isCentred ? "UNALIGN_CORNERS" : "DEFAULT"));
}

Type inferResize(const Call& call) {
  Type result = call.type("x");
  const int64_t given = call.shape("shape")[0];
  const int64_t count = call.integer("resized_dims");
  if (given > result.rank()) {
    call.fail("shape", Code::shapeMismatch, "'shape' may have {} for 'x' of shape {}, but has {}",
              countOf(result.rank(), "entry", "entries"), shapeText(result.shape), given);
  }
  const int64_t most = refined(given, result.rank());
  if (count > most) {
    call.fail("resized_dims", Code::argumentValue,
              "'resized_dims' must be at most {}, as 'shape' has no more entries, but is {}", most,
              count);
  }
  const PartialInts sizes =
      given == unknownSize ? PartialInts(count) : call.partialIntegers("shape");
  for (int64_t back = 1; back <= count; ++back) {
    const std::optional<int64_t> size = sizes[sizes.size() - back];
    if (size && *size < 0) {
      call.fail("shape", Code::argumentValue, "'shape' must be at least 0, but holds {}", *size);
    }
    if (size != 0) result.shape[result.rank() - back] = size.value_or(unknownSize);
  }
  return sampledFromX(call, result);
}

Tensor evaluateResize(const Call& call) {
  return resized(call, gridNamed(call.text("sampling_mode")),
                 call.text("interpolation_mode") == "LINEAR" ? Rounding::none : Rounding::halfUp);
}

/// What `param` leaves of an axis of `size`.
int64_t croppedSize(const Call& call, std::string_view param, int64_t size) {
  call.requireShape(param, Shape{2}, "to give a margin for each end");
  call.requireAtLeast(param, 0);
  if (size == unknownSize) return unknownSize;
  const Shape margins = call.integers(param);
  if (margins[0] + margins[1] > size) {
    call.fail(param, Code::argumentValue, "'{}' is {}, but the axis has only {}", param,
              intsText(margins), countOf(size, "element"));
  }
  return size - margins[0] - margins[1];
}

Type inferCrop(const Call& call) {
  Type result = call.type("x");
  int64_t& height = result.shape[result.rank() - 2];
  height = croppedSize(call, "crop_height", height);
  result.shape.back() = croppedSize(call, "crop_width", result.shape.back());
  return result;
}

Tensor evaluateCrop(const Call& call) {
  const int64_t rows = call.rank("x") - 2;
  const Shape& shape = call.resultShape();
  return extract(call.tensor("x"),
                 Window::whole(call.shape("x"))
                     .slice(rows, call.integers("crop_height")[0], shape[rows])
                     .slice(rows + 1, call.integers("crop_width")[0], shape[rows + 1]));
}

Declaration declareOnImages(OpTable& ops, Op op, std::string_view doc) {
  return ops.declare(op, doc).where(T, floats).param(input("x", T).rankAtLeast(3));
}

Declaration declareUpsample(OpTable& ops, Op op, std::string_view doc) {
  return declareOnImages(ops, op, doc)
      .where(U, {fp32, int32})
      .param(scalar("scale_factor_height", U).byDefault(int64_t{1}))
      .param(scalar("scale_factor_width", U).byDefault(int64_t{1}));
}

}  // namespace

void declareResizingOps(OpTable& ops) {
  declareOnImages(ops, Op::crop, "Cuts a margin from each end of the last two axes.")
      .param(integers("crop_height"))
      .param(integers("crop_width"))
      .infer(inferCrop)
      .evaluate(evaluateCrop)
      .movesElements()
      .trustedOnAne();

  declareUpsample(ops, Op::upsample_nearest_neighbor,
                  "Scales the last two sizes, rounding down. Pixel `i` of the result is pixel "
                  "`floor(i * in / out)` of `x`.")
      .infer(inferUpsample)
      .evaluate(
          [](const Call& call) { return resized(call, gridNamed("DEFAULT"), Rounding::down); })
      .movesElements()
      .trustedOnAne();

  declareUpsample(ops, Op::upsample_bilinear,
                  "Scales the last two sizes, rounding down, and interpolates linearly. The corner "
                  "pixels keep their centres if `align_corners`, else their outer edges.")
      .param(flag("align_corners", true))
      .infer(inferUpsampleBilinear)
      .evaluate(evaluateUpsampleBilinear)
      .trustedOnAne()
      .revise(Opset::ios16)
      .doc(
          "Scales the last two sizes, rounding down, and interpolates linearly. The corner pixels "
          "keep their centres if `align_corners`, else their outer edges; but if "
          "`half_pixel_centers` is false too, pixel `i` is read at `i * in / out`.")
      .param(scalar("half_pixel_centers", boolean).optional());

  declareOnImages(ops, Op::resize_nearest_neighbor,
                  "Sets the last two sizes. Pixel `i` of the result is pixel "
                  "`floor((i + 0.5) * in / out)` of `x`.")
      .param(scalar("target_size_height", int32))
      .param(scalar("target_size_width", int32))
      .infer(inferTargetSize)
      .evaluate([](const Call& call) {
        return resized(call, gridNamed("UNALIGN_CORNERS"), Rounding::halfUp);
      })
      .movesElements()
      .trustedOnAne();

  declareOnImages(ops, Op::resize_bilinear,
                  "Sets the last two sizes, interpolating linearly on the grid that "
                  "`sampling_mode` names.")
      .param(scalar("target_size_height", int32).byDefault(int64_t{1}))
      .param(scalar("target_size_width", int32).byDefault(int64_t{1}))
      .param(samplingMode())
      .infer(inferTargetSize)
      .evaluate(
          [](const Call& call) { return resized(call, gridNamed(call.text("sampling_mode"))); })
      .trustedOnAne();

  ops.declare(Op::resize,
              "Gives the last `resized_dims` axes the last sizes in `shape`, where 0 keeps a size. "
              "It samples on the grid that `sampling_mode` names, linearly or at the nearest "
              "pixel. Integer results are rounded.",
              Opset::ios17)
      .where(T, numbers)
      .param(input("x", T))
      .param(input("shape", DTypeSet{int32, DType::int16, DType::uint16, DType::uint32})
                 .rank(1)
                 .as(Role::setting))
      .param(scalar("resized_dims", DType::uint32))
      .param(choice("interpolation_mode", {"LINEAR", "NEAREST_NEIGHBOR"}).byDefault("LINEAR"))
      .param(samplingMode())
      .infer(inferResize)
      .evaluate(evaluateResize)
      .trustedOnAne();
}

}  // namespace milane::ir
