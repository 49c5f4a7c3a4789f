// What the ANE's accumulator does to a sum of products. It is recorded to be 32-bit fixed point
// with 16 fraction bits, and to start from the bias.
#pragma once

#include <functional>
#include <optional>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ir/schema/call.h"

namespace milane::passes {

/// A running sum that reaches this magnitude becomes infinite, and stays so.
inline constexpr double sumOverflow = 32768;
/// The fp16 number below it.
inline constexpr double sumCeiling = 32752;

/// The sums that one op makes, with the operands of one run, which are finite.
struct Sums {
  using Visit = llvm::function_ref<void(float, float)>;

  Tensor x, weight;
  std::optional<Tensor> bias;
  /// Where every sum ends, bias included.
  Tensor totals;
  /// No sum has more products.
  std::int64_t length = 0;
  /// Makes `totals` of other operands with the same shapes.
  std::function<Tensor(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias)>
      evaluate;
  /// Visits the factors of one element of `totals`: the bias and 1, then each pair by rising index.
  std::function<void(std::int64_t element, Visit)> forEachTerm;
};

/// Nothing unless `call`, which gave `result`, is a float convolution or matrix product. For
/// attention, these are the sums that make the scores.
std::optional<Sums> sumsOf(const ir::Call& call, const Tensor& result);

struct SumOverflow {
  enum class Kind {
    total,    ///< A sum ends there, so it gets there in any order.
    running,  ///< A sum gets there if its terms are added by rising index.
    bound,    ///< Some order gets there, and there were too many such sums to follow them all.
  };
  Kind kind;
  double magnitude;
  /// Where that sum ends.
  double total;
};

std::optional<SumOverflow> findOverflow(const Sums& sums);

/// What rounding each product to a multiple of 2^-16 does to a sample of the sums: the root mean
/// square of the change, as a share of that of the sums.
double fixedPointError(const Sums& sums);

}  // namespace milane::passes
