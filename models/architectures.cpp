#include "models/architectures.h"

namespace milane::models {
namespace {

constexpr Architecture architectures[] = {
    {"gemma3", gemma3, "max_position_embeddings", 131072, "model.language_model"},
    {"gemma3_text", gemma3, "max_position_embeddings", 131072},
    {"gpt2", gpt2, "n_positions", 1024, "transformer", false},
    {"llama", llama, "max_position_embeddings", 2048},
    {"qwen2", qwen2, "max_position_embeddings", 32768},
    {"qwen3", qwen3, "max_position_embeddings", 32768}};

}  // namespace

const Architecture& architectureOf(const Config& config) {
  const std::string name = config.text("model_type", "");
  const auto* found = std::ranges::find(architectures, name, &Architecture::name);
  if (found == std::end(architectures)) {
    std::vector<std::string_view> names;
    for (const Architecture& each : architectures) names.push_back(each.name);
    config.refuse(
        fmt::format("milane builds no model_type '{}', only {}", name, listOf(names, "and")));
  }
  // A classifier or an encoder has the same type, and another head. Custom code may be anything.
  for (const std::string& kind : config.texts("architectures")) {
    config.require(kind.ends_with("ForCausalLM") || kind == "GPT2LMHeadModel" ||
                       kind == "Gemma3ForConditionalGeneration",
                   "architectures");
  }
  for (const char* key : {"quantization_config", "auto_map"}) config.require(!config.has(key), key);
  return *found;
}

}  // namespace milane::models
