// Lists whose indices are all constant, as they are once a loop is unrolled. Readers take the
// tensors that were written, and the list is left dead. No number changes.
#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/selection.h"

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

/// What a list holds after some of its writes.
struct Contents {
  int64_t length = 0;
  bool canGrow = false;
  llvm::DenseMap<int64_t, Element> elements{};

  /// Returns false unless the indices are constant, and the write succeeds.
  bool write(const Operation& op) {
    constexpr int64_t longest = 1 << 22;
    Value* value = op.operand("value");
    const std::optional<Shape> indices = indicesOf(op);
    if (!indices || elementCount(value->shape()) <= 0) return false;
    const bool hasRows = op.is(Op::list_scatter);
    if (hasRows && value->shape()[0] != std::ssize(*indices)) return false;
    for (int64_t row = 0; row < std::ssize(*indices); ++row) {
      const int64_t index = (*indices)[row];
      if (index < 0 || index >= (canGrow ? longest : length)) return false;
      length = std::max(length, index + 1);
      elements[index] = {value, hasRows ? std::optional(row) : std::nullopt};
    }
    return true;
  }
};

Shape shapeOf(const Element& element) {
  const Shape& shape = element.value->shape();
  return {shape.begin() + (element.row ? 1 : 0), shape.end()};
}

/// The tensor that a `list_read` gives, or the stack of those that a `list_gather` does. Null
/// unless they were all written and have one shape.
Value* readWritten(const Operation& op, const Contents& list, Rewriter& rewriter) {
  const std::optional<Shape> indices = indicesOf(op);
  if (!indices || indices->empty()) return nullptr;
  for (const int64_t index : *indices) {
    const Element element = list.elements.lookup(index);
    if (!element.value || shapeOf(element) != shapeOf(list.elements.lookup(indices->front())))
      return nullptr;
  }
  std::vector<NamedArgument> arguments{{"axis", 0}};
  for (const int64_t index : *indices) {
    const Element element = list.elements.lookup(index);
    Value* part = element.value;
    if (element.row) part = takeRun(part, 0, {*element.row, 1}, rewriter);
    part = rewriter.reshape(part, shapeOf(element));
    if (op.is(Op::list_read)) return part;
    arguments.emplace_back("values", part);
  }
  return rewriter.createOp(Op::stack, arguments).result();
}

/// list_read(ls, constant) and list_gather(ls, constant) -> what was written there, and
/// list_length(ls) -> a constant. It follows a list from `make_list` through all of its writes at
/// once, which keeps the work linear.
bool resolveList(Operation& make, Rewriter& rewriter) {
  const StaticCall call(make);
  if (!call.isKnown("init_length") || !call.isKnown("dynamic_length")) return false;
  std::vector<std::pair<Value*, Contents>> pending;
  pending.emplace_back(make.result(),
                       Contents{call.integer("init_length"), call.flag("dynamic_length")});
  std::vector<std::pair<Operation*, Value*>> answers;
  while (!pending.empty()) {
    auto [list, contents] = std::move(pending.back());
    pending.pop_back();
    llvm::SmallVector<const Operation*> writes;
    for (const Operand& use : list->uses()) {
      Operation& user = use.user();
      if (user.isAmong({Op::list_write, Op::list_scatter})) writes.push_back(&user);
      if (!user.isAmong({Op::list_read, Op::list_gather, Op::list_length})) continue;
      rewriter.moveBefore(user);
      Value* answer = user.is(Op::list_length)
                          ? rewriter.constant(scalarTensor(int32, contents.length))
                          : readWritten(user, contents, rewriter);
      if (answer) answers.emplace_back(&user, answer);
    }
    const auto follow = [&](const Operation& write, Contents next) {
      if (next.write(write)) pending.emplace_back(write.result(), std::move(next));
    };
    if (writes.empty()) continue;
    for (const Operation* write : llvm::drop_begin(writes)) follow(*write, contents);
    follow(*writes.front(), std::move(contents));
  }
  // One reader's answer may be the result of an earlier one.
  for (const auto& [reader, answer] : llvm::reverse(answers)) rewriter.replace(*reader, answer);
  return !answers.empty();
}

}  // namespace

std::span<const Pattern> listPatterns() {
  static constexpr Pattern patterns[] = {
      {"resolve-list", Op::make_list, resolveList},
  };
  return patterns;
}

}  // namespace milane::passes
