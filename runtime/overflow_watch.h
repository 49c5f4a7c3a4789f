// Notices the first fp16 overflow of a run on the CPU.
#pragma once

#include <llvm/ADT/DenseSet.h>

#include "ir/eval/datum.h"
#include "ir/operation.h"
#include "milane/error.h"

namespace milane::runtime {

/// Warns once, where finite numbers first become an fp16 infinity. An infinity that was given, as
/// in a mask, is none. It lasts for one run, through all of its steps.
class OverflowWatch {
 public:
  explicit OverflowWatch(const WarningHandler& onWarning) : onWarning_(onWarning) {}

  bool isOn() const { return !hasWarned_; }

  /// `given` was converted to the type of the step's input `port`.
  void input(const ir::Value& port, const Tensor& given, const Tensor& converted);
  /// An Interpreter::Observer.
  void operator()(const ir::Operation& op, const ir::Data& results);

 private:
  bool mayNotBeFinite(const ir::Value& value) const;
  void warn(const ir::Value& value, std::string_view cause);

  const WarningHandler& onWarning_;
  bool hasWarned_ = false;
  llvm::DenseSet<const ir::Value*> notFinite_;
};

}  // namespace milane::runtime
