// One run of the passes over one function.
#pragma once

#include "passes/context.h"
#include "passes/cures/treatment.h"
#include "runtime/compile/plan.h"

namespace milane::runtime {

class Lowering {
 public:
  /// It refuses no CPU step.
  bool isTrial = false;
  /// Its sizes only stand in for unknown ones, so no pass may cut or fold by them.
  bool hasStandIns = false;

  /// `source` has one function. The others must outlive this.
  Lowering(std::unique_ptr<ir::Module> source, const CompileOptions& options,
           passes::Treatment& treatment);

  // These throw Error.
  Plan steps() &&;
  /// Not cut into steps, and not yet finished.
  std::unique_ptr<ir::Module> whole() &&;

 private:
  void lower();
  std::vector<Step> cut(ir::Function& function);

  const CompileOptions& options_;
  std::unique_ptr<ir::Module> module_;
  passes::PassContext context_;
};

}  // namespace milane::runtime
