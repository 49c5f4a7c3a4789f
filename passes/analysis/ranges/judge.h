// Holds values against the ceilings of fp16 and of one chip, and words what it finds.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include <llvm/ADT/MapVector.h>

#include "ir/operation.h"
#include "ir/schema/call.h"
#include "milane/ranges.h"
#include "passes/analysis/ranges/extent.h"

namespace milane::passes {

struct Sums;

/// A value gets each kind of finding once, however often a loop computes it.
class Judge {
 public:
  explicit Judge(Chip chip) : chip_(chip) {}

  /// An input, or a constant that is used as data. Its infinities wait for `infinityMeets`.
  void given(const ir::Value& value, const Extent& extent);
  /// A float result that `call` made in wide precision from operands that all fit fp16.
  void computed(const ir::Call& call, const ir::Value& value, const Tensor& wide,
                const Extent& extent);
  /// The infinity that `source` holds has reached `user`, which it spoils.
  void infinityMeets(const ir::Value& source, const ir::Operation& user);
  /// Returns whether the two runs are too far apart. `wide` fits fp16.
  bool diverges(const ir::Value& value, const Tensor& wide, const Tensor& half);
  /// The same for a cast to an integer type, given its operand in both runs.
  bool losesWholeNumber(const ir::Value& value, const Tensor& wide, const Tensor& half);

  Ranges finish();

 private:
  void checkNotFinite(const ir::Value& value, const Extent& extent);
  void checkOverflow(const ir::Call& call, const ir::Value& value, const Extent& extent);
  void checkHiddenExp(const ir::Call& call, const ir::Value& value, const Tensor& wide);
  void checkSums(const ir::Value& value, const Sums& sums);
  void checkSlice(const ir::Value& value, double largest);
  void checkTable(const ir::Value& value, double largest);
  void checkDivisor(const ir::Call& call, const ir::Value& value);

  void record(const ir::Value& value, double largest, double ceiling);
  /// Null if `value` has this finding already.
  Diagnostic* warn(const ir::Value& value, std::string_view code, std::string message,
                   std::string fix);

  Chip chip_;
  std::vector<Diagnostic> findings_;
  std::set<std::pair<const ir::Value*, std::string_view>> reported_;
  llvm::MapVector<const ir::Value*, ValueRange> values_;
  bool hasOverflowed_ = false;
};

}  // namespace milane::passes
