#include <random>
#include <set>

#include <fmt/ranges.h>

#include "ir/builder/graph_builder.h"
#include "milane/training.h"
#include "models/architectures.h"
#include "models/interface.h"
#include "runtime/compress/compressor.h"

namespace milane {
namespace {

namespace fs = std::filesystem;
using namespace models;

/// The longest text that weights are fitted on in one run, and the length of a made-up one.
constexpr std::int64_t longestSample = 512, madeUpLength = 64;

}  // namespace

struct Checkpoint::Facts {
  Facts(const fs::path& folder, const CheckpointOptions& options)
      : whole(Config::open(folder / "config.json")),
        architecture(architectureOf(whole)),
        config(whole.section("text_config").value_or(whole)),
        blueprint{config, Weights::open(folder)} {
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
      Decoder decoder(graph.function(name), blueprint, room, tokens);
      const Value logits = architecture.build(decoder);
      decoder.graph.output("logits", logits);
      vocabulary = logits.shape().back();
    }
    return compressor ? compressor->applied(graph) : Program(graph);
  }

  /// The logits of a whole text, with no cache.
  Value read(const Graph& graph, Adaptation adaptation, std::int64_t length) const {
    const std::int64_t most = config.size(architecture.positionsKey, architecture.positions);
    if (length < 1 || length > most)
      fail({}, Code::badOption, "the length must be from 1 to {}, but is {}", most, length);
    Blueprint own{config, blueprint.weights, std::move(adaptation)};
    Decoder decoder(graph, own, std::nullopt, length);
    return architecture.build(decoder);
  }

  /// The first token of a text has far larger values than any other, and those of the start token
  /// are often the largest.
  Tokens madeUpTokens(std::int64_t count) const {
    std::mt19937 random(1);
    Tokens tokens(count);
    for (std::int32_t& token : tokens) token = static_cast<std::int32_t>(random() % vocabulary);
    for (const std::int64_t start : config.integers("bos_token_id")) {
      if (start >= 0 && start < vocabulary) tokens.front() = static_cast<std::int32_t>(start);
    }
    return tokens;
  }

  Config whole;
  const Architecture& architecture;
  Config config;
  Blueprint blueprint;
  std::optional<runtime::Compressor> compressor;
  bool hasMerged = false;
  KvRoom room;
  std::int64_t chunk = 0, vocabulary = 0;
  std::set<std::int64_t> endTokens;
};

Checkpoint::Checkpoint(const fs::path& folder, const CheckpointOptions& options)
    : facts_(std::make_unique<Facts>(folder, options)), program_(facts_->build()) {}
Checkpoint::Checkpoint(Checkpoint&&) noexcept = default;
Checkpoint& Checkpoint::operator=(Checkpoint&&) noexcept = default;
Checkpoint::~Checkpoint() = default;

bool Checkpoint::isOne(const fs::path& folder) {
  std::error_code ignored;
  const auto holds = [&](const char* name) { return fs::exists(folder / name, ignored); };
  return holds("config.json") && !holds("model.mil") && !holds("Manifest.json");
}

CompileOptions Checkpoint::prepare(CompileOptions options) const {
  const Facts& facts = *facts_;
  if (options.channelsFirstIo)
    fail({}, Code::badOption,
         "a checkpoint's ports must keep their shapes, so it takes no --channels-first-io");
  options.metadata[std::string(architectureKey)] = facts.architecture.name;
  options.metadata[std::string(endTokensKey)] = fmt::format("{}", fmt::join(facts.endTokens, ","));
  if (facts.room.pinned)
    options.metadata[std::string(pinnedKey)] = std::to_string(*facts.room.pinned);

  std::vector<Tokens> texts;
  for (const Tensors& given : std::exchange(options.inputs, {})) texts.push_back(tokensOf(given));
  options.areInputsMadeUp |= texts.empty();
  if (texts.empty()) texts.push_back(facts.madeUpTokens(facts.chunk + 1));
  const auto add = [&](std::string_view function, std::span<const std::int32_t> tokens,
                       std::int64_t start) {
    if (!options.function.empty() && options.function != function) return;
    KvCursor cursor(cacheName, facts.room);
    cursor.advance(start);
    options.inputs.push_back(inputsFor(tokens, function == prefillName ? facts.chunk : 1, cursor));
  };
  const auto lengthOf = [&](const Tokens& text) {
    return std::min<std::int64_t>(std::ssize(text), facts.chunk);
  };
  for (const Tokens& text : texts) add(prefillName, std::span(text).first(lengthOf(text)), 0);
  // `compile` gives `decode` the cache that `prefill` left on its first inputs.
  const Tokens& text = texts.front();
  const std::int64_t next =
      std::min<std::int64_t>({lengthOf(text), std::ssize(text) - 1, facts.room.capacity - 1});
  add(decodeName, std::span(text).first(1), 0);
  if (next > 0 && options.function.empty()) add(decodeName, std::span(text).subspan(next, 1), next);
  return options;
}

