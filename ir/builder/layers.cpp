#include "milane/layers.h"

#include <algorithm>
#include <cmath>

#include "milane/ops.h"

namespace milane {

Value rms_norm(const Value& x, const Argument& weight, const RmsNormOptions& options, Where where) {
  const auto body = [&] {
    const auto meanSquare = [](const Value& of) {
      return reduce_mean(square(of), {.axes = {-1}, .keep_dims = true});
    };
    if (x.dtype() != fp16) return x * rsqrt(meanSquare(x), {.epsilon = options.epsilon}) * weight;
    // In fp16, squares overflow from 256 and vanish below 0.0002, so the largest is made 1 first.
    const double floor = std::max(std::sqrt(options.epsilon), 0x1p-14);
    const Value scale = maximum(reduce_max(abs(x), {.axes = {-1}, .keep_dims = true}), floor);
    const Value scaled = x / scale;
    const Value sum = meanSquare(scaled) + square(std::sqrt(options.epsilon) / scale);
    return scaled * rsqrt(sum, {.epsilon = 0.0}) * weight;
  };
  return x.graph(where).scope("rms_norm", body, where);
}

Value gated_mlp(const Value& x, const Argument& gate, const Argument& up, const Argument& down,
                const GatedMlpOptions& options, Where where) {
  Graph graph = x.graph(where);
  // Not `linear`, which takes only constant weights.
  const auto project = [](const Value& input, const Argument& weight) {
    return matmul(input, weight, {.transpose_y = true});
  };
  const auto body = [&] {
    const Value open = graph.op(options.activation, {{"x", project(x, gate)}}).front();
    return project(open * project(x, up), down);
  };
  return graph.scope("gated_mlp", body, where);
}

}  // namespace milane
