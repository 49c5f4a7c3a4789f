// Builds an attention block, prints its MIL, compiles it for the Neural Engine and runs it.
#include <iostream>

#include <milane/milane.h>

#include "noise.h"

int main() try {
  constexpr int length = 32, heads = 4, headSize = 16, width = heads * headSize;
  milane::Graph graph;
  const auto x = graph.input("x", milane::fp32, {1, length, width});

  const auto project = [&](const char* name) {
    const auto flat = linear(x, randomWeights({width, width})).named(name);
    return transpose(reshape(flat, {1, length, heads, headSize}), {0, 2, 1, 3});
  };
  const auto q = project("q"), k = project("k"), v = project("v");
  const auto weights = softmax(matmul(q, k, {.transpose_y = true}) / std::sqrt(headSize));
  const auto mixed = reshape(transpose(matmul(weights, v), {0, 2, 1, 3}), {1, length, width});
  graph.output("y", x + linear(mixed, randomWeights({width, width})));
  std::cout << milane::toMil(graph) << "\n";

  const milane::Model model = milane::compile(graph, {.target = milane::Chip::m4});
  const milane::Tensors inputs{{"x", randomInput({1, length, width})}};
  const milane::Tensor y = model.run(inputs).at("y");  // On the ANE if there is one.

  const milane::Model asWritten(graph, {.device = milane::Device::cpu});
  const double error = relativeError(y, asWritten.run(inputs).at("y"));
  std::cout << "ran on: " << toString(model.device()) << "; error from fp16: " << error << "\n";
  return error < 0.01 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
