// What `attention` asks of a KvCache.
#pragma once

#include "ir/builder/layer_call.h"
#include "milane/kv_cache.h"

namespace milane::ir {

/// A run attends to the cache as the last run left it, followed by its own tokens. Once the last
/// layer has given its keys and values, those of all layers are written at once.
class CacheBuilder {
 public:
  using Handle = milane::Value;

  static CacheBuilder& of(const KvCache& cache) { return *cache.builder_; }
  CacheBuilder(Graph graph, const std::string& name, const KvCacheOptions& options, Where where);

  const KvCacheOptions options;
  /// As in KvCache.
  Handle positions;

  /// Throws Error unless `key`, which is [batch, tokens, width], may be the next layer's.
  void requireLayer(const LayerCall& call, const Handle& key) const;
  /// Each is [batch, heads, head size, tokens].
  struct Layer {
    Handle keys, values;
  };
  /// What the next layer has in the cache, followed by `fresh`.
  Layer joined(const Layer& fresh) const;
  /// Which of those each query may see, as bool [batch, 1, tokens, capacity + tokens].
  Handle visible(std::optional<std::int64_t> window) const;
  /// Ends that layer.
  void keep(const Layer& fresh);

 private:
  void write(const Handle& state, const Handle& old, Handle Layer::* part) const;

  Handle start_, isReal_;
  Layer states_, old_;
  std::vector<Layer> layers_;
  std::shared_ptr<std::int64_t> missingLayers_;
};

}  // namespace milane::ir
