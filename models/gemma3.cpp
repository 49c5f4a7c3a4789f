// Gemma 3's text model. Its residual stream passes 65504, which is left to the cures of `compile`.
// The defaults are transformers' own, since the larger checkpoints leave most settings out.
#include <cmath>

#include "models/decoder.h"

namespace milane::models {

Value gemma3(Decoder& d) {
  const Config& config = d.config;
  config.require(!config.has("attn_logit_softcapping"), "attn_logit_softcapping");
  config.require(!config.flag("use_bidirectional_attention", false), "use_bidirectional_attention");
  const std::int64_t width = config.size("hidden_size", 2304),
                     layers = config.size("num_hidden_layers", 26);
  const std::int64_t headSize = config.size("head_dim", 256),
                     hiddenWidth = config.size("intermediate_size", 9216);
  const std::int64_t queryWidth = config.size("num_attention_heads", 8) * headSize;
  const std::int64_t keyWidth = config.size("num_key_value_heads", 4) * headSize;
  const std::int64_t period =
      config.size("sliding_window_pattern", config.size("_sliding_window_pattern", 6));
  const std::vector<bool> listed = listedSlidingLayers(config, layers);
  const bool hasBias = config.flag("attention_bias", false);
  const auto norm = [&](const Value& x, const std::string& name) {
    const Value gain = d.graph.constant(d.weight(name + ".weight", {x.shape().back()}), fp32) + 1;
    return rms_norm(x, gain, {config.number("rms_norm_eps", 1e-6)});
  };
  const auto normHeads = [&](const Value& x, const std::string& name) {
    return reshape(norm(reshape(x, {1, x.shape()[1], -1, headSize}), name), x.shape());
  };

  Value x = d.embed("embed_tokens", width) * std::sqrt(static_cast<double>(width));
  AttentionOptions attending{.cache = d.cache(layers, keyWidth),
                             .scale = 1 / std::sqrt(config.number("query_pre_attn_scalar", 256))};
  for (std::int64_t i = 0; i < layers; ++i) {
    const std::string layer = "layers." + std::to_string(i);
    const bool slides = listed.empty() ? (i + 1) % period != 0 : listed[i];
    d.graph.scope("layer" + std::to_string(i), [&] {
      Value h = norm(x, layer + ".input_layernorm");
      const std::string own = layer + ".self_attn";
      const Value q =
          normHeads(d.project(h, own + ".q_proj", queryWidth, hasBias), own + ".q_norm");
      const Value k = normHeads(d.project(h, own + ".k_proj", keyWidth, hasBias), own + ".k_norm");
      const Value v = d.project(h, own + ".v_proj", keyWidth, hasBias);
      attending.window = slides ? std::optional(config.size("sliding_window", 4096)) : std::nullopt;
      attending.rotary_frequencies =
          slides ? rotaryFrequencies(config, headSize, "sliding_attention", 1e4)
                 : rotaryFrequencies(config, headSize, "full_attention", 1e6);
      h = d.project(attention(q, k, v, headSize, attending), own + ".o_proj", width, hasBias);
      x = x + norm(h, layer + ".post_attention_layernorm");

      h = norm(x, layer + ".pre_feedforward_layernorm");
      const Value gate = d.project(h, layer + ".mlp.gate_proj", hiddenWidth);
      const Value open = d.activate(gate, "hidden_activation", "gelu_pytorch_tanh");
      h = d.project(open * d.project(h, layer + ".mlp.up_proj", hiddenWidth),
                    layer + ".mlp.down_proj", width);
      x = x + norm(h, layer + ".post_feedforward_layernorm");
    });
  }
  Value logits = d.logits(norm(x, "norm"), /*isTiedByDefault=*/true);
  if (!config.has("final_logit_softcapping")) return logits;
  const double cap = config.number("final_logit_softcapping");
  return tanh(logits / cap) * cap;
}

}  // namespace milane::models
