// GPT-2.
#include <cmath>

#include "models/decoder.h"

namespace milane::models {

Value gpt2(Decoder& d) {
  const Config& config = d.config;
  config.require(!config.flag("add_cross_attention", false), "add_cross_attention");
  const std::int64_t width = config.size("n_embd", 768), layers = config.size("n_layer", 12);
  const std::int64_t headSize = width / config.size("n_head", 12);
  config.require(headSize * config.size("n_head", 12) == width, "n_head");
  const auto norm = [&](const Value& x, const std::string& name) {
    return layer_norm(x, {.axes = {-1},
                          .gamma = d.weight(name + ".weight", {width}),
                          .beta = d.weight(name + ".bias", {width}),
                          .epsilon = config.number("layer_norm_epsilon", 1e-5)});
  };
  const auto dense = [&](const Value& x, const std::string& name, std::int64_t outputs) {
    return d.project(x, name, outputs, /*hasBias=*/true);
  };
  d.isTransposed = true;

  Value x = d.embed("wte", width);
  AttentionOptions attending{.cache = d.cache(layers, width)};
  const Tensor places = d.weight("wpe.weight", {config.size("n_positions", 1024), width});
  x = x + gather(d.graph.constant(places, fp32), d.positions());
  for (std::int64_t i = 0; i < layers; ++i) {
    const std::string layer = "h." + std::to_string(i);
    attending.scale =
        (config.flag("scale_attn_weights", true) ? 1 / std::sqrt(static_cast<double>(headSize))
                                                 : 1) /
        static_cast<double>(config.flag("scale_attn_by_inverse_layer_idx", false) ? i + 1 : 1);
    d.graph.scope("layer" + std::to_string(i), [&] {
      const auto qkv = split(dense(norm(x, layer + ".ln_1"), layer + ".attn.c_attn", 3 * width), -1,
                             {.num_splits = 3});
      x = x + dense(attention(qkv[0], qkv[1], qkv[2], headSize, attending), layer + ".attn.c_proj",
                    width);
      const Value h =
          dense(norm(x, layer + ".ln_2"), layer + ".mlp.c_fc", config.size("n_inner", 4 * width));
      x = x + dense(d.activate(h, "activation_function", "gelu_new"), layer + ".mlp.c_proj", width);
    });
  }
  return d.logits(norm(x, "ln_f"), /*isTiedByDefault=*/true);
}

}  // namespace milane::models
