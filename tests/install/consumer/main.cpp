// usage: consumer [OUT.npz]
//
// Compiles and runs a graph, and leaves it as model/ and in.npz for the command to run. Given the
// command's output, checks that instead.
#include <milane/milane.h>

int main(int argc, char** argv) {
  const auto statusFor = [](const milane::Tensors& outputs) {
    return outputs.at("y").values<float>() == std::vector<float>{2.5, 4.5} ? 0 : 1;
  };
  if (argc > 1) return statusFor(milane::loadNpz(argv[1]));

  milane::Graph g;
  const auto x = g.input("x", milane::fp32, {1, 2});
  const milane::Tensor w({2, 2}, std::vector<float>{1, 2, 3, 4});
  g.output("y", x + relu(linear(x, w)) * 0.5);
  const milane::Tensors inputs{{"x", milane::Tensor({1, 2}, std::vector<float>{1, 1})}};
  milane::save(g, "model");
  milane::saveNpz(inputs, "in.npz");
  return statusFor(
      milane::compile(milane::load("model"), {.device = milane::Device::cpu}).run(inputs));
}
