#include "ir/eval/known_values.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/Support/SaveAndRestore.h>

#include "ir/eval/exact_integers.h"
#include "ir/schema/signature.h"
#include "ir/tensor/kernels/map.h"

namespace milane::ir {
namespace {

/// Inference needs shapes, axes and flags, not weights, and must stay cheap.
constexpr int64_t largestKnownTensor = 4096;
constexpr int deepestExpression = 64;

bool isSmall(const Value& value) {
  return value.type.isTensor() && isStatic(value.shape()) &&
         elementCount(value.shape()) <= largestKnownTensor;
}

/// Values given outright, for running one kernel.
class GivenValues : public Environment {
 public:
  llvm::SmallDenseMap<const Value*, Tensor, 4> tensors;

  Type typeOf(const Value& value) override { return value.type; }
  std::optional<Datum> datumOf(const Value& value) override {
    const auto entry = tensors.find(&value);
    return entry == tensors.end() ? std::nullopt : std::optional<Datum>(entry->second);
  }
};

/// Empty unless the op is valid, and gives small tensors of its declared types.
std::vector<Tensor> tryToRun(const Operation& op, GivenValues& given) try {
  Call call(op, given);
  checkSignature(call);
  const Types& types = call.infer();
  if (types.size() != op.resultCount()) return {};
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (!isSmall(*op.result(i)) || !compatible(types[i], op.result(i)->type)) return {};
    if (!isStatic(types[i].shape)) return {};
  }
  std::vector<Tensor> results;
  // What an overflow means is up to the run.
  for (Datum& result : evaluateExactly(call))
    results.push_back(std::get<Tensor>(std::move(result)));
  return results;
} catch (const Error&) {
  return {};  // The verifier reports it, at its own op.
} catch (const NotKnown&) {
  return {};
}

Tensor filled(const Value& like, double element) {
  return broadcastTo(scalarTensor(like.dtype(), element), like.shape());
}

/// The kernel can run with only some elements of this operand known.
bool passesParts(const Operation& op, const Operand& operand) {
  const Param* param = op.def()->param(operand.param);
  if (!param || operand.value()->dtype() == DType::string) return false;
  if (op.def()->movesElements) return param->domain.variable == T;
  return op.def()->axes == AxisRule::elementwise && param->role == Role::data;
}

/// For an op that moves elements: its kernel moves the masks just as it moved the elements.
std::vector<Tensor> movedMasks(const Operation& op, GivenValues& elements, GivenValues& masks) {
  for (const Operand& operand : op.operands()) {
    if (passesParts(op, operand)) continue;
    const Value* value = operand.value();
    // A value that is both data and, say, indices would need two stand-ins.
    if (!masks.tensors.try_emplace(value, elements.tensors[value]).second) return {};
  }
  return tryToRun(op, masks);
}

/// For an elementwise op: an element is known where all of its operands are.
Tensor jointMask(const Value& result, const GivenValues& masks) {
  Tensor all = filled(result, 1);
  for (const auto& [value, mask] : masks.tensors) {
    all = zipElements<bool>(all, mask, result.shape(), std::logical_and());
  }
  return all;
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
  std::optional<Answer> answer = answerFor(value);
  if (!answer || answer->mask) return std::nullopt;
  return std::move(answer->elements);
}

std::optional<PartialInts> KnownValues::partsOf(const Value& value) {
  const std::optional<Answer> answer = answerFor(value);
  if (!answer || !answer->mask) return std::nullopt;
  const Elements<int64_t> elements(answer->elements);
  const Elements<bool> isKnown(*answer->mask);
  PartialInts parts(elements.size());
  for (int64_t i = 0; i < elements.size(); ++i) {
    if (isKnown[i]) parts[i] = elements[i];
  }
  return parts;
}

std::optional<KnownValues::Answer> KnownValues::answerFor(const Value& value) {
  if (const Tensor* tensor = value.constant()) {
    // A constant declared with the wrong type is reported once, where it stands.
    return compatible(Type::of(*tensor), value.type) ? std::optional(Answer{*tensor})
                                                     : std::nullopt;
  }
  const Operation* op = value.producer();
  if (!op || !isSmall(value) || depth_ >= deepestExpression) return std::nullopt;
  if (answers_.try_emplace(&value).second && !op->hasEffects() && op->blockCount() == 0) {
    const llvm::SaveAndRestore<int> deeper(depth_, depth_ + 1);
    Answers results = compute(*op);
    for (std::size_t i = 0; i < results.size(); ++i) {
      std::optional<Tensor>& mask = results[i].mask;
      if (mask && std::ranges::count(Elements<bool>(*mask), false) == 0) mask.reset();
      answers_[op->result(i)] = std::move(results[i]);
    }
  }
  return answers_[&value];
}

KnownValues::Answers KnownValues::compute(const Operation& op) {
  // The verifier asks before it has reported an operand that names nothing.
  if (llvm::any_of(op.operands(), [](const Operand& use) { return !use.value(); })) return {};
  return op.def()->readsOnlyType ? fromType(op) : fromElements(op);
}

KnownValues::Answers KnownValues::fromType(const Operation& op) {
  GivenValues none;
  const std::vector<Tensor> sizes = tryToRun(op, none);
  if (sizes.empty()) return {};
  return {{sizes[0], mapElements<int64_t>(sizes[0], [](int64_t n) { return n != unknownSize; })}};
}

KnownValues::Answers KnownValues::fromElements(const Operation& op) {
  GivenValues elements;
  GivenValues masks;  // Of each operand that may be partly known.
  bool isPartial = false;
  for (const Operand& operand : op.operands()) {
    const Value& value = *operand.value();
    if (!isSmall(value)) return {};
    const bool mayBePartial = passesParts(op, operand);
    std::optional<Answer> answer = answerFor(value);
    // Other operands may still give the result some elements, as in `concat`.
    if (!answer && mayBePartial && op.def()->movesElements)
      answer = {filled(value, 1), filled(value, 0)};
    if (!answer || (answer->mask && !mayBePartial)) return {};
    elements.tensors[&value] = answer->elements;
    if (!mayBePartial) continue;
    isPartial |= answer->mask.has_value();
    masks.tensors[&value] = answer->mask ? answer->mask->to(value.dtype()) : filled(value, 1);
  }

  Answers answers;
  for (Tensor& result : tryToRun(op, elements)) answers.push_back({std::move(result)});
  if (!isPartial || answers.empty()) return answers;
  const std::vector<Tensor> known = op.def()->movesElements
                                        ? movedMasks(op, elements, masks)
                                        : std::vector{jointMask(*op.result(), masks)};
  answers.resize(known.size());
  for (std::size_t i = 0; i < known.size(); ++i) answers[i].mask = known[i];
  return answers;
}

}  // namespace milane::ir
