// A large graph outgrows the cache, and most ops take less time to look at than to fetch.
// These must be inlined: GCC finds that a function which only prefetches has no effect, and drops
// its calls.
#pragma once

#include <cstddef>

#include "ir/operation.h"

namespace milane::ir {

template <typename T>
[[gnu::always_inline]] inline void prefetch(const T* object) {
  constexpr std::size_t cacheLine = 64;
  const auto* bytes = reinterpret_cast<const char*>(object);
#pragma GCC unroll 8
  for (std::size_t at = 0; at < sizeof(T); at += cacheLine) __builtin_prefetch(bytes + at);
  __builtin_prefetch(bytes + sizeof(T) - 1);
}

/// What `op` owns. It is read, so it should have been prefetched some time before.
[[gnu::always_inline]] inline void prefetchParts(const Operation& op) {
  for (const Value& result : op.results()) prefetch(&result);
  for (const Operand& operand : op.operands()) prefetch(&operand);
  for (const Attribute& attribute : op.attributes) prefetch(&attribute);
}

/// Prefetches for a loop over a block, which may remove no op after the one that it is at.
class Lookahead {
 public:
  explicit Lookahead(const Block& block) : lead_(block.begin()), end_(block.end()) {
    for (int i = 0; i < distance && lead_ != end_; ++i) ++lead_;
  }

  /// To be called with each op in turn.
  void pass(const Operation& op) {
    if (lead_ == end_) return;
    const Operation& lead = *lead_++;
    if (const Operation* further = lead.ahead_.load(std::memory_order_relaxed)) prefetch(further);
    prefetchParts(lead);
    op.ahead_.store(&lead, std::memory_order_relaxed);
  }

 private:
  static constexpr int distance = 8;
  llvm::simple_ilist<Operation>::const_iterator lead_, end_;
};

}  // namespace milane::ir
