// MIL's list at run time.
#pragma once

#include <cstdint>
#include <memory>

#include "milane/tensor.h"

namespace milane::ir {

/// A value like any other: writing to it makes a new one. The two share all but one path of a tree,
/// so a write takes a time that grows with the logarithm of the index.
class List {
 public:
  /// No element is written.
  List(std::int64_t length, bool canGrow) : length_(length), canGrow_(canGrow) {}

  std::int64_t length() const { return length_; }
  bool canGrow() const { return canGrow_; }
  /// Null if it was never written.
  const Tensor* at(std::int64_t index) const;
  /// Grows to have room.
  void set(std::int64_t index, Tensor element);

 private:
  /// Element 0 is here, the odd ones are to the left, and the other even ones to the right.
  struct Node {
    std::shared_ptr<const Tensor> element;
    std::shared_ptr<const Node> sides[2];
  };

  std::shared_ptr<const Node> root_;
  std::int64_t length_;
  bool canGrow_;
};

}  // namespace milane::ir
