// Sampling a picture at given points, and making such points.
#include <algorithm>

#include "grammar/onnx/operators.h"
#include "grammar/onnx/ops/interpolation.h"

namespace milane::grammar::onnx {
namespace {

/// For what MIL's `resample` lacks: cubic weights, and other than two spatial axes.
class GridSampler {
 public:
  GridSampler(const Term& x, std::string_view mode, std::string_view border, bool alignsCorners)
      : x_(x), mode_(mode), border_(border), alignsCorners_(alignsCorners) {}

  Term run(const Term& grid) const {
    Emitter& emitter = x_.emitter();
    const int64_t rank = x_.rank() - 2;
    // [batch, points, rank], with the last axis of `x` first.
    const Term points =
        grid.cast(fp32).reshape(concat({grid.size(0), emitter.integers({-1, rank})}));
    Taps taps{{}};
    for (int64_t axis = 2; axis < x_.rank(); ++axis) {
      const int64_t column = x_.rank() - 1 - axis;
      const Taps own =
          tapsAlong(points.slice(2, column, column + 1).squeeze({2}), x_.size(axis).cast(fp32));
      Taps joined;
      for (const Tap& outer : taps) {
        for (const Tap& inner : own)
          joined.push_back(outer.index ? Tap{outer.index * x_.size(axis) + inner.index,
                                             outer.weight * inner.weight}
                                       : inner);
      }
      taps = std::move(joined);
    }
    const Term pixels = x_.cast(fp32).reshape(concat({x_.sizes(0, 2), emitter.integers({-1})}));
    Term sum;
    for (const auto& [index, weight] : taps) {
      const Term part =
          pixels.apply(Op::gather, {{"indices", index}, {"axis", 2}, {"batch_dims", 1}}) *
          weight.unsqueeze({1});
      sum = sum ? sum + part : part;
    }
    return sum.reshape(concat({x_.sizes(0, 2), grid.sizes(1, 1 + rank)})).cast(x_.dtype());
  }

 private:
  struct Tap {
    Term index{}, weight{};
  };
  using Taps = std::vector<Tap>;

  /// Where the border takes a place that is outside.
  Term inside(const Term& place, const Term& size) const {
    if (border_ != "reflection") return clamp(place, 0, size - 1);
    const double margin = alignsCorners_ ? 0 : 0.5;
    const Term span = size - (alignsCorners_ ? 1 : 0);
    const Term turns = binary(Op::mod, place + margin + span, maximum(span * 2, 1));
    return clamp((turns - span).apply(Op::abs) - margin, 0, size - 1);
  }

  Taps tapsAlong(const Term& given, const Term& size) const {
    Term places = alignsCorners_ ? (given + 1) * 0.5 * (size - 1) : ((given + 1) * size - 1) * 0.5;
    if (border_ != "zeros" && mode_ != "cubic") places = inside(places, size);
    const int reach = mode_ == "cubic" ? 2 : mode_ == "linear" ? 1 : 0;
    const Term base = places.apply(reach == 0 ? Op::round : Op::floor);
    Taps taps;
    for (int offset = std::min(1 - reach, 0); offset <= reach; ++offset) {
      const Term at = base + offset, held = inside(at, size);
      Term weight = reach == 2 ? cubicWeight(at - places, -0.75)
                               : linearWeight(at - (reach == 0 ? at : places));
      if (border_ == "zeros") weight = select(equal(at, held), weight, 0);
      taps.push_back({held.cast(int32), weight});
    }
    return taps;
  }

  Term x_;
  std::string_view mode_, border_;
  bool alignsCorners_;
};

Results gridSample(const Node& node) {
  node.requireRank(0, 3, 5);
  const Term x = node[0];
  node.requireRank(1, x.rank(), x.rank());
  std::string_view mode =
      node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  if (mode.starts_with("bi")) mode.remove_prefix(2);
  const std::string_view border = node.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool alignsCorners = node.flag("align_corners");
  if (x.rank() != 4 || mode == "cubic" || !isFloat(x.dtype()))
    return GridSampler(x, mode, border, alignsCorners).run(node[1]);
  const std::string_view reflection = alignsCorners ? "reflection" : "symmetric";
  return x.apply(Op::resample, {{"coordinates", node[1]},
                                {"sampling_mode", mode == "linear" ? "bilinear" : mode},
                                {"padding_mode", border == "zeros"    ? "constant"
                                                 : border == "border" ? border
                                                                      : reflection},
                                {"padding_value", 0.0},
                                {"coordinates_mode", "normalized_minus_one_to_one"},
                                {"align_corners", alignsCorners}});
}

Results affineGrid(const Node& node) {
  node.requireRank(0, 3, 3);
  const Term theta = node[0], sizes = node[1];
  const int64_t rank = std::ssize(sizes.knownEntries()) - 2;
  node.require(rank == 2 || rank == 3, "its size must have 4 or 5 entries");
  // The result is [batch, spatial axes..., rank], and the first coordinate is along the last of
  // them.
  const auto column = [&](int64_t index) {
    return theta.slice(2, index, index + 1)
        .moveAxis(2, 1)
        .unsqueeze(rank == 2 ? Shape{1} : Shape{1, 2});
  };
  Term grid = column(rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Term count = sizes.entry(axis + 2).cast(fp32),
               i = countTo(sizes.entry(axis + 2)).cast(fp32);
    const Term places =
        node.flag("align_corners") ? i * 2 / maximum(count - 1, 1) - 1 : (i * 2 + 1) / count - 1;
    grid = grid + places.cast(theta.dtype()).along(axis + 1, rank + 2) * column(rank - 1 - axis);
  }
  return grid;
}

}  // namespace

Operators gridOperators() {
  static constexpr Operator all[] = {
      {"AffineGrid", affineGrid},
      {"GridSample", gridSample},
  };
  return all;
}

}  // namespace milane::grammar::onnx