void Checkpoint::compress(const CompressOptions& options) {
  Facts& facts = *facts_;
  if (facts.compressor) fail({}, Code::badOption, "this checkpoint is compressed already");
  Tokens text;
  for (const Tensors& given : options.inputs) llvm::append_range(text, tokensOf(given));
  if (text.empty()) text = facts.madeUpTokens(madeUpLength);
  // Real tokens make at least four pieces, so that one can be kept apart.
  const std::int64_t longest = std::min(facts.room.capacity, longestSample);
  const std::int64_t pieces = std::max<std::int64_t>((std::ssize(text) + longest - 1) / longest,
                                                     options.inputs.empty() ? 1 : 4);
  const std::int64_t length = std::max<std::int64_t>(std::ssize(text) / pieces, 1);
  CompressOptions own = options;
  own.inputs.clear();
  own.shapes.clear();
  for (auto first = text.begin(); text.end() - first >= length; first += length)
    own.inputs.push_back({{"tokens", Tensor({1, length}, Tokens(first, first + length))}});
  Graph whole = Graph().function("text");
  const Adaptation& adaptation = facts.blueprint.adaptation;
  whole.output(
      "logits",
      facts.read(whole, adaptation.use == Adaptation::Use::merged ? adaptation : Adaptation(),
                 length));
  const Program plain = program_;
  program_ = facts.compressor.emplace(whole, own, options.inputs.empty()).applied(plain);
  facts.compressor->report(plain, program_, options);
}

Adapter Checkpoint::newAdapter(const AdapterOptions& options) const {
  return models::newAdapter(facts_->blueprint.matrices, facts_->architecture.body, options);
}

Value Checkpoint::loss(const Adapter& adapter, std::int64_t length) const {
  if (facts_->hasMerged)
    fail({}, Code::badOption, "an adapter is trained over a checkpoint with none merged into it");
  Adaptation adaptation(adapter, facts_->blueprint.matrices);
  adaptation.use = Adaptation::Use::trained;
  Graph graph;
  const Value logits = facts_->read(graph, std::move(adaptation), length);
  if (facts_->compressor)
    facts_->compressor->apply(ir::GraphBuilder::of(graph).whole({}, Where::current()).function);
  const Value labels = graph.input("labels", int32, {1, length});
  const Value count = maximum(reduce_sum(cast(labels != -100, fp32)), 1);
  return reduce_sum(cross_entropy(logits, labels) / count);
}

void Checkpoint::bake(const Adapter& adapter, bool merges) {
  Facts& facts = *facts_;
  if (facts.compressor && (merges || facts.hasMerged)) {
    fail({}, Code::badOption,
         "compressed weights cannot change; merge the adapter before compressing, or leave it "
         "apart");
  }
  facts.blueprint.adaptation = Adaptation(adapter, facts.blueprint.matrices);
  facts.blueprint.adaptation.use = merges ? Adaptation::Use::merged : Adaptation::Use::apart;
  facts.hasMerged = merges;
  program_ = facts.build();
}

Model compile(const Checkpoint& checkpoint, const CompileOptions& options) {
  return compile(checkpoint.program(), checkpoint.prepare(options));
}

}  // namespace milane
