// Convolutions, and their transposes.
#include <algorithm>

#include "grammar/onnx/operators.h"
#include "grammar/onnx/ops/window.h"

namespace milane::grammar::onnx {
namespace {

SlidingWindow windowFor(const Node& node, const Term& x, const Term& weight) {
  node.ignore({"kernel_shape"});
  Shape taps;
  for (int64_t axis = 2; axis < weight.rank(); ++axis) taps.push_back(weight.fixedExtent(axis));
  return {node, x, taps};
}

Results transposedConvolution(const Node& node) {
  const Term x = node[0], weight = node[1], bias = node.optional(2);
  SlidingWindow window = windowFor(node, x, weight);
  const int64_t rank = window.rank();
  const Shape extra = node.integers("output_padding", Shape(rank));
  const Shape wanted = node.integers("output_shape");
  node.require(rankOf(extra) == rank && (wanted.empty() || rankOf(wanted) >= rank),
               "'output_padding' and 'output_shape' need an entry for each of {} axes", rank);
  // Padding trims the result. Where it would be negative, zeros are added afterwards.
  Shape zeros(2 * rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t reach = window.span(axis) + extra[axis], stride = window.strides[axis];
    if (!wanted.empty()) {
      const int64_t size = wanted[rankOf(wanted) - rank + axis];
      window.share(axis, (x.fixedExtent(axis + 2) - 1) * stride + reach - size);
    } else if (window.isSame()) {
      window.share(axis, reach - stride);
    }
    int64_t& after = window.pads[2 * axis + 1];
    zeros[2 * axis + 1] = std::max<int64_t>(extra[axis] - after, 0);
    after = std::max<int64_t>(after - extra[axis], 0);
  }
  window.mode = "NOTSET";
  Arguments arguments = window.arguments();
  arguments.insert(
      arguments.end(),
      {{"weight", weight}, {"dilations", window.dilations}, {"groups", node.count("group", 1)}});
  if (zeros == Shape(2 * rank)) {
    arguments.emplace_back("bias", bias);
    return x.apply(Op::conv_transpose, arguments);
  }
  const Term result = x.apply(Op::conv_transpose, arguments).apply(Op::pad, {{"pad", zeros}});
  return bias ? result + bias.along(1, x.rank()) : result;
}

}  // namespace

Term convolve(const Node& node, const Term& x, const Term& weight, const Term& bias) {
  const SlidingWindow window = windowFor(node, x, weight);
  Arguments arguments = window.arguments();
  arguments.insert(arguments.end(), {{"weight", weight},
                                     {"bias", bias},
                                     {"dilations", window.dilations},
                                     {"groups", node.count("group", 1)}});
  return x.apply(Op::conv, arguments);
}

Operators convolutionOperators() {
  static constexpr Operator all[] = {
      {"Conv", [](const Node& n) -> Results { return convolve(n, n[0], n[1], n.optional(2)); },
       "Up to 3 spatial axes"},
      {"ConvTranspose", transposedConvolution, "Up to 3 spatial axes"},
  };
  return all;
}

}  // namespace milane::grammar::onnx
