#include "passes/pass_manager.h"

#include <algorithm>
#include <chrono>
#include <optional>

#include "ir/build_info.h"
#include "ir/clone.h"
#include "ir/names.h"
#include "ir/verify/verifier.h"
#include "ir/weights/weight_placement.h"
#include "passes/simplify/simplify.h"
#include "passes/verify/pass_verifier.h"
#include "support/interruption.h"
#include "support/limits.h"

namespace milane::passes {
namespace {

/// Far more than any program has needed. It bounds the time, and the result is right either way.
constexpr std::size_t mostRounds = 16;

class FunctionRun {
 public:
  FunctionRun(const Module& module, Function& function, PassContext& context,
              const PassOptions& options)
      : module_(module), function_(function), context_(context), options_(options) {
    if (options.verify) verifier_.emplace(clone(module, &function), options.verifyInputs);
  }

  void run(const std::vector<const Pass*>& passes, bool repeats) {
    const std::size_t mostRuns = passes.size() * (repeats ? mostRounds : 1);
    std::size_t idleRuns = 0;
    for (std::size_t i = 0; i < mostRuns && idleRuns < passes.size(); ++i) {
      idleRuns = run(*passes[i % passes.size()]) ? 0 : idleRuns + 1;
    }
  }

 private:
  bool run(const Pass& pass) {
    pollInterruption();
    if (options_.onPattern) {
      context_.onPattern = [&](std::string_view pattern, const Location& location) {
        options_.onPattern({pass.name, pattern, location.position()});
      };
    }
    const auto start = std::chrono::steady_clock::now();
    const bool hasChanged = pass.run(function_, context_);
    context_.onPattern = {};
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    if (options_.afterEach) options_.afterEach({pass.name, time.count(), [&] { return result(); }});
    if (verifier_ && hasChanged) {
      verifier_->check(pass.name, clone(module_, &function_), context_.diagnostics);
    }
    return hasChanged;
  }

  Program result() const {
    std::unique_ptr<Module> copy = clone(module_, &function_);
    finish(*copy);
    return Program(std::move(copy));
  }

  const Module& module_;
  Function& function_;
  PassContext& context_;
  const PassOptions& options_;
  std::optional<PassVerifier> verifier_;
};

/// A misspelt name would leave its input to seeded numbers, unnoticed.
void warnOfUnknownInputs(const Module& module, const Tensors& inputs, Diagnostics& diagnostics) {
  for (const auto& input : inputs) {
    const auto takesIt = [&](const auto& function) {
      return llvm::any_of(function->body.params(),
                          [&](const Value& param) { return param.name == input.first; });
    };
    if (llvm::any_of(module.functions, takesIt)) continue;
    diagnostics.warning(Location::inFile(module.origin.path), Code::badInput,
                        "the model has no input '{}'; it is ignored", input.first);
  }
}

}  // namespace

std::unique_ptr<Module> workingCopy(const Program& program, const Function* only) {
  std::unique_ptr<Module> module = clone(program.module(), only);
  if (!module->isVerified) verify(*module);
  return module;
}

void runPipeline(Pipeline pipeline, Module& module, PassContext& context,
                 const PassOptions& options) {
  const std::vector<std::string_view> chosen(options.only.begin(), options.only.end());
  if (!chosen.empty()) pipeline = {chosen};
  takeOptions(options, context);
  context.integers = integersOf(module);
  if (options.verify) warnOfUnknownInputs(module, options.verifyInputs, context.diagnostics);
  std::vector<const Pass*> passes;
  passes.reserve(pipeline.passes.size());
  for (std::string_view name : pipeline.passes) passes.push_back(&passNamed(name));
  // What one function leaves of the allowance is the next one's.
  int64_t allowance = 3 * std::min(context.settings.foldedElements, limits::elements);
  for (const auto& function : module.functions) {
    context.mostConstantElements = 2 * constantElementsOf(*function) + allowance;
    FunctionRun(module, *function, context, options).run(passes, pipeline.repeats);
    if (function == module.functions.back()) break;
    allowance = std::clamp<int64_t>(context.mostConstantElements - constantElementsOf(*function), 0,
                                    allowance);
  }
}

void finish(Module& module) {
  for (const auto& function : module.functions) {
    inlineSmallConstants(*function);
    settleNames(*function);
  }
  placeWeights(module);
  // Folding can bring out a bad size or index that would otherwise have failed only the run.
  verify(module);
}

}  // namespace milane::passes
