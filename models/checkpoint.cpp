#include <random>
#include <set>

#include <fmt/ranges.h>

#include "models/decoder.h"
#include "models/interface.h"

namespace milane {
namespace {

namespace fs = std::filesystem;
using namespace models;

struct Architecture {
  /// Its `model_type`.
  std::string_view name;
  Value (*build)(Decoder&);
  /// The setting that says how many positions it was trained on, and its default.
  std::string_view positionsKey;
  std::int64_t positions;
  bool canSlide = true;
};

constexpr Architecture architectures[] = {
    {"gemma3", gemma3, "max_position_embeddings", 131072},
    {"gemma3_text", gemma3, "max_position_embeddings", 131072},
    {"gpt2", gpt2, "n_positions", 1024, false},
    {"llama", llama, "max_position_embeddings", 2048},
    {"qwen2", qwen2, "max_position_embeddings", 32768},
    {"qwen3", qwen3, "max_position_embeddings", 32768}};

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

}  // namespace

struct Checkpoint::Facts {
  Facts(const fs::path& folder, const CheckpointOptions& options)
      : whole(Config::open(folder / "config.json")),
        architecture(architectureOf(whole)),
        config(whole.section("text_config").value_or(whole)),
        weights(Weights::open(folder)) {
    constexpr std::int64_t usualContext = 512;
    const std::int64_t most = config.size(architecture.positionsKey, architecture.positions);
    const Location location = Location::inFile(folder.string());
    room = {options.context.value_or(std::min(usualContext, most)), options.pinned};
    if (room.capacity < 1 || room.capacity > most) {
      fail(location, Code::badOption,
           "the context must be from 1 to the model's {} of {}, but is {}",
           architecture.positionsKey, most, room.capacity);
    }
    if (room.pinned && !architecture.canSlide) {
      fail(location, Code::badOption, "{} has a table of positions, so its cache cannot slide",
           architecture.name);
    }
    if (room.pinned.value_or(0) < 0 || room.pinned.value_or(0) >= room.capacity) {
      fail(location, Code::badOption, "a context of {} can pin 0 to {} tokens", room.capacity,
           room.capacity - 1);
    }
    chunk = std::min(options.chunk, room.capacity - room.pinned.value_or(0));

    std::vector<Config> sources{whole, config};
    const fs::path generation = folder / "generation_config.json";
    if (std::error_code ignored; fs::exists(generation, ignored))
      sources = {Config::open(generation)};
    if (!sources.front().has("eos_token_id")) sources = {whole, config};
    for (const Config& source : sources) {
      for (const std::int64_t token : source.integers("eos_token_id")) endTokens.insert(token);
    }
  }

  Program build() {
    Graph graph;
    for (const auto& [name, tokens] : {std::pair(prefillName, chunk), {decodeName, 1}}) {
      Decoder decoder(graph.function(name), config, weights, room, tokens);
      const Value logits = architecture.build(decoder);
      decoder.graph.output("logits", logits);
      vocabulary = logits.shape().back();
    }
    return graph;
  }

  /// The first token of a text has far larger values than any other, and those of the start token
  /// are often the largest.
  Tokens madeUpTokens() const {
    std::mt19937 random(1);
    Tokens tokens(chunk + 1);
    for (std::int32_t& token : tokens) token = static_cast<std::int32_t>(random() % vocabulary);
    for (const std::int64_t start : config.integers("bos_token_id")) {
      if (start >= 0 && start < vocabulary) tokens.front() = static_cast<std::int32_t>(start);
    }
    return tokens;
  }

  Config whole;
  const Architecture& architecture;
  Config config;
  Weights weights;
  KvRoom room;
  std::int64_t chunk = 0, vocabulary = 0;
  std::set<std::int64_t> endTokens;
};

Checkpoint::Checkpoint(const fs::path& folder, const CheckpointOptions& options)
    : facts_(std::make_shared<Facts>(folder, options)), program_(facts_->build()) {}

bool Checkpoint::isOne(const fs::path& folder) {
  std::error_code ignored;
  const auto holds = [&](const char* name) { return fs::exists(folder / name, ignored); };
  return holds("config.json") && !holds("model.mil") && !holds("Manifest.json");
}

CompileOptions Checkpoint::prepare(CompileOptions options) const {
  const Facts& facts = *facts_;
  options.metadata[std::string(architectureKey)] = facts.architecture.name;
  options.metadata[std::string(endTokensKey)] = fmt::format("{}", fmt::join(facts.endTokens, ","));
  if (facts.room.pinned)
    options.metadata[std::string(pinnedKey)] = std::to_string(*facts.room.pinned);

  std::vector<Tokens> texts;
  for (const Tensors& given : std::exchange(options.inputs, {})) texts.push_back(tokensOf(given));
  options.areInputsMadeUp |= texts.empty();
  if (texts.empty()) texts.push_back(facts.madeUpTokens());
  const auto add = [&](std::string_view function, std::span<const std::int32_t> tokens,
                       std::int64_t start) {
    if (!options.function.empty() && options.function != function) return;
    KvCursor cursor(cacheName, facts.room);
    cursor.advance(start);
    options.inputs.push_back(inputsFor(tokens, function == prefillName ? facts.chunk : 1, cursor));
  };
  const auto lengthOf = [&](const Tokens& text) { return std::min(std::ssize(text), facts.chunk); };
  for (const Tokens& text : texts) add(prefillName, std::span(text).first(lengthOf(text)), 0);
  // `compile` gives `decode` the cache that `prefill` left on its first inputs.
  const Tokens& text = texts.front();
  const std::int64_t next =
      std::min({lengthOf(text), std::ssize(text) - 1, facts.room.capacity - 1});
  add(decodeName, std::span(text).first(1), 0);
  if (next > 0 && options.function.empty()) add(decodeName, std::span(text).subspan(next, 1), next);
  return options;
}

Model compile(const Checkpoint& checkpoint, const CompileOptions& options) {
  return compile(checkpoint.program(), checkpoint.prepare(options));
}

}  // namespace milane
