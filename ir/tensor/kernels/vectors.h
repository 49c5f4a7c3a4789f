// Choosing vector instructions at run time.
//
// A kernel is plain C++, written once. `vectorised` has it compiled for each set of instructions,
// and calls the best one that this processor has. On arm64 the baseline is NEON, so there is one.
#pragma once

#include <cstdint>

namespace milane::ir {

enum class Vectors { baseline, avx2, avx512 };

Vectors bestVectors();
/// For tests: pretends that the processor has nothing better.
void limitVectors(Vectors most);

/// What a kernel may want to know of its instructions.
template <int lanesOfFloat, int registerCount>
struct VectorUnit {
  static constexpr int lanes = lanesOfFloat;
  static constexpr int registers = registerCount;
};

namespace detail {

#if defined(__x86_64__)
template <class Kernel>
[[gnu::flatten, gnu::target("avx512f,avx512vl,avx512dq,avx512bw,avx2,fma")]] auto withAvx512(
    const Kernel& kernel) {
  return kernel(VectorUnit<16, 32>{});
}

template <class Kernel>
[[gnu::flatten, gnu::target("avx2,fma")]] auto withAvx2(const Kernel& kernel) {
  return kernel(VectorUnit<8, 16>{});
}

using Baseline = VectorUnit<4, 16>;
#else
using Baseline = VectorUnit<4, 32>;
#endif

template <class Kernel>
[[gnu::flatten]] auto withBaseline(const Kernel& kernel) {
  return kernel(Baseline{});
}

}  // namespace detail

/// Returns `kernel(unit)`, where `unit` is a VectorUnit. What `kernel` calls must be inline to
/// gain.
template <class Kernel>
auto vectorised(const Kernel& kernel) {
#if defined(__x86_64__)
  const Vectors best = bestVectors();
  if (best == Vectors::avx512) return detail::withAvx512(kernel);
  if (best == Vectors::avx2) return detail::withAvx2(kernel);
#endif
  return detail::withBaseline(kernel);
}

/// Folds `term(i)` for each `i` below `count`. `combine` is associative and commutative, and
/// `identity` does not affect it. The running totals that let this use vectors are as many on every
/// processor, so that it rounds alike on all.
template <class Total, class Term, class Combine>
Total foldInLanes(std::int64_t count, Total identity, Term term, Combine combine) {
  constexpr std::int64_t laneCount = 32;
  Total total = identity;
  std::int64_t i = 0;
  if (count >= laneCount) {
    Total lanes[laneCount];
    for (Total& lane : lanes) lane = identity;
    for (; i + laneCount <= count; i += laneCount) {
#pragma GCC unroll 1  // Unrolled before it is vectorised, it would stay scalar.
      for (std::int64_t k = 0; k < laneCount; ++k) lanes[k] = combine(lanes[k], term(i + k));
    }
    for (std::int64_t half = laneCount / 2; half > 0; half /= 2) {
      for (std::int64_t k = 0; k < half; ++k) lanes[k] = combine(lanes[k], lanes[k + half]);
    }
    total = lanes[0];
  }
  for (; i < count; ++i) total = combine(total, term(i));
  return total;
}

}  // namespace milane::ir
