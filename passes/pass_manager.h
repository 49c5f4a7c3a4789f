// Takes a program through a pipeline: from a working copy to a module that is ready to print.
#pragma once

#include <memory>

#include "milane/passes.h"
#include "milane/program.h"
#include "passes/pass.h"

namespace milane::passes {

/// A verified copy of `program` for passes to change, with only the function `only` if it is given.
std::unique_ptr<Module> workingCopy(const Program& program, const Function* only = nullptr);

/// Runs `pipeline`, or the passes that `options` names in its place, on each function.
void runPipeline(Pipeline pipeline, Module& module, PassContext& context,
                 const PassOptions& options = {});

/// Readies a rewritten module for printing: small constants go inline, names are settled, weights
/// get their places in the weight file. Verifies the result.
void finish(Module& module);

}  // namespace milane::passes
