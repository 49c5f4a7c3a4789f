// Any type converts to any other through a short run of double or int64 values, which hold every
// source exactly or round only as the target must. fp16 and fp32 have a direct vector path.
#include "ir/tensor/kernels/convert.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include <bit>

#include "ir/tensor/dtype.h"
#include "ir/tensor/kernels/small_float.h"
#include "ir/tensor/kernels/vectors.h"

namespace milane::ir {
namespace {

using std::int64_t;
using std::uint16_t;

// Each of these converts as many leading elements as the processor can, and returns how many.
#if defined(__x86_64__)
bool hasHalfVectors() { return bestVectors() >= Vectors::avx2; }  // That includes F16C.

[[gnu::target("avx,f16c")]] int64_t widenHalves(const uint16_t* in, float* out, int64_t count) {
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(in + i));
    _mm256_storeu_ps(out + i, _mm256_cvtph_ps(halves));
  }
  for (; i < count; ++i) out[i] = _cvtsh_ss(in[i]);
  return i;
}

[[gnu::target("avx,f16c")]] int64_t narrowFloats(const float* in, uint16_t* out, int64_t count) {
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    const __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(in + i), _MM_FROUND_TO_NEAREST_INT);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + i), halves);
  }
  for (; i < count; ++i) out[i] = _cvtss_sh(in[i], _MM_FROUND_TO_NEAREST_INT);
  return i;
}
#elif defined(__aarch64__)
bool hasHalfVectors() { return true; }

int64_t widenHalves(const uint16_t* in, float* out, int64_t count) {
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    vst1q_f32(out + i, vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(in + i))));
  }
  return i;
}

int64_t narrowFloats(const float* in, uint16_t* out, int64_t count) {
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    vst1_u16(out + i, vreinterpret_u16_f16(vcvt_f16_f32(vld1q_f32(in + i))));
  }
  return i;
}
#else
bool hasHalfVectors() { return false; }
int64_t widenHalves(const uint16_t*, float*, int64_t) { return 0; }
int64_t narrowFloats(const float*, uint16_t*, int64_t) { return 0; }
#endif

/// Calls `visit` with a value of the C++ type that stores `dtype`. Returns false if there is none.
template <class Visit>
bool withNativeType(DType dtype, Visit visit) {
  const auto attempt = [&](auto... samples) {
    return ((dtype == dtypeOf<decltype(samples)> && (visit(samples), true)) || ...);
  };
  return attempt(float{}, double{}, bool{}, std::int8_t{}, std::int16_t{}, std::int32_t{},
                 int64_t{}, std::uint8_t{}, uint16_t{}, std::uint32_t{}, std::uint64_t{});
}

template <class To, class From>
To convertOne(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
}

/// The bits of element `index`, in a type of at most 16 bits. One of 3 or 6 may span two bytes.
unsigned readBits(const std::byte* data, int width, int64_t index) {
  const int64_t bit = index * width;
  auto window = std::to_integer<unsigned>(data[bit / 8]);
  if (bit % 8 + width > 8) window |= std::to_integer<unsigned>(data[bit / 8 + 1]) << 8;
  return (window >> (bit % 8)) & ((1U << width) - 1);
}

/// Elements must be written in order, since starting a byte clears the rest of it.
void writeBits(std::byte* data, int width, int64_t index, unsigned bits) {
  const int64_t bit = index * width;
  const unsigned window = (bits & ((1U << width) - 1)) << (bit % 8);
  data[bit / 8] = (bit % 8 == 0 ? std::byte{0} : data[bit / 8]) | static_cast<std::byte>(window);
  if (bit % 8 + width > 8) data[bit / 8 + 1] = static_cast<std::byte>(window >> 8);
}

template <class Wide>
void decode(DType dtype, const std::byte* data, int64_t first, std::span<Wide> out) {
  const bool native = withNativeType(dtype, [&]<class T>(T) {
    const T* in = reinterpret_cast<const T*>(data) + first;
    std::transform(in, in + out.size(), out.begin(), convertOne<Wide, T>);
  });
  if (native) return;
  const int width = bitWidth(dtype);
  const int signBit = isSignedInteger(dtype) ? 1 << (width - 1) : 0;
  for (Wide& value : out) {
    const auto bits = static_cast<int>(readBits(data, width, first++));
    value = isFloat(dtype) ? decodeSmallFloat(dtype, bits) : (bits ^ signBit) - signBit;
  }
}

template <class Wide>
void encode(DType dtype, std::byte* data, int64_t first, std::span<Wide> in) {
  const bool native = withNativeType(dtype, [&]<class T>(T) {
    std::ranges::transform(in, reinterpret_cast<T*>(data) + first, convertOne<T, Wide>);
  });
  if (native) return;
  const int width = bitWidth(dtype);
  const Wide lowest = isFloat(dtype) ? 0 : lowestValue(dtype);
  const Wide highest = isFloat(dtype) ? 0 : highestValue(dtype);
  for (Wide value : in) {
    if (isFloat(dtype)) {
      writeBits(data, width, first++, encodeSmallFloat(dtype, value));
    } else {
      if constexpr (std::is_floating_point_v<Wide>) value = std::clamp(value, lowest, highest);
      writeBits(data, width, first++, convertOne<int64_t>(value));
    }
  }
}

template <class Wide>
void convertThrough(DType from, const std::byte* source, DType to, std::byte* target, int64_t first,
                    int64_t count) {
  Wide run[256];
  for (; first < count; first += std::ssize(run)) {
    const std::span<Wide> values(run, std::min<int64_t>(std::ssize(run), count - first));
    decode(from, source, first, values);
    encode(to, target, first, values);
  }
}

/// bf16 is the upper half of fp32, so any type is reached through that with one rounding.
void convertBrainFloats(const uint16_t* in, DType to, std::byte* target, int64_t count) {
  float run[1024];
  for (int64_t first = 0; first < count; first += std::ssize(run)) {
    const int64_t length = std::min<int64_t>(std::ssize(run), count - first);
    for (int64_t i = 0; i < length; ++i)
      run[i] = std::bit_cast<float>(std::uint32_t{in[first + i]} << 16);
    convertElements(fp32, reinterpret_cast<const std::byte*>(run), to, target + byteSize(to, first),
                    length);
  }
}

}  // namespace

void convertElements(DType from, const std::byte* source, DType to, std::byte* target,
                     int64_t count) {
  if (from == to) {
    std::copy_n(source, byteSize(from, count), target);
    return;
  }
  if (from == DType::bf16) {
    return convertBrainFloats(reinterpret_cast<const uint16_t*>(source), to, target, count);
  }
  int64_t done = 0;
  if (from == fp16 && to == fp32 && hasHalfVectors()) {
    done = widenHalves(reinterpret_cast<const uint16_t*>(source), reinterpret_cast<float*>(target),
                       count);
  } else if (from == fp32 && to == fp16 && hasHalfVectors()) {
    done = narrowFloats(reinterpret_cast<const float*>(source), reinterpret_cast<uint16_t*>(target),
                        count);
  }
  if (isFloat(from) || isFloat(to)) {
    convertThrough<double>(from, source, to, target, done, count);
  } else {
    convertThrough<int64_t>(from, source, to, target, done, count);
  }
}

}  // namespace milane::ir
