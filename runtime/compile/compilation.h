// Compiles the functions of a program, each with the treatment that it turns out to need.
#pragma once

#include "runtime/compile/driver.h"
#include "runtime/compile/measuring.h"

namespace milane::runtime {

class Compilation {
 public:
  /// Both must outlive it. Throws Error for bad options.
  Compilation(const Program& program, const CompileOptions& options, Misses misses);

  /// A verified module with the functions to compile, in their order.
  const ir::Module& module() const { return *module_; }
  bool hasDefault = true;

  /// Makes a copy of one function that is to be compiled, afresh for each attempt.
  using Source = llvm::function_ref<std::unique_ptr<ir::Module>()>;

  /// The attempt has no plan if nothing was measured.
  Attempt treat(Source source, bool hasStandIns = false);
  /// Gives `attempt` the plan that the options ask for, unless it has that.
  void complete(Source source, Attempt& attempt) const;
  /// Reports what was measured, and makes later functions agree with this one. Throws Error for a
  /// miss on real inputs.
  void accept(const Attempt& attempt);
  /// The given inputs, less the arrays that are not the function's. Among several functions or sets
  /// of shapes, inputs that do not fit one are taken to be for another.
  std::vector<Tensors> inputsOf(const ir::Function& function);
  /// Throws Error if some of the given inputs have suited no function.
  void requireInputsUsed() const;

 private:
  void compile(Source source, CompileOptions options, Attempt& attempt, bool isTrial,
               bool hasStandIns) const;

  const CompileOptions& options_;
  Misses misses_;
  std::shared_ptr<const ir::Module> module_;
  bool isAlone_ = true;
  std::vector<bool> isInputUsed_;
  /// What the functions so far have settled.
  passes::Treatment start_;
  Tensors states_;
};

}  // namespace milane::runtime
