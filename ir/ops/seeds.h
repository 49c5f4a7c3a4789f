// Where random ops that name no seed get one.
#pragma once

#include <cstdint>
#include <map>
#include <random>

namespace milane::ir {

/// While it lives, their draws on this thread can be repeated.
class SeedScope {
 public:
  /// They follow from `seed`, and from the order in which the ops run.
  explicit SeedScope(std::uint64_t seed) : seeds_(seed), outer_(current) { current = this; }
  /// They follow from each op's place in the source, so a compiled program draws as its source
  /// does.
  SeedScope() : SeedScope(0) { goesByPlace_ = true; }
  SeedScope(const SeedScope&) = delete;
  ~SeedScope() { current = outer_; }

  /// Outside any scope, it is unpredictable.
  static std::uint64_t next(std::uint32_t place = 0) {
    if (current && current->goesByPlace_)
      return std::uint64_t{place} << 32 | current->draws_[place]++;
    if (current) return current->seeds_();
    std::random_device device;
    return std::uint64_t{device()} << 32 | device();
  }

 private:
  static inline thread_local SeedScope* current = nullptr;
  std::mt19937_64 seeds_;
  bool goesByPlace_ = false;
  std::map<std::uint32_t, std::uint32_t> draws_;
  SeedScope* outer_;
};

}  // namespace milane::ir
