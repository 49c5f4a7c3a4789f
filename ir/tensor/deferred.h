// Tensors whose elements are computed only when they are read.
//
// Compiling transposes, slices, scales and converts nearly every weight. A deferred tensor notes
// these steps and takes no memory, and the writer computes it piece by piece. To other code it is a
// Tensor like any other, whose `bytes()` computes all of it once and keeps it. So code that looks
// at every constant of a program must use the readers below instead.
#pragma once

#include <cstddef>
#include <mutex>
#include <optional>
#include <span>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ir/tensor/kernels/strided.h"
#include "milane/tensor.h"

namespace milane::ir {

/// `x`, such that `reshaped`, `to`, `extract` and `scaled` put off their work on it and on what
/// they make of it. That is for a large tensor whose elements are whole bytes; any other stays as
/// it is.
Tensor defer(const Tensor& x);

/// The float tensor `x` times the fp64 `factors`, which broadcast to its shape. Each product is
/// rounded to fp32, and then to the type of `x`.
Tensor scaled(const Tensor& x, const Tensor& factors);

// Readers. They take any tensor, and leave a deferred one without its elements.

/// The size of `x.bytes()`.
int64_t byteCount(const Tensor& x);

/// As many of `x.bytes()` as `scratch` is long, from `first` on: where they lie, or else computed
/// into `scratch`. They are whole elements, and `scratch` is aligned for those.
std::span<const std::byte> readBytes(const Tensor& x, int64_t first, std::span<std::byte> scratch);

/// Reading is fastest in pieces of so many bytes, from the start of `x`.
int64_t pieceBytes(const Tensor& x);

/// Whether `test` holds for some run of the elements of `x`. The runs come in any order, and on
/// several threads.
bool anyRun(const Tensor& x, llvm::function_ref<bool(std::span<const std::byte>)> test);

/// A copy that is not deferred, and whose memory goes when it does.
Tensor evaluated(const Tensor& x);

/// The matrix whose transposition `x` puts off, if that is all that it does.
std::optional<Tensor> untransposed(const Tensor& x);

/// Tensors of one type and size that have the same identity have the same bytes.
const void* identityOf(const Tensor& x);

/// Where the elements lie from which `x` is made.
const void* sourceOf(const Tensor& x);

/// The steps that a deferred tensor stands for.
class Deferred {
 public:
  /// Null if `x` holds its elements.
  static const Deferred* of(const Tensor& x) { return x.deferred_; }

  /// In order: the elements of `source` in `window`, times the `factors` in theirs, as `dtype`.
  struct Recipe {
    Tensor source;
    Window window;
    std::optional<Tensor> factors{};
    Window factorWindow{};
    DType dtype = source.dtype();
    /// What it is before that, which has lost nothing of the source. A product is rounded to it.
    DType heldAs = source.dtype();

    bool operator==(const Recipe& other) const;

    /// It only names a run of the source.
    bool isView() const;
    /// The recipe for the places in `outer` of this one's result, if one window can name them.
    std::optional<Recipe> within(const Window& outer) const;
    /// Writes `count` elements of the result, from the `first` in row-major order.
    void compute(int64_t first, int64_t count, std::byte* target) const;
  };

  explicit Deferred(Recipe recipe) : recipe(std::move(recipe)) {}

  /// The result of `recipe`, in `shape`. One that is too small to defer is computed at once.
  static Tensor make(Recipe recipe, Shape shape);

  // What Tensor and the kernels do in place of their own work, for a deferred `x`.
  static Tensor converted(const Tensor& x, DType dtype);
  static Tensor extracted(const Tensor& x, const Window& window);
  /// `x` as a tensor that is not deferred. The first call computes it, and `x` keeps the elements.
  static Tensor kept(const Tensor& x);

  const Recipe recipe;

 private:
  mutable std::once_flag isKept_;
  mutable Tensor kept_;
};

}  // namespace milane::ir
