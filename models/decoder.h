// What the architectures are written with: one function of a checkpoint, while it is built.
#pragma once

#include <string>
#include <vector>

#include "milane/layers.h"
#include "milane/ops.h"
#include "milane/weights.h"
#include "models/adaptation.h"
#include "models/config.h"

namespace milane::models {

/// Where checkpoints keep the model without its head.
inline constexpr const char* bodyNames[] = {"model.language_model", "language_model.model", "model",
                                            "transformer"};

/// What the functions of one checkpoint share.
struct Blueprint {
  Config config;
  Weights weights;
  Adaptation adaptation{};
  /// Those that have been used.
  Matrices matrices{};
};

/// Activations are fp32, and [1, tokens, features]. A weight is named as in the checkpoint, and is
/// checked against the size that the config gives it.
class Decoder {
 public:
  /// With no `room`, it has no cache, and each run starts a new text.
  Decoder(const Graph& graph, Blueprint& blueprint, std::optional<KvRoom> room,
          std::int64_t tokens);

  Graph graph;
  const Config& config;
  /// Matrices are stored as [inputs, outputs].
  bool isTransposed = false;

  /// From now on, names are under the prefix with which the checkpoint has `name`.
  void findBody(const std::string& name);
  /// A size of `unknownSize` may be any.
  Tensor weight(const std::string& name, const Shape& shape) const;

  /// The rows of the table `NAME.weight` for this run's tokens.
  Value embed(const std::string& name, std::int64_t width, Where where = Where::current());
  std::optional<KvCache> cache(std::int64_t layers, std::int64_t width,
                               Where where = Where::current());
  /// Of this run's tokens, once `cache` has been called.
  const Value& positions() const { return positions_; }
  /// With `NAME.weight`, which is [outputs, inputs], and `NAME.bias`.
  Value project(const Value& x, const std::string& name, std::int64_t outputs, bool hasBias = false,
                Where where = Where::current());
  /// The one that the setting `key` names.
  Value activate(const Value& x, std::string_view key, std::string_view byDefault) const;
  /// By `lm_head.weight`, or by the table of `embed`.
  Value logits(const Value& x, bool isTiedByDefault, Where where = Where::current());

 private:
  Blueprint& blueprint_;
  Weights body_;
  std::optional<KvRoom> room_;
  Value tokens_, positions_;
  Tensor table_;
};

/// The angle for each position, of each pair of features in a head. `kind` is one of `layer_types`.
std::vector<double> rotaryFrequencies(const Config& config, std::int64_t headSize,
                                      std::string_view kind = "full_attention",
                                      double base = 10000);

/// Whether each layer looks through a sliding window, if `layer_types` says so; else empty.
std::vector<bool> listedSlidingLayers(const Config& config, std::int64_t layers);

/// What sets the relatives of Llama apart.
struct LlamaVariant {
  std::int64_t headSize;
  bool hasQkvBias = false, hasOutputBias = false, hasMlpBias = false;
  /// Each head of the queries and the keys has a norm.
  bool normsHeads = false;
  /// For each layer, or for none.
  std::vector<bool> slides{};
};

// Each gives the logits.
Value llama(Decoder& d);
Value llamaLike(Decoder& d, const LlamaVariant& variant);
Value qwen2(Decoder& d);
Value qwen3(Decoder& d);
Value gemma3(Decoder& d);
Value gpt2(Decoder& d);

}  // namespace milane::models
