// A port as the device sees it. It shares no stride arithmetic with milane, and moves one element
// at a time, so that it can judge milane's.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "ir/type.h"

namespace milane::test {

class DevicePort {
 public:
  /// `type` is a static tensor, state or tensor_buffer of rank 5 or less. Throws Unsupported.
  DevicePort(std::string name, std::string symbol, const ir::Type& type);

  const std::string& name() const { return name_; }
  const std::string& symbol() const { return symbol_; }
  std::size_t size() const { return isParameter() ? elementSize_ : extents_[n] * strides_[n]; }
  bool isState() const { return type_.kind() == ir::TypeKind::state; }
  /// One number, such as a position.
  bool isParameter() const { return type_.dtype == int32; }

  /// Its entry in `LiveInputList` or another such list, as JSON.
  std::string describe() const;

  Tensor read(const std::byte* memory) const;
  /// Fills the padding with NaN, to spoil the answer of a caller who takes it for data.
  void write(const Tensor& value, std::byte* memory) const;

 private:
  enum Axis { n, c, d, h, w };

  std::int64_t planeCount() const { return (extents_[c] - 1) / interleave_ + 1; }
  /// Of the element at this row-major position.
  std::int64_t offsetOf(std::int64_t position) const;

  std::string name_;
  std::string symbol_;
  ir::Type type_;
  std::int64_t elementSize_;
  std::int64_t interleave_ = 1;
  std::array<std::int64_t, 5> extents_{1, 1, 1, 1, 1};
  /// In bytes.
  std::array<std::int64_t, 5> strides_{};
};

}  // namespace milane::test
