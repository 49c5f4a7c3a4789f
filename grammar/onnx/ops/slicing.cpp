// Cutting parts out of a tensor, and adding borders.
#include <llvm/ADT/STLExtras.h>

#include "grammar/onnx/operators.h"

namespace milane::grammar::onnx {
namespace {

Results slice(const Node& node) {
  const Term x = node[0];
  const auto bounds = [&](std::string_view name, int64_t input) {
    node.require(node.hasAttribute(name) || node.has(input), "it has no '{}'", name);
    return node.hasAttribute(name) ? node.emitter().integers(node.integers(name))
                                   : node.bound(input);
  };
  const Term starts = bounds("starts", 1), ends = bounds("ends", 2);
  const auto count = std::ssize(starts.knownEntries());
  const Shape axes = node.setting("axes", 3).value_or(iota(count));
  const Shape steps = node.setting("steps", 4).value_or(Shape(count, 1));
  node.require(
      std::ssize(ends.knownEntries()) == count && rankOf(axes) == count && rankOf(steps) == count,
      "its starts, ends, axes and steps must be equally long");
  std::vector<Term::Range> ranges;
  ranges.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    // Going back from before the first element gives that one, where Python gives none.
    const bool mayStartBefore = steps[i] < 0 && starts.knownEntries()[i].value_or(-2) < -1;
    const Term start = starts.entry(i);
    ranges.push_back({axes[i], mayStartBefore ? maximum(start, 0 - x.size(axes[i])) : start,
                      ends.entry(i), steps[i]});
  }
  return x.slice(ranges);
}

Results split(const Node& node) {
  const Term x = node[0];
  const int64_t axis = x.axis(node.integer("axis", 0));
  const int64_t count = node.outputCount();
  node.require(count > 0 && node.integer("num_outputs", count) == count,
               "'num_outputs' must be the number of its outputs");
  Emitter& emitter = node.emitter();
  Term sizes =
      node.hasAttribute("split") ? emitter.integers(node.integers("split")) : node.optional(1);
  if (!sizes) {
    // The last part may be shorter.
    const Term most = (x.size(axis) + static_cast<double>(count - 1)) / static_cast<double>(count);
    sizes = clamp(x.size(axis) - most * emitter.integers(iota(count)), 0, most);
  }
  node.require(sizes.shape() == Shape{count}, "it has {}, but sizes of shape {}",
               countOf(count, "output"), shapeText(sizes.shape()));
  if (count == 1) return x;
  if (sizes.known() && (isFloat(x.dtype()) || x.dtype() == int32))
    return emitter.makeAll(Op::split, {{"x", x}, {"split_sizes", sizes}, {"axis", axis}});
  Terms parts;
  Term begin = emitter.integers({0});
  for (int64_t i = 0; i < count; ++i) {
    const Term end = begin + sizes.entry(i);
    parts.push_back(x.slice({{axis, begin, end}}));
    begin = end;
  }
  return parts;
}

/// Any border along one axis. A negative width cuts, before the other side copies from the rest.
Term borderAlong(const Term& whole, int64_t axis, const Term& front, const Term& back,
                 std::string_view mode, const Term& value) {
  const Term before = maximum(front, 0), after = maximum(back, 0);
  const auto cut = [&](const Term& x) {
    return x.slice({{axis, before - front, maximum(x.size(axis) + back - after, 0)}});
  };
  if (mode == "constant") {
    const auto border = [&](const Term& width) {
      return value.expand(
          concat({whole.sizes(0, axis), width, whole.sizes(axis + 1, whole.rank())}));
    };
    return cut(concat({border(before), whole, border(after)}, axis));
  }
  const Term x = cut(whole);
  const Term size = x.size(axis), last = size - 1;
  const Term places = countTo(size + before + after) - before;
  if (mode == "wrap") return x.gather(axis, binary(Op::mod, places, size));
  if (mode == "reflect") {
    const Term turns = binary(Op::mod, places + last, maximum(last * 2, 1));
    return x.gather(axis, (turns - last).apply(Op::abs));
  }
  return x.gather(axis, clamp(places, 0, last));
}

/// `widths` has a pair for each axis.
Term bordered(const Term& given, const Term& widths, std::string_view mode, const Term& value) {
  const PartialInts entries = widths.knownEntries();
  if (entries == PartialInts(entries.size(), 0)) return given;
  // A negative width that is computed at run time is an error there.
  if (isFloat(given.dtype()) && mode != "wrap" && value.known() &&
      llvm::none_of(entries, [](const auto& width) { return width.value_or(0) < 0; })) {
    return given.apply(
        Op::pad,
        {{"pad", widths}, {"mode", mode == "edge" ? "replicate" : mode}, {"constant_val", value}});
  }
  Term x = given.wide();
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (entries[2 * axis] == 0 && entries[2 * axis + 1] == 0) continue;
    x = borderAlong(x, axis, widths.entry(2 * axis), widths.entry(2 * axis + 1), mode,
                    value.wide());
  }
  return x.cast(given.dtype());
}

/// `pads` has the widths before each of `axes`, and then those after. Gives a pair for each axis.
Term inPairs(const Node& node, const Term& pads, const Shape& axes) {
  const int64_t count = rankOf(axes);
  node.require(std::ssize(pads.knownEntries()) == 2 * count, "it needs {} widths, but has {}",
               2 * count, pads.extent(0));
  Shape sources(2 * node[0].rank(), 2 * count);
  for (int64_t i = 0; i < count; ++i) {
    sources[2 * node[0].axis(axes[i])] = i;
    sources[2 * node[0].axis(axes[i]) + 1] = count + i;
  }
  return concat({pads, node.emitter().integers({0})}).gather(0, node.emitter().integers(sources));
}

Results pad(const Node& node) {
  const Term x = node[0];
  const Term pads =
      node.hasAttribute("pads") ? node.emitter().integers(node.integers("pads")) : node[1];
  const Term value = node.has(2) ? node[2].reshape(Shape()) : x.like(node.real("value", 0));
  return bordered(x, inPairs(node, pads, node.setting("axes", 3).value_or(iota(x.rank()))),
                  node.choice("mode", {"constant", "reflect", "edge", "wrap"}), value);
}

Results centreCropPad(const Node& node) {
  const Term x = node[0];
  const Shape axes = node.integers("axes", iota(x.rank()));
  const Term growth = node[1] - x.sizes(axes), before = growth / 2;
  if (!growth.known()) node.refuse("sizes that are computed at run time");
  return bordered(x, inPairs(node, concat({before, growth - before}), axes), "constant", x.like(0));
}

Results reverseSequence(const Node& node) {
  return node[0].apply(Op::reverse_sequence, {{"lengths", node[1]},
                                              {"seq_axis", node.integer("time_axis", 0)},
                                              {"batch_axis", node.integer("batch_axis", 1)}});
}

}  // namespace

Operators slicingOperators() {
  static constexpr Operator all[] = {
      {"CenterCropPad", centreCropPad, "The sizes must be known before the run"},
      {"Pad", pad, "For floats, a width that is computed at run time must not be negative"},
      {"ReverseSequence", reverseSequence},
      {.name = "Slice", .convert = slice, .onlyMoves = true},
      {"Split", split},
  };
  return all;
}

}  // namespace milane::grammar::onnx
