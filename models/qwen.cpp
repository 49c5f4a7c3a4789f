// Qwen2 is a Llama with biases on its queries, keys and values. Qwen3 has norms on their heads
// instead.
#include "models/decoder.h"

namespace milane::models {
namespace {

std::vector<bool> slidingLayers(const Config& config) {
  const std::int64_t layers = config.size("num_hidden_layers");
  std::vector<bool> slides = listedSlidingLayers(config, layers);
  if (!config.flag("use_sliding_window", false)) {
    config.require(std::ranges::count(slides, true) == 0, "layer_types");
  } else if (slides.empty()) {
    const std::vector<std::int64_t> full = config.integers("max_window_layers");
    slides.resize(std::clamp<std::int64_t>(full.empty() ? 28 : full[0], 0, layers), false);
    slides.resize(layers, true);
  }
  return slides;
}

}  // namespace

Value qwen2(Decoder& d) {
  const std::int64_t evenShare =
      d.config.size("hidden_size") / d.config.size("num_attention_heads");
  return llamaLike(d, {.headSize = d.config.size("head_dim", evenShare),
                       .hasQkvBias = true,
                       .slides = slidingLayers(d.config)});
}

Value qwen3(Decoder& d) {
  const bool hasBias = d.config.flag("attention_bias", false);
  return llamaLike(d, {.headSize = d.config.size("head_dim", 128),
                       .hasQkvBias = hasBias,
                       .hasOutputBias = hasBias,
                       .normsHeads = true,
                       .slides = slidingLayers(d.config)});
}

}  // namespace milane::models
