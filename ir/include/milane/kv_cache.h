// The keys and values that attention keeps from one run of a Session to the next.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "milane/export.h"
#include "milane/graph.h"

namespace milane {

namespace ir {
class CacheBuilder;
}

/// How many tokens a cache holds, and what happens after that.
struct KvRoom {
  /// For each sequence.
  std::int64_t capacity = 0;
  /// Without it, a full cache is an error. With it, the cache slides: it keeps so many first
  /// tokens, which may be none, and each later token takes the place of the oldest of the others.
  std::optional<std::int64_t> pinned{};
};

struct KvCacheOptions {
  /// How many calls of `attention` use it.
  std::int64_t layers = 1;
  /// The width of each one's keys: their heads times the head size.
  std::int64_t width = 0;
  KvRoom room{};
  std::int64_t batch = 1;
  /// In each run, padding included.
  std::int64_t tokens = 1;
};

/// The cache in one function. Functions that differ only in `tokens` share it. Copies are cheap.
class MILANE_API KvCache {
 public:
  /// Declares the fp16 states `NAME_keys` and `NAME_values`, and two int32 inputs with an element
  /// for each sequence: `NAME_start`, how many tokens it has had, and `NAME_count`, how many of
  /// this run's are not padding. A KvCursor gives those. Throws Error.
  KvCache(Graph graph, const std::string& name, const KvCacheOptions& options,
          Where where = Where::current());

  /// Of this run's tokens in their sequences, as int32 [batch, tokens]. Padding has 0.
  const Value& positions() const;

 private:
  friend class ir::CacheBuilder;
  std::shared_ptr<ir::CacheBuilder> builder_;
};

/// Counts the tokens in a cache. Going back costs nothing, since a run ignores what is beyond.
class MILANE_API KvCursor {
 public:
  KvCursor(std::string name, KvRoom room, std::int64_t batch = 1);

  /// The cache's inputs for a run that adds so many tokens to each sequence. If there is no room,
  /// throws Error and counts nothing.
  Tensors advance(std::int64_t count);
  Tensors advance(const std::vector<std::int64_t>& counts);
  /// Throws the Error that adding `count` tokens to a sequence would.
  void requireRoom(std::int64_t count, std::size_t sequence = 0) const;

  std::int64_t length(std::size_t sequence = 0) const { return lengths_.at(sequence); }
  /// Forgets the last `count` tokens. Throws Error if there are fewer, or if some that would then
  /// be needed have slid out.
  void rewind(std::int64_t count, std::size_t sequence = 0);
  /// Empties every sequence.
  void reset();

 private:
  std::string name_;
  KvRoom room_;
  std::vector<std::int64_t> lengths_;
};

}  // namespace milane
