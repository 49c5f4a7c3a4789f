#include "ir/tensor/pool.h"

#include <algorithm>
#include <cstring>

#include <llvm/ADT/Hashing.h>
#include <llvm/Support/xxhash.h>

#include "ir/tensor/deferred.h"
#include "ir/tensor/elements.h"

namespace milane::ir {
namespace {

/// Reads a tensor a stretch at a time.
class Stretches {
 public:
  static constexpr int64_t longest = 1 << 20;

  Stretches(const Tensor& x, int64_t length)
      : x_(x), size_(byteCount(x)), scratch_(DType::uint8, {std::min(length, size_)}, Unfilled{}) {}

  llvm::StringRef at(int64_t first) {
    const auto length = static_cast<std::size_t>(std::min(scratch_.size(), size_ - first));
    const auto bytes = readBytes(x_, first, {scratch_.bytes(), length});
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

 private:
  const Tensor& x_;
  int64_t size_;
  RawBuffer scratch_;
};

}  // namespace

std::size_t sampleHash(const Tensor& x) {
  constexpr int64_t stretch = 32;
  const int64_t size = byteCount(x);
  Stretches stretches(x, stretch);
  llvm::hash_code hash = llvm::hash_combine(x.dtype(), size, stretches.at(0));
  if (size <= stretch) return hash;
  hash = llvm::hash_combine(hash, stretches.at(size / 2 / stretch * stretch));
  return llvm::hash_combine(hash, stretches.at(size - stretch));
}

std::size_t wholeHash(const Tensor& x) {
  Stretches stretches(x, Stretches::longest);
  llvm::hash_code hash = llvm::hash_value(x.dtype());
  for (int64_t first = 0; first < byteCount(x); first += Stretches::longest) {
    hash = llvm::hash_combine(hash, llvm::xxHash64(stretches.at(first)));
  }
  return hash;
}

bool haveSameElements(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.size() != b.size() || byteCount(a) != byteCount(b)) return false;
  if (byteCount(a) == 0 || identityOf(a) == identityOf(b)) return true;
  const Deferred* first = Deferred::of(a);
  const Deferred* second = Deferred::of(b);
  if (!first && !second) return std::memcmp(a.bytes().data(), b.bytes().data(), byteCount(a)) == 0;
  if (first && second && first->recipe == second->recipe) return true;
  Stretches left(a, Stretches::longest), right(b, Stretches::longest);
  for (int64_t at = 0; at < byteCount(a); at += Stretches::longest) {
    if (left.at(at) != right.at(at)) return false;
  }
  return true;
}

const Tensor& TensorPool::intern(const Tensor& x) {
  const auto [first, isNew] = bySample_.try_emplace(sampleHash(x), x);
  if (isNew || haveSameElements(first->second, x)) return first->second;
  const std::size_t hash = wholeHash(x);
  for (auto [other, end] = byWhole_.equal_range(hash); other != end; ++other) {
    if (haveSameElements(other->second, x)) return other->second;
  }
  return byWhole_.emplace(hash, x)->second;
}

}  // namespace milane::ir
