// Resizing. The common cases are ops of MIL, and the rest are gathers along one axis at a time.
#include <algorithm>
#include <cmath>

#include "grammar/onnx/operators.h"
#include "grammar/onnx/ops/interpolation.h"

namespace milane::grammar::onnx {
namespace {

class Resizer {
 public:
  explicit Resizer(const Node& node)
      : node_(node),
        x_(node[0]),
        mode_(node.choice("mode", {"nearest", "linear", "cubic"})),
        antialiases_(node.flag("antialias") && mode_ != "nearest") {
    node.ignore({"cubic_coeff_a", "exclude_outside", "extrapolation_value"});
    const bool isEarly = node.opset() < 11;
    grid_ = isEarly ? "asymmetric"
                    : node.choice("coordinate_transformation_mode",
                                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                   "align_corners", "asymmetric", "tf_half_pixel_for_nn",
                                   "tf_crop_and_resize"});
    rounding_ = isEarly ? "floor"
                        : node.choice("nearest_mode",
                                      {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    readSizes(isEarly);
  }

  Term run() const {
    if (const Term result = asOneOp()) return result;
    // Gathers take any type, and sums need floats.
    Term x = mode_ == "nearest" || isFloat(x_.dtype()) ? x_ : x_.cast(fp32);
    for (const Axis& axis : axes_) x = resized(x, axis);
    return x.dtype() == x_.dtype()
               ? x
               : clamp(x.apply(Op::round), lowestValue(x_.dtype()), highestValue(x_.dtype()))
                     .cast(x_.dtype());
  }

 private:
  /// One whose size may change. The terms have one element, and all but `count` are fp32.
  struct Axis {
    int64_t index;
    Term size, count, scale;
    /// For "tf_crop_and_resize".
    Term from{}, to{};
  };

  static std::optional<double> knownNumber(const Term& x) {
    const std::optional<Tensor> known = x.known();
    return known ? std::optional(known->values<double>().at(0)) : std::nullopt;
  }

  void readSizes(bool isEarly) {
    const Shape axes = node_.integers("axes", iota(x_.rank()));
    const std::string_view policy =
        node_.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    const bool hasSizes = node_.has(3) && node_[3].shape() != Shape{0};
    const std::vector<float> listed = node_.reals("scales");
    const Term given = !listed.empty() ? node_.tensorOf(Tensor({std::ssize(listed)}, listed))
                                       : node_[hasSizes  ? 3
                                               : isEarly ? 1
                                                         : 2];
    node_.require(given.shape() == Shape{rankOf(axes)},
                  "it needs a scale or a size for each of {} axes", axes.size());
    Term common;
    if (hasSizes && policy != "stretch")
      common = (given.cast(fp32) / x_.sizes(axes).cast(fp32))
                   .reduce(policy == "not_larger" ? Op::reduce_min : Op::reduce_max, {0});
    for (int64_t i = 0; i < rankOf(axes); ++i) {
      Axis axis{x_.axis(axes[i]), x_.size(axes[i]).cast(fp32), {}, {}};
      axis.scale = common     ? common
                   : hasSizes ? given.entry(i).cast(fp32) / axis.size
                              : given.entry(i).cast(fp32);
      axis.count = (common     ? axis.size * common + 0.5
                    : hasSizes ? given.entry(i)
                               : axis.size * axis.scale)
                       .cast(int32);
      if (grid_ == "tf_crop_and_resize") {
        axis.from = node_[1].entry(i).cast(fp32);
        axis.to = node_[1].entry(rankOf(axes) + i).cast(fp32);
      }
      const bool keepsPixels =
          axis.from ? knownNumber(axis.from) == 0 && knownNumber(axis.to) == 1 : true;
      if (!keepsPixels || knownNumber(axis.scale) != 1) axes_.push_back(axis);
    }
  }

  /// Null unless MIL has an op that does just this.
  Term asOneOp() const {
    const int64_t rank = x_.rank();
    const bool isNearest = mode_ == "nearest";
    if (axes_.empty() || !isFloat(x_.dtype()) || antialiases_ || mode_ == "cubic" ||
        rank < (isNearest ? 3 : 4))
      return {};
    Shape factors{1, 1}, counts{x_.extent(-2), x_.extent(-1)};
    bool isMultiple = true, isConsistent = true;
    for (const Axis& axis : axes_) {
      const std::optional<double> scale = knownNumber(axis.scale), count = knownNumber(axis.count);
      const bool isFactor = scale && *scale > 0 && *scale < INT32_MAX;
      if (axis.index < rank - 2 || !isFactor) return {};
      factors[axis.index - rank + 2] = static_cast<int64_t>(*scale);
      counts[axis.index - rank + 2] = static_cast<int64_t>(count.value_or(unknownSize));
      isMultiple &= *scale == std::floor(*scale);
      isConsistent &= count > 1 && knownNumber(axis.count.cast(fp32) / axis.size) == scale;
    }
    const bool isCentred = grid_ == "half_pixel" || grid_ == "pytorch_half_pixel";
    Arguments multiples{{"scale_factor_height", factors[0]}, {"scale_factor_width", factors[1]}};
    if (isNearest) {
      const bool repeats = isCentred ? rounding_.starts_with("round")
                                     : grid_ == "asymmetric" && rounding_ == "floor";
      return isMultiple && repeats ? x_.apply(Op::upsample_nearest_neighbor, multiples) : Term();
    }
    if (!isCentred && grid_ != "align_corners" && grid_ != "asymmetric") return {};
    multiples.emplace_back("align_corners", grid_ == "align_corners");
    if (isMultiple && grid_ != "asymmetric") return x_.apply(Op::upsample_bilinear, multiples);
    if (!isConsistent || !isStatic(counts)) return {};
    return x_.apply(Op::resize_bilinear,
                    {{"target_size_height", counts[0]},
                     {"target_size_width", counts[1]},
                     {"sampling_mode", isCentred               ? "UNALIGN_CORNERS"
                                       : grid_ == "asymmetric" ? "DEFAULT"
                                                               : "STRICT_ALIGN_CORNERS"}});
  }

  /// Where each sample lies among the pixels of `x`.
  Term placesOn(const Axis& axis) const {
    const Term i = countTo(axis.count).cast(fp32), count = axis.count.cast(fp32);
    const Term last = axis.size - 1, isAlone = equal(count, 1);
    if (grid_ == "asymmetric") return i / axis.scale;
    if (grid_ == "tf_half_pixel_for_nn") return (i + 0.5) / axis.scale;
    if (grid_ == "align_corners") return i * last / maximum(count - 1, 1);
    if (grid_ == "tf_crop_and_resize") {
      const Term reach = (axis.to - axis.from) * last;
      return axis.from * last + select(isAlone, reach * 0.5, i * reach / maximum(count - 1, 1));
    }
    const Term centres = (i + 0.5) / axis.scale - 0.5;
    if (grid_ == "pytorch_half_pixel") return select(isAlone, 0, centres);
    return grid_ == "half_pixel" ? centres : centres + (axis.size - count / axis.scale) * 0.5;
  }

  Term resized(const Term& x, const Axis& axis) const {
    const Term places = placesOn(axis), last = axis.size - 1;
    const auto pixelsAt = [&](const Term& at) {
      return x.gather(axis.index, clamp(at, 0, last).cast(int32));
    };
    const auto spread = [&](const Term& vector) { return vector.along(axis.index, x.rank()); };
    Term result;
    if (mode_ == "nearest" && node_.opset() < 11) {
      result =
          pixelsAt(select(less(axis.scale, 1), places.apply(Op::ceil), places.apply(Op::floor)));
    } else if (mode_ == "nearest") {
      const double shift = rounding_ == "round_prefer_floor"  ? -0.5
                           : rounding_ == "round_prefer_ceil" ? 0.5
                                                              : 0;
      result =
          pixelsAt((places + shift).apply(shift < 0 || rounding_ == "ceil" ? Op::ceil : Op::floor));
    } else {
      for (const auto& [at, weight] : tapsAt(places, axis)) {
        const Term part = pixelsAt(at) * spread(weight).cast(x.dtype());
        result = result ? result + part : part;
      }
    }
    if (!axis.from) return result;
    return select(spread(both(atMost(0, places), atMost(places, last))), result,
                  node_.real("extrapolation_value", 0));
  }

  /// The pixels that make each sample, and their weights.
  std::vector<std::pair<Term, Term>> tapsAt(const Term& places, const Axis& axis) const {
    constexpr double leastScale = 1.0 / 256;
    const double scale = antialiases_ ? std::min(knownNumber(axis.scale).value_or(0), 1.0) : 1;
    if (!(scale >= leastScale))
      node_.refuse("antialiasing at a scale that is unknown, or under 1/256");
    const auto reach = static_cast<int>(std::ceil((mode_ == "cubic" ? 2 : 1) / scale));
    const bool excludes = node_.flag("exclude_outside");
    const Term base = places.apply(Op::floor);
    std::vector<std::pair<Term, Term>> taps;
    Term total;
    for (int offset = 1 - reach; offset <= reach; ++offset) {
      const Term at = base + offset, distance = scale == 1 ? at - places : (at - places) * scale;
      Term weight = mode_ == "cubic" ? cubicWeight(distance, node_.real("cubic_coeff_a", -0.75))
                                     : linearWeight(distance);
      if (excludes) weight = select(both(atMost(0, at), less(at, axis.size)), weight, 0);
      total = total ? total + weight : weight;
      taps.emplace_back(at, weight);
    }
    for (auto& [at, weight] : taps) weight = excludes || antialiases_ ? weight / total : weight;
    return taps;
  }

  const Node& node_;
  Term x_;
  std::string_view mode_, grid_, rounding_;
  bool antialiases_;
  std::vector<Axis> axes_;
};

}  // namespace

Operators resizingOperators() {
  static constexpr Operator all[] = {
      {"Resize", [](const Node& n) -> Results { return Resizer(n).run(); }},
      {"Upsample", [](const Node& n) -> Results { return Resizer(n).run(); }},
  };
  return all;
}

}  // namespace milane::grammar::onnx
