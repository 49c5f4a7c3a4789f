// Trains a two-layer transformer to reverse a sequence, then bakes it into an inference program.
//
//     train [cpu|ane]
#include <iostream>
#include <random>
#include <string>

#include <milane/milane.h>
#include <unistd.h>

#include "noise.h"

using milane::Tensor;
using milane::Value;

constexpr int vocabulary = 16, length = 8, width = 32, headSize = 8, layers = 2;
constexpr int batchSize = 16, steps = 120;

/// The logits for `sequences` rows of the input "tokens". It serves for training and for inference.
Value transformer(milane::Graph& g, int sequences) {
  const auto dense = [&](const std::string& name, const Value& x, int outputs) {
    return linear(x, g.parameter(name + ".weight", randomWeights({outputs, x.shape().back()})),
                  {.bias = g.parameter(name + ".bias", Tensor::zeros(milane::fp32, {outputs}))});
  };
  const auto norm = [&](const std::string& name, const Value& x) {
    const Tensor ones({width}, std::vector<float>(width, 1));
    return layer_norm(x, {.axes = {-1}, .gamma = g.parameter(name + ".gamma", ones)});
  };

  const Value tokens = g.input("tokens", milane::int32, {sequences, length});
  Value x = gather(g.parameter("embedding", randomInput({vocabulary, width})), tokens) +
            g.parameter("positions", randomInput({length, width}));
  for (int i = 0; i < layers; ++i) {
    const std::string layer = "layers." + std::to_string(i);
    const Value h = norm(layer + ".norm1", x);
    const Value q = dense(layer + ".query", h, width);
    const Value k = dense(layer + ".key", h, width);
    const Value v = dense(layer + ".value", h, width);
    x = x + dense(layer + ".out", attention(q, k, v, headSize, {.causal = false}), width);
    const Value up = dense(layer + ".up", norm(layer + ".norm2", x), 2 * width);
    x = x + dense(layer + ".down", gelu(up), width);
  }
  return dense("head", norm("norm", x), vocabulary);
}

/// Random rows of tokens, and as labels the same rows backwards.
milane::Tensors examples(int sequences) {
  static std::mt19937 generator(2);
  std::vector<int> tokens(sequences * length), labels(tokens.size());
  for (int i = 0; i < sequences * length; ++i) {
    tokens[i] = static_cast<int>(generator() % vocabulary);
    labels[i / length * length + length - 1 - i % length] = tokens[i];
  }
  return {{"tokens", Tensor({sequences, length}, tokens)},
          {"labels", Tensor({sequences, length}, labels)}};
}

int main(int argc, char** argv) try {
  const std::string wanted = argc > 1 ? argv[1] : "auto";
  if (argc > 2 || (wanted != "auto" && wanted != "cpu" && wanted != "ane")) {
    std::cerr << "usage: train [cpu|ane]\n";
    return 2;
  }
  using enum milane::Device;
  const milane::CompileOptions where{.device = wanted == "cpu"   ? cpu
                                               : wanted == "ane" ? ane
                                                                 : automatic};

  milane::Graph g;
  const Value labels = g.input("labels", milane::int32, {batchSize, length});
  milane::Trainer trainer(reduce_mean(cross_entropy(transformer(g, batchSize), labels)),
                          {.optimizer = milane::Adam{.learningRate = 5e-3}, .compile = where});
  std::cout << "training on: " << trainer.model().deviceDescription() << "\n";

  const bool isTerminal = isatty(STDOUT_FILENO) != 0;
  const float first = trainer.step(examples(batchSize)).loss;
  float last = first;
  while (trainer.stepCount() < steps) {
    last = trainer.step(examples(batchSize)).loss;
    if (!isTerminal) continue;
    std::cout << "\r\033[Kstep " << trainer.stepCount() << "/" << steps << ", loss " << last
              << ", loss scale " << trainer.lossScale() << std::flush;
  }
  if (isTerminal) std::cout << "\r\033[K";

  constexpr int unseen = 32;
  milane::Graph inference;
  inference.output("guesses", reduce_argmax(transformer(inference, unseen)));
  const milane::Model model = milane::compile(bake(inference, trainer.weights()), where);
  const milane::Tensors test = examples(unseen);
  const auto guesses = model.run({{"tokens", test.at("tokens")}}).at("guesses").values<int>();
  const auto answers = test.at("labels").values<int>();
  std::size_t right = 0;
  for (std::size_t i = 0; i < answers.size(); ++i) right += guesses[i] == answers[i];

  std::cout << "the baked model gets " << right << " of " << answers.size() << " new tokens right\n"
            << "loss " << first << " -> " << last << "\n";
  return last < first / 10 && right * 10 > answers.size() * 9 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
