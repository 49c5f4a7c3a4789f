// Llama, and so SmolLM and TinyLlama. Qwen is built with the same layers.
#include "models/decoder.h"

namespace milane::models {

Value llamaLike(Decoder& d, const LlamaVariant& variant) {
  const Config& config = d.config;
  const std::int64_t width = config.size("hidden_size"), layers = config.size("num_hidden_layers");
  const std::int64_t heads = config.size("num_attention_heads"), headSize = variant.headSize;
  const std::int64_t keyWidth = config.size("num_key_value_heads", heads) * headSize;
  const std::int64_t hiddenWidth = config.size("intermediate_size");
  const auto norm = [&](const Value& x, const std::string& name) {
    return rms_norm(x, d.weight(name + ".weight", {x.shape().back()}),
                    {config.number("rms_norm_eps", 1e-6)});
  };
  const auto normHeads = [&](const Value& x, const std::string& name) {
    return reshape(norm(reshape(x, {1, x.shape()[1], -1, headSize}), name), x.shape());
  };

  Value x = d.embed("embed_tokens", width);
  AttentionOptions attending{.cache = d.cache(layers, keyWidth)};
  for (std::int64_t i = 0; i < layers; ++i) {
    const std::string layer = "layers." + std::to_string(i);
    d.graph.scope("layer" + std::to_string(i), [&] {
      Value h = norm(x, layer + ".input_layernorm");
      Value q = d.project(h, layer + ".self_attn.q_proj", heads * headSize, variant.hasQkvBias);
      Value k = d.project(h, layer + ".self_attn.k_proj", keyWidth, variant.hasQkvBias);
      const Value v = d.project(h, layer + ".self_attn.v_proj", keyWidth, variant.hasQkvBias);
      if (variant.normsHeads) {
        q = normHeads(q, layer + ".self_attn.q_norm");
        k = normHeads(k, layer + ".self_attn.k_norm");
      }
      const bool slides = !variant.slides.empty() && variant.slides[i];
      attending.window = slides ? std::optional(config.size("sliding_window", 4096)) : std::nullopt;
      attending.rotary_frequencies = rotaryFrequencies(config, headSize);
      h = attention(q, k, v, headSize, attending);
      x = x + d.project(h, layer + ".self_attn.o_proj", width, variant.hasOutputBias);

      h = norm(x, layer + ".post_attention_layernorm");
      const Value gate = d.project(h, layer + ".mlp.gate_proj", hiddenWidth, variant.hasMlpBias);
      const Value open = d.activate(gate, "hidden_act", "silu");
      h = open * d.project(h, layer + ".mlp.up_proj", hiddenWidth, variant.hasMlpBias);
      x = x + d.project(h, layer + ".mlp.down_proj", width, variant.hasMlpBias);
    });
  }
  return d.logits(norm(x, "norm"), /*isTiedByDefault=*/false);
}

Value llama(Decoder& d) {
  const Config& config = d.config;
  config.require(!config.flag("rope_interleaved", false), "rope_interleaved");
  const bool hasBias = config.flag("attention_bias", false);
  const std::int64_t evenShare = config.size("hidden_size") / config.size("num_attention_heads");
  return llamaLike(d, {.headSize = config.size("head_dim", evenShare),
                       .hasQkvBias = hasBias,
                       .hasOutputBias = hasBias,
                       .hasMlpBias = config.flag("mlp_bias", false)});
}

}  // namespace milane::models
