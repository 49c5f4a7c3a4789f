// Where random ops that name no seed get one.
#pragma once

#include <cstdint>
#include <random>

namespace milane::ir {

/// While it lives, their draws on this thread follow from `seed`, and so can be repeated.
class SeedScope {
 public:
  explicit SeedScope(std::uint64_t seed) : seeds_(seed), outer_(current) { current = this; }
  SeedScope(const SeedScope&) = delete;
  ~SeedScope() { current = outer_; }

  /// Outside any scope, it is unpredictable.
  static std::uint64_t next() {
    if (current) return current->seeds_();
    std::random_device device;
    return std::uint64_t{device()} << 32 | device();
  }

 private:
  static inline thread_local SeedScope* current = nullptr;
  std::mt19937_64 seeds_;
  SeedScope* outer_;
};

}  // namespace milane::ir
