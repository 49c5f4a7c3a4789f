// Says where the NaN in an output came from.
#pragma once

#include <map>
#include <string>

#include "runtime/step_runner.h"

namespace milane::runtime {

/// It lasts for one run, through all of its steps. The ANE makes no NaN, so only the others count.
class NanTrace {
 public:
  /// If `results` hold NaN, runs the step again to see where it arises.
  void follow(const StepRunner& step, const Tensors& inputs, const Tensors& results);
  /// Warns of each of `outputs` that holds NaN.
  void report(std::span<const Port> outputs, const WarningHandler& onWarning) const;

 private:
  struct Found {
    /// The input or the result that first held one.
    const ir::Value* origin;
    std::int64_t count, size;
  };

  /// By the name of a step's result.
  std::map<std::string, Found, std::less<>> found_;
};

}  // namespace milane::runtime
