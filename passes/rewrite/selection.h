// Taking slices across one axis by constant indices, with ops that the ANE has.
#pragma once

#include <optional>
#include <vector>

#include "passes/rewrite/rewriter.h"

namespace milane::passes {

/// The indices `first`, `first + step` and so on. The step may be negative or 0.
struct Run {
  int64_t first, count, step = 1;
};

/// A slice of `x`, reversed or tiled if need be; `x` itself if that is all of it.
Value* takeRun(Value* x, int64_t axis, Run run, OpBuilder& builder);

/// A concat, unless there is only one part.
Value* join(const Values& parts, int64_t axis, OpBuilder& builder, bool interleaves = false);

/// Multiplies each line of `x` along `axis` by `matrix`, which has a row for each element of the
/// result's line.
Value* multiplyLines(Value* x, int64_t axis, const Tensor& matrix, OpBuilder& builder);

/// The most elements of such a matrix.
inline constexpr int64_t largestMatrix = 1 << 22;

/// The longest axis whose places may be listed one by one.
inline constexpr int64_t longestListed = 1 << 24;

/// A list of indices as a few runs, which follow each other or take turns.
class Selection {
 public:
  /// `indices` count through tensors laid end to end, whose sizes along the axis are `lengths`.
  /// There is at least one. Nothing if they need too many slices.
  static std::optional<Selection> plan(Ints indices, Ints lengths);

  /// A first tensor of `length` slices, with a second of `count` in their place from `first` on.
  static Selection around(int64_t length, int64_t first, int64_t count);

  /// `sources` are those tensors. Exact.
  Value* build(const Values& sources, int64_t axis, OpBuilder& builder) const;

 private:
  struct Piece {
    std::size_t source;
    Run run;
  };

  /// Appends the pieces that make up `indices`. Returns false once there are more than `most`.
  bool append(Ints indices, Ints lengths, std::size_t most);

  std::vector<Piece> pieces_;
  bool interleaves_ = false;
};

}  // namespace milane::passes
