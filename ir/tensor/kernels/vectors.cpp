#include "ir/tensor/kernels/vectors.h"

#include <algorithm>
#include <atomic>

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#endif

namespace milane::ir {
namespace {

std::atomic<Vectors> limit = Vectors::avx512;

#if defined(__x86_64__)
/// `__builtin_cpu_supports` would ask before `main`, and in a virtual machine each question is
/// slow.
[[gnu::target("xsave")]] Vectors vectorsOfProcessor() {
  const auto hasAll = [](auto bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned a = 0, b = 0, c = 0, d = 0;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !hasAll(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) ||
      !__get_cpuid_count(7, 0, &a, &b, &c, &d)) {
    return Vectors::baseline;
  }
  // The registers that the system saves.
  constexpr unsigned upToYmm = 0x06;
  constexpr unsigned upToZmm = 0xE6;
  const auto saved = _xgetbv(0);
  if (!hasAll(saved, upToYmm) || !hasAll(b, bit_AVX2)) return Vectors::baseline;
  const bool hasAvx512 = hasAll(b, bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW);
  return hasAvx512 && hasAll(saved, upToZmm) ? Vectors::avx512 : Vectors::avx2;
}
#else
Vectors vectorsOfProcessor() { return Vectors::baseline; }
#endif

}  // namespace

Vectors bestVectors() {
  static const Vectors best = vectorsOfProcessor();
  return std::min(best, limit.load());
}

void limitVectors(Vectors most) { limit = most; }

}  // namespace milane::ir
