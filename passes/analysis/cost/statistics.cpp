#include "milane/statistics.h"

#include <llvm/ADT/SetVector.h>

#include "ir/module.h"
#include "passes/analysis/cost/estimate.h"
#include "passes/analysis/cost/op_counts.h"
#include "passes/analysis/cost/work.h"
#include "passes/ane/support.h"
#include "passes/input_shapes.h"
#include "passes/pass_manager.h"
#include "passes/simplify/simplify.h"

namespace milane {
namespace {

using namespace passes;

void add(std::optional<int64_t>& total, std::optional<int64_t> more) {
  const int64_t sum = addSizes(total.value_or(unknownSize), more.value_or(unknownSize));
  total = sum == unknownSize ? std::nullopt : std::optional(sum);
}

void countWork(const Block& body, Statistics& total) {
  llvm::SetVector<const Value*> ports;
  for (const Value& input : body.params()) {
    ports.insert(&input);
    add(total.paddingBytes, paddingOf(input.type));
  }
  for (const Operand& output : body.outputs()) ports.insert(output.value());
  for (const Value* port : ports) add(total.portPaddingBytes, paddingOf(port->type));

  body.walk([&](const Operation& op) {
    if (isStoredConstant(&op)) return;
    const int64_t products = multiplyAccumulatesOf(op);
    add(total.multiplyAccumulates, op.parent() == &body || products == 0 ? products : unknownSize);
    for (const Value& result : op.results()) add(total.paddingBytes, paddingOf(result.type));
  });
}

bool hasUnknownSize(const Block& body) {
  bool found = false;
  body.walk([&](const Operation& op) {
    for (const Value& result : op.results()) found |= !isStatic(result.shape());
  });
  return found;
}

}  // namespace

Statistics& Statistics::operator+=(const Statistics& other) {
  ops += other.ops;
  weightBytes += other.weightBytes;
  for (const auto& [kind, count] : other.opsByKind) opsByKind[kind] += count;
  add(multiplyAccumulates, other.multiplyAccumulates);
  add(paddingBytes, other.paddingBytes);
  add(portPaddingBytes, other.portPaddingBytes);
  if (estimate && other.estimate) {
    estimate->dispatch += other.estimate->dispatch;
    estimate->arithmetic += other.estimate->arithmetic;
    estimate->weights += other.estimate->weights;
    estimate->activations += other.estimate->activations;
  } else {
    estimate.reset();
  }
  return *this;
}

Statistics statistics(const Program& program, const StatisticsOptions& options) {
  const Function* function = &program.module().function(options.function);
  Statistics total = opCountsOf(*function);
  std::unique_ptr<Module> copy;
  if (!program.module().isVerified || !options.shapes.empty() || hasUnknownSize(function->body)) {
    copy = workingCopy(program, function);
    if (!options.shapes.empty()) fixInputShapes(*copy, options.shapes);
    if (hasUnknownSize(copy->function().body)) applyPatterns(copy->function(), sizePatterns(), {});
    function = &copy->function();
  }
  countWork(function->body, total);
  total.estimate = estimateOf(function->body, options.target);
  return total;
}

}  // namespace milane
