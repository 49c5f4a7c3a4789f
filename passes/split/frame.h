// Which axes of an op's tensors are the same axis, and what the op does along each.
#pragma once

#include <optional>
#include <vector>

#include "ir/operation.h"
#include "passes/vocabulary.h"

namespace milane::passes::split {

/// The axes that an op loops over. Unless the op is a product, they are those of its largest
/// tensor.
struct Frame {
  enum class Kind : std::uint8_t {
    free,    ///< Each place along it is computed alone. An operand of size 1 there is broadcast.
    summed,  ///< The result adds up the places, and then `bias`.
    bound,   ///< The op does something else along it.
  };

  struct Member {
    std::string_view param;
    Value* value;
    /// For each axis of the tensor, that of the frame.
    Shape axes;

    /// The axis of the tensor that is `frameAxis`, if it has one.
    std::optional<int64_t> find(int64_t frameAxis) const;
  };

  std::vector<Kind> kinds{};
  std::vector<Member> operands{};
  Member result{};
  /// The largest that any member has.
  Shape sizes{};

  int64_t rank() const { return std::ssize(kinds); }
  /// `member` has that axis, and is not broadcast along it.
  bool spans(const Member& member, int64_t axis) const;
};

/// Nothing for a reshape, a slice, a `stack`, or an op whose axes are not known to separate.
std::optional<Frame> frameOf(const Operation& op);

/// The two widths of each axis of a `pad`.
Shape paddingOf(const Operation& pad);

}  // namespace milane::passes::split
