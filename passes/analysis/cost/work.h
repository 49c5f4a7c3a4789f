// The arithmetic and the bytes of one op on the Neural Engine, from its types alone. Counts
// saturate, and are unknownSize where a size is.
#pragma once

#include <set>
#include <string>
#include <tuple>

#include "ir/operation.h"

namespace milane::passes {

/// Taps that fall on padding count. Unknown for an opaque op. Blocks are left out.
std::int64_t multiplyAccumulatesOf(const ir::Operation& op);

/// What rounding each row up to 64 bytes adds, or a `tensor_buffer`'s own strides do.
std::int64_t paddingOf(const ir::Type& type);

/// Bytes on the ANE, which holds every float as fp16: dense, and with each row padded.
std::int64_t denseBytesOf(const ir::Type& type);
std::int64_t paddedBytesOf(const ir::Type& type);

/// The records of weight files that have been counted. Tied weights share one.
class CountedWeights {
 public:
  /// False if `op` is a constant whose record was given before.
  bool add(const ir::Operation& op);

 private:
  std::set<std::tuple<std::string, std::uint64_t, std::int64_t>> records_;
};

}  // namespace milane::passes
