#include "passes/precision/precision.h"

#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "ir/tensor/half.h"
#include "ir/tensor/kernels/map.h"
#include "passes/ane/support.h"
#include "passes/cures/treatment.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/expression.h"

namespace milane::passes {
namespace {

/// log(softmax(x) + epsilon) -> s - log(sum(exp(s))), where s is x - max(x), but no lower than
/// log(epsilon). Small probabilities vanish in fp16, and their logarithms do not.
bool subtractLogSum(Operation& op, Rewriter& rewriter) {
  const Operation* softmax = op.operand("x")->producer(Op::softmax);
  if (!softmax || !hasAneOperands(op) || !hasAneOperands(*softmax)) return false;
  Value* x = softmax->operand("x");
  const Shape axes{StaticCall(*softmax).axis("axis", x->rank())};
  const double epsilon = StaticCall(op).real("epsilon");
  if (static_cast<double>(x->shape()[axes[0]]) > largestHalf || epsilon < 0) return false;
  const Expression shifted = x - reduced(Op::reduce_max, x, axes);
  const Expression exact =
      shifted - logarithm(reduced(Op::reduce_sum, unary(Op::exp, shifted), axes));
  if (epsilon == 0) return replaceBy(op, exact, rewriter);
  const double floor = std::log(epsilon);
  const Expression floored = binary(Op::maximum, exact, floor);
  // The default epsilon is the least number of fp32, and near it fp32 has no digits to match.
  constexpr double leastExact = 1e-37;
  if (epsilon < leastExact) return replaceBy(op, floored, rewriter);
  return replaceBy(op, floored + unary(Op::softplus, unary(Op::abs, exact - floor) * -1), rewriter);
}

/// batch_norm(x, variance, gamma) -> batch_norm(x, 1, gamma / sqrt(variance + epsilon)), if fp16
/// cannot hold a variance. The factor that it stands for may well fit.
bool divideByDeviation(Operation& op, Rewriter& rewriter) {
  const auto isPlain = [](const Operand& o) { return o.param == "x" || o.value()->constant(); };
  if (op.operand("variance")->dtype() != fp32 || !llvm::all_of(op.operands(), isPlain))
    return false;
  const StaticCall call(op);
  const Tensor squares = mapElements<double>(
      call.tensor("variance"), [epsilon = call.real("epsilon")](double v) { return v + epsilon; });
  const auto misfits = [](double square) { return square > largestHalf || square < 0x1p-17; };
  if (llvm::none_of(Elements<double>(squares), misfits)) return false;
  const Tensor gamma = zipElements<double>(
      call.has("gamma") ? call.tensor("gamma") : scalarTensor(fp32, 1), squares, squares.shape(),
      [](double scale, double square) { return scale / std::sqrt(square); });
  return rewriter.replace(
      op, rewriter.create(Op::batch_norm,
                          {{"x", op.operand("x")},
                           {"mean", op.operand("mean")},
                           {"variance", broadcastTo(scalarTensor(fp32, 1), squares.shape())},
                           {"gamma", gamma.to(fp32)},
                           {"beta", op.operand("beta")},
                           {"epsilon", scalarTensor(fp32, 0)}}));
}

void pinReaders(const Value& value, const char* reason) {
  for (const Operand& use : value.uses()) {
    Operation& user = use.user();
    if (user.isTerminator() || user.pin) continue;
    pin(user, reason);
    if (!user.def() || !user.def()->movesElements) continue;
    for (const Value& result : user.results()) pinReaders(result, reason);
  }
}

}  // namespace

void pin(Operation& op, const char* reason) {
  if (!op.pin && op.def() && !op.isTerminator() && !isStoredConstant(&op)) op.pin = reason;
}

void pinByName(Module& module, std::span<const std::string> names) {
  for (const std::string& name : names) {
    constexpr const char* reason = "--keep-fp32 names a value that it gives or reads";
    std::vector<std::string_view> known;
    bool isFound = false;
    const auto visit = [&](const Value& value) {
      known.push_back(value.name);
      if (value.name != name) return;
      isFound = true;
      if (value.producer()) pin(*value.producer(), reason);
      pinReaders(value, reason);
    };
    for (const auto& function : module.functions) {
      llvm::for_each(function->body.params(), visit);
      function->body.walk([&](const Operation& op) { llvm::for_each(op.results(), visit); });
    }
    if (isFound) continue;
    Diagnostic error = makeError(Location::inFile(module.origin.path), Code::badOption,
                                 "the model has no value '{}' to keep in fp32", name);
    error.fix = didYouMean(name, known);
    fail(std::move(error));
  }
}

Patterns precisionPatterns() {
  return {{"subtract-log-sum", Op::log, subtractLogSum},
          {"divide-by-deviation", Op::batch_norm, divideByDeviation}};
}

bool keepPrecision(Function& function, PassContext& context) {
  Treatment* treatment = context.treatment;
  bool hasRoot = false;
  for (Operation& op : function.body) {
    hasRoot |= op.is(Op::log) || op.is(Op::batch_norm);
    if (treatment && !treatment->stranded.empty() && op.resultCount() > 0 &&
        treatment->stranded.contains(op.result()->name)) {
      pin(op, joinsCpuStep);
    }
  }
  pinWholeNumbers(function);
  pinIslands(function, treatment);
  return hasRoot && applyPatterns(function, precisionPatterns(), context);
}

}  // namespace milane::passes
