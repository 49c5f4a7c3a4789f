#include "ir/known_values.h"

#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/Support/SaveAndRestore.h>

#include "ir/signature.h"

namespace milane::ir {
namespace {

/// Inference needs shapes, axes and flags, not weights, and must stay cheap.
constexpr int64_t largestKnownTensor = 4096;
constexpr int deepestExpression = 64;

bool isSmall(const Value& value) {
  return value.type.isTensor() && isStatic(value.shape()) &&
         elementCount(value.shape()) <= largestKnownTensor;
}

bool isComputable(const Operation& op) {
  if (op.hasEffects() || op.blockCount() > 0) return false;
  for (const Operand& operand : op.operands()) {
    const Value* value = operand.value();
    if (!value || !(op.def()->readsOnlyType ? isStatic(value->shape()) : isSmall(*value))) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool isFixedBeforeRun(const Value& value) {
  // Beyond this many ops the answer is "yes", which keeps the verifier linear. Kernels read their
  // arguments at run time either way.
  constexpr std::size_t furthestSearch = 1024;
  llvm::SmallVector<const Value*> pending{&value};
  llvm::SmallPtrSet<const Operation*, 8> seen;
  while (!pending.empty() && seen.size() < furthestSearch) {
    const Operation* op = pending.pop_back_val()->producer();
    if (!op || (op->def() && op->hasEffects())) return false;
    if (!seen.insert(op).second) continue;
    for (const Operand& operand : op->operands()) {
      const Value* source = operand.value();
      if (!source || (op->def() && op->def()->readsOnlyType && isStatic(source->shape()))) continue;
      pending.push_back(source);
    }
  }
  return true;
}

std::optional<Datum> KnownValues::datumOf(const Value& value) {
  if (const Tensor* tensor = value.constant()) {
    // A constant declared with the wrong type is reported once, where it stands.
    if (!compatible(Type::of(*tensor), value.type)) return std::nullopt;
    return *tensor;
  }
  const Operation* op = value.producer();
  if (!op || !isSmall(value) || depth_ >= deepestExpression) return std::nullopt;
  if (answers_.try_emplace(&value).second && isComputable(*op)) compute(*op);
  const std::optional<Tensor>& answer = answers_[&value];
  return answer ? std::optional<Datum>(*answer) : std::nullopt;
}

void KnownValues::compute(const Operation& op) {
  const llvm::SaveAndRestore<int> deeper(depth_, depth_ + 1);
  Call call(op, *this);
  for (const Operand& operand : op.operands()) {
    if (!op.def()->readsOnlyType && !datumOf(*operand.value())) return;
  }
  try {
    checkSignature(call);
    const Types& types = call.infer();
    if (types.size() != op.resultCount()) return;
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (!isSmall(*op.result(i)) || !compatible(types[i], op.result(i)->type)) return;
    }
    const Data results = call.evaluate();
    for (std::size_t i = 0; i < results.size(); ++i) {
      const auto& tensor = std::get<Tensor>(results[i]);
      if (tensor.shape() == op.result(i)->shape()) answers_[op.result(i)] = tensor;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the verifier reports it at its own op.
  } catch (const NotKnown&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace milane::ir
