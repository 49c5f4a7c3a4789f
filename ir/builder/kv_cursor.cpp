#include "milane/kv_cache.h"
#include "support/diagnostics.h"

namespace milane {

KvCursor::KvCursor(std::string name, KvRoom room, std::int64_t batch)
    : name_(std::move(name)), room_(room), lengths_(std::max<std::int64_t>(batch, 1)) {}

void KvCursor::requireRoom(std::int64_t count, std::size_t sequence) const {
  // Positions are turned into angles as fp32, which counts no further.
  constexpr std::int64_t mostPositions = 1 << 24;
  const std::int64_t most = room_.pinned ? mostPositions : room_.capacity;
  if (count < 0) fail({}, Code::badInput, "a run cannot add {} tokens", count);
  if (count <= most - length(sequence)) return;
  Diagnostic error = makeError({}, Code::cacheFull,
                               "the KV cache takes {}, and has {}, so there is no room for {} more",
                               countOf(most, "token"), length(sequence), count);
  error.fix = "use fewer tokens, or compile the model with a longer --context, or with --slide";
  fail(std::move(error));
}

Tensors KvCursor::advance(std::int64_t count) {
  return advance(std::vector(lengths_.size(), count));
}

Tensors KvCursor::advance(const std::vector<std::int64_t>& counts) {
  const Shape shape{std::ssize(lengths_)};
  if (counts.size() != lengths_.size()) {
    fail({}, Code::badInput, "the cache has {}, not {}", countOf(shape[0], "sequence"),
         counts.size());
  }
  for (std::size_t i = 0; i < counts.size(); ++i) requireRoom(counts[i], i);
  Tensors inputs{{name_ + "_start", Tensor(shape, lengths_).to(int32)},
                 {name_ + "_count", Tensor(shape, counts).to(int32)}};
  for (std::size_t i = 0; i < counts.size(); ++i) lengths_[i] += counts[i];
  return inputs;
}

void KvCursor::rewind(std::int64_t count, std::size_t sequence) {
  const std::int64_t left = length(sequence) - count;
  if (count < 0 || left < 0) {
    fail({}, Code::badInput, "cannot go back by {}: the cache has {}", countOf(count, "token"),
         length(sequence));
  }
  if (length(sequence) > room_.capacity && count > 0 && left > room_.pinned.value_or(0)) {
    fail({}, Code::cacheFull, "cannot go back by {}: the cache has slid past those before them",
         countOf(count, "token"));
  }
  lengths_[sequence] = left;
}

void KvCursor::reset() { std::ranges::fill(lengths_, 0); }

}  // namespace milane
