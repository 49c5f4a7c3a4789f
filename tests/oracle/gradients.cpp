// The C++ half of gradients.py: the gradients of a transformer block.
//
//     oracle_gradients PARAMETERS.npz BATCH.npz FP32.npz FP16.npz
//
// The last two are written: from `grad` on the graph as it stands, and from a Trainer.
#include <iostream>

#include <milane/milane.h>

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("expected four .npz files");
  constexpr int headSize = 16;
  const milane::Tensors batch = milane::loadNpz(argv[2]);
  milane::Graph g;
  std::map<std::string, milane::Value> w;
  for (const auto& [name, tensor] : milane::loadNpz(argv[1])) w[name] = g.parameter(name, tensor);
  const auto input = [&](const char* name) {
    return g.input(name, milane::int32, batch.at(name).shape());
  };

  auto x = gather(w.at("embedding"), input("tokens"));
  auto h = layer_norm(x, {.axes = {-1}, .gamma = w.at("gamma"), .beta = w.at("beta")});
  const auto qkv = split(linear(h, w.at("qkv"), {.bias = w.at("qkv_bias")}), -1, {.num_splits = 3});
  x = x + linear(attention(qkv[0], qkv[1], qkv[2], headSize), w.at("out"));
  h = rms_norm(x, w.at("gain"));
  x = x + linear(silu(linear(h, w.at("gate"))) * gelu(linear(h, w.at("up"))), w.at("down"));
  const auto loss = reduce_mean(cross_entropy(linear(x, w.at("embedding")), input("labels")));

  const milane::Trainer trainer(loss, {.compile = {.device = milane::Device::cpu}});
  milane::saveNpz(trainer.gradients(batch), argv[4]);
  for (const auto& [name, parameter] : w) g.output(name, grad(loss, {parameter})[0]);
  milane::saveNpz(milane::Model(g, {.device = milane::Device::cpu}).run(batch), argv[3]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
