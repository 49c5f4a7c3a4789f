// The layers of a transformer, made of ordinary ops. They are spelled like ops, and their errors
// point at the caller. A weight is a Tensor, or a Value if it is to be trained.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "milane/export.h"
#include "milane/graph.h"
#include "milane/kv_cache.h"

namespace milane {

// NOLINTBEGIN(readability-identifier-naming)

struct RmsNormOptions {
  double epsilon = 1e-6;
};
/// `x / sqrt(mean(x * x) + epsilon) * weight`, over the last axis.
MILANE_API Value rms_norm(const Value& x, const Argument& weight,
                          const RmsNormOptions& options = {}, Where where = Where::current());

struct GatedMlpOptions {
  /// The name of an op that takes only `x`.
  std::string activation = "silu";
};
/// `down(activation(gate(x)) * up(x))`. Each weight is [outputs, inputs], as for `linear`.
MILANE_API Value gated_mlp(const Value& x, const Argument& gate, const Argument& up,
                           const Argument& down, const GatedMlpOptions& options = {},
                           Where where = Where::current());

struct RotaryEmbeddingOptions {
  double base = 10000;
  /// The position of the first token.
  std::int64_t start = 0;
};
/// Rotates each head of `x`, which is [batch, tokens, heads * headSize]. Features i and
/// i + headSize / 2 turn together by `position * base ^ (-2 i / headSize)`, as in Hugging Face's
/// Llama.
MILANE_API Value rotary_embedding(const Value& x, std::int64_t headSize,
                                  const RotaryEmbeddingOptions& options = {},
                                  Where where = Where::current());

struct AttentionOptions {
  /// A query sees no later key. If there are more keys than queries, the extra ones come first.
  bool causal = true;
  /// Applies `rotary_embedding` with this base to the queries and keys.
  std::optional<double> rotary_base{};
  /// Each run then continues the sequence with its tokens. This call takes the cache's next layer.
  std::optional<KvCache> cache{};
  /// In place of `rotary_base`: the angle for each position, of each of the headSize / 2 pairs.
  std::vector<double> rotary_frequencies{};
  /// What multiplies the scores. By default 1 / sqrt(headSize).
  std::optional<double> scale{};
  /// With `causal`, a query sees only so many keys, its own included.
  std::optional<std::int64_t> window{};
  /// int32 [batch]: how many keys of each sequence are not padding. A cache has its own count.
  std::optional<Value> length{};
  /// Bools that are true where a query may see a key, or floats that are added to the scores. It
  /// broadcasts to [batch, heads, queries, keys]. Not with a cache.
  std::optional<Value> mask{};
};
/// Multi-head attention, without the projections. `query` and the result are
/// [batch, tokens, heads * headSize]. `key` and `value` may have fewer heads, each of which then
/// serves a group of neighbouring query heads. All sizes must be known.
MILANE_API Value attention(const Value& query, const Value& key, const Value& value,
                           std::int64_t headSize, const AttentionOptions& options = {},
                           Where where = Where::current());

// NOLINTEND(readability-identifier-naming)

}  // namespace milane
