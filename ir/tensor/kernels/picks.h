// The parts of a tensor that a tensor of indices picks out.
#pragma once

#include <algorithm>

#include "ir/tensor/elements.h"

namespace milane::ir {

/// Runs of `length` neighbouring elements in a dense tensor. The tensor is `batches` times
/// `repeats` blocks of `blockSize` elements. Each batch has an equal share of `starts`, which say
/// where the runs begin in each of its blocks.
struct Picks {
  Shape starts;
  int64_t length = 1;
  int64_t batches = 1;
  int64_t repeats = 1;
  int64_t blockSize = 0;

  /// Calls `visit(position)` for the first element of each run, block by block.
  template <class Visit>
  void forEachRun(Visit visit) const {
    if (starts.empty() || length == 0) return;
    const int64_t share = std::ssize(starts) / batches;
    for (int64_t block = 0; block < batches * repeats; ++block) {
      for (int64_t start : Ints(starts).subspan(block / repeats * share, share)) {
        visit(block * blockSize + start);
      }
    }
  }
};

/// The runs, end to end, arranged as `shape`. Nothing else of `x` is read. Its elements are whole
/// bytes.
inline Tensor gathered(const Tensor& x, const Picks& picks, Shape shape) {
  RawBuffer result(x.dtype(), std::move(shape));
  const int64_t elementSize = byteSize(x.dtype(), 1);
  const std::byte* in = x.bytes().data();
  std::byte* out = result.bytes();
  picks.forEachRun([&](int64_t position) {
    out = std::copy_n(in + position * elementSize, picks.length * elementSize, out);
  });
  return result.finish();
}

/// `data`, with each picked element in turn replaced by `combine(element, next update)`. Both are
/// read as `In`.
template <class In, class Combine>
Tensor scattered(const Tensor& data, const Picks& picks, const Tensor& updates, Combine combine) {
  Buffer<In> result(data.shape());
  std::ranges::copy(Elements<In>(data), result.begin());
  const Elements<In> given(updates);
  const In* next = given.data();
  picks.forEachRun([&](int64_t position) {
    In* run = result.data() + position;
    std::transform(run, run + picks.length, next, run, combine);
    next += picks.length;
  });
  return result.finish();
}

}  // namespace milane::ir
