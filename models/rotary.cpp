// transformers 5 keeps the rotary settings in `rope_parameters`, at times by the kind of layer.
// Before that, they were `rope_theta` and `rope_scaling`, and Gemma's `rope_local_base_freq`.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "models/decoder.h"

namespace milane::models {
namespace {

/// Llama 3 slows the long waves by `factor`, leaves the short ones, and blends those between.
double scaledForLlama3(double frequency, const Config& rope) {
  const double low = rope.number("low_freq_factor"), high = rope.number("high_freq_factor");
  rope.require(high > low, "high_freq_factor");
  const double turns =
      rope.number("original_max_position_embeddings") * frequency / (2 * std::numbers::pi);
  const double share = std::clamp((turns - low) / (high - low), 0.0, 1.0);
  return frequency * (share + (1 - share) / rope.number("factor"));
}

}  // namespace

std::vector<double> rotaryFrequencies(const Config& config, std::int64_t headSize,
                                      std::string_view kind, double base) {
  const bool isLocal = kind == "sliding_attention";
  base = config.number(isLocal ? "rope_local_base_freq" : "rope_theta", base);
  std::optional<Config> rope = config.section("rope_scaling");
  if (!rope) rope = config.section("rope_parameters");
  if (rope && (rope->has("full_attention") || rope->has("sliding_attention"))) {
    rope = rope->section(kind);
  } else if (isLocal) {
    rope.reset();
  }
  std::string type = "default";
  config.require(config.number("partial_rotary_factor", 1) == 1, "partial_rotary_factor");
  if (rope) {
    rope->require(rope->number("partial_rotary_factor", 1) == 1, "partial_rotary_factor");
    const char* key = rope->has("rope_type") ? "rope_type" : "type";
    type = rope->text(key, type);
    rope->require(type == "default" || type == "linear" || type == "llama3", key);
    base = rope->number("rope_theta", base);
  }
  if (headSize % 2 != 0)
    config.refuse(fmt::format("heads of {} features cannot be rotated", headSize));

  std::vector<double> frequencies;
  for (std::int64_t i = 0; i < headSize; i += 2) {
    const double plain = std::pow(base, -static_cast<double>(i) / static_cast<double>(headSize));
    frequencies.push_back(!rope || type == "default" ? plain
                          : type == "linear"         ? plain / rope->number("factor")
                                                     : scaledForLlama3(plain, *rope));
  }
  return frequencies;
}

}  // namespace milane::models
