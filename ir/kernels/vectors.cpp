#include "ir/kernels/vectors.h"

#include <algorithm>
#include <atomic>

namespace milane::ir {
namespace {

std::atomic<Vectors> limit = Vectors::avx512;

Vectors vectorsOfProcessor() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Vectors::baseline;
  const bool hasAvx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                         __builtin_cpu_supports("avx512bw");
  return hasAvx512 ? Vectors::avx512 : Vectors::avx2;
#else
  return Vectors::baseline;
#endif
}

}  // namespace

Vectors bestVectors() { return std::min(vectorsOfProcessor(), limit.load()); }

void limitVectors(Vectors most) { limit = most; }

}  // namespace milane::ir
