// Lists whose indices are all constant, as they are once a loop is unrolled. Readers take the
// tensors that were written, and the list is left dead. No number changes.
#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "passes/legalise/legalise.h"
#include "passes/legalise/selection.h"

namespace milane::passes {
namespace {

/// `value` itself, or one row of it. Null if the element was never written.
struct Element {
  Value* value = nullptr;
  std::optional<int64_t> row{};
};

/// The `index` or `indices` of a list op, if they are constant.
std::optional<Shape> indicesOf(const Operation& op) {
  const Value* given = op.operand(op.operand("index") ? "index" : "indices");
  if (!given->constant()) return std::nullopt;
  if (op.operand("index") && given->constant()->size() != 1) return std::nullopt;
  return given->constant()->values<int64_t>();
}

/// Nothing unless `list` comes from `make_list` by writes at constant indices that all succeed.
std::optional<std::vector<Element>> elementsOf(const Value* list) {
  constexpr int64_t longest = 4096;
  std::vector<const Operation*> writes;
  for (; list->producer(Op::list_write) || list->producer(Op::list_scatter);
       list = writes.back()->operand("ls")) {
    writes.push_back(list->producer());
  }
  const Operation* make = list->producer(Op::make_list);
  if (!make) return std::nullopt;
  const StaticCall call(*make);
  if (!call.isKnown("init_length") || !call.isKnown("dynamic_length")) return std::nullopt;
  const int64_t length = call.integer("init_length");
  if (length < 0 || length > longest) return std::nullopt;
  const int64_t room = call.flag("dynamic_length") ? longest : length;

  std::vector<Element> elements(length);
  for (const Operation* write : llvm::reverse(writes)) {
    Value* value = write->operand("value");
    const std::optional<Shape> indices = indicesOf(*write);
    if (!indices || elementCount(value->shape()) <= 0) return std::nullopt;
    const bool hasRows = write->is(Op::list_scatter);
    if (hasRows && value->shape()[0] != std::ssize(*indices)) return std::nullopt;
    for (int64_t row = 0; row < std::ssize(*indices); ++row) {
      const int64_t index = (*indices)[row];
      if (index < 0 || index >= room) return std::nullopt;
      if (index >= std::ssize(elements)) elements.resize(index + 1);
      elements[index] = {value, hasRows ? std::optional(row) : std::nullopt};
    }
  }
  return elements;
}

Shape shapeOf(const Element& element) {
  const Shape& shape = element.value->shape();
  return {shape.begin() + (element.row ? 1 : 0), shape.end()};
}

/// list_read(ls, constant) -> the tensor that was written there, and list_gather(ls, constant) ->
/// the stack of those, if they were all written and have one shape.
bool readWritten(Operation& op, Rewriter& rewriter) {
  const std::optional<Shape> indices = indicesOf(op);
  const auto elements = elementsOf(op.operand("ls"));
  if (!indices || indices->empty() || !elements) return false;
  for (const int64_t index : *indices) {
    if (index < 0 || index >= std::ssize(*elements) || !(*elements)[index].value ||
        shapeOf((*elements)[index]) != shapeOf((*elements)[indices->front()])) {
      return false;
    }
  }
  Values parts;
  for (const int64_t index : *indices) {
    const Element& element = (*elements)[index];
    Value* part = element.value;
    if (element.row) part = takeRun(part, 0, {*element.row, 1}, rewriter);
    parts.push_back(rewriter.reshape(part, shapeOf(element)));
  }
  if (op.is(Op::list_read)) return rewriter.replace(op, parts);
  std::vector<NamedArgument> arguments{{"axis", 0}};
  for (Value* part : parts) arguments.emplace_back("values", part);
  return rewriter.replace(op, rewriter.createOp(Op::stack, arguments).result());
}

/// list_length(ls) -> a constant.
bool countElements(Operation& op, Rewriter& rewriter) {
  const auto elements = elementsOf(op.operand("ls"));
  return elements && rewriter.replace(op, rewriter.constant(scalarTensor(int32, elements->size())));
}

}  // namespace

std::span<const Pattern> listPatterns() {
  static constexpr Pattern patterns[] = {
      {"read-written", Op::list_read, readWritten},
      {"gather-written", Op::list_gather, readWritten},
      {"count-elements", Op::list_length, countElements},
  };
  return patterns;
}

}  // namespace milane::passes
