// The passes, and the pipelines that `optimize` and `compile` run.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "ir/diagnostics.h"
#include "ir/module.h"
#include "milane/chip.h"
#include "milane/program.h"

namespace milane::passes {

using namespace ir;

struct PassContext {
  Chip target = Chip::m1;
  Diagnostics diagnostics{};
};

/// Takes a valid function and leaves one, apart from its names, with the same inputs and outputs.
struct Pass {
  std::string_view name;
  std::string_view doc;
  void (*run)(Function& function, PassContext& context);
};

std::span<const Pass> allPasses();
/// Null if there is none of that name.
const Pass* findPass(std::string_view name);

using Pipeline = std::span<const std::string_view>;

/// Keeps precision.
Pipeline optimizePipeline();
/// Everything before partitioning.
Pipeline compilePipeline();

/// A verified copy of `program` for passes to change, with only the function `only` if it is given.
std::unique_ptr<Module> workingCopy(const Program& program, const Function* only = nullptr);

void runPipeline(Pipeline pipeline, Function& function, PassContext& context);

/// Readies a rewritten module for printing: small constants go inline, names are settled, weights
/// get their places in the weight file. Verifies the result.
void finish(Module& module);

}  // namespace milane::passes
