// Multiplies two 1024 x 1024 matrices, held in the Neural Engine's form [1, rows, 1, columns].
#include <iostream>

#include <milane/milane.h>

#include "noise.h"

int main() try {
  constexpr int n = 1024;
  const milane::Shape shape{1, n, 1, n};
  milane::Graph graph;
  // matmul works on the last two axes.
  const auto a = reshape(graph.input("a", milane::fp16, shape), {1, 1, n, n});
  const auto b = reshape(graph.input("b", milane::fp16, shape), {1, 1, n, n});
  graph.output("c", reshape(matmul(a, b), shape));
  std::cout << milane::toMil(graph) << "\n";

  const milane::Model model = milane::compile(graph);
  const milane::Tensors inputs{{"a", randomWeights(shape)}, {"b", randomInput(shape)}};
  const milane::Tensor c = model.run(inputs).at("c");  // On the ANE if there is one.

  // One element of each row and column, by the definition.
  const auto left = inputs.at("a").values<float>(), right = inputs.at("b").values<float>();
  const auto product = c.values<float>();
  std::vector<double> actual(n), expected(n);
  for (int row = 0; row < n; ++row) {
    const int column = (row * 7 + 1) % n;
    actual[row] = product[row * n + column];
    for (int k = 0; k < n; ++k) expected[row] += left[row * n + k] * right[k * n + column];
  }
  const double error = relativeError({{n}, actual}, {{n}, expected});
  std::cout << "ran on: " << toString(model.device()) << "; error from fp16: " << error << "\n";
  return error < 0.01 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
