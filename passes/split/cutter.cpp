#include "passes/split/cutter.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/ane/support.h"
#include "passes/rewrite/match.h"
#include "passes/rewrite/weights.h"
#include "passes/simplify/parts.h"

namespace milane::passes::split {
namespace {

std::optional<View> viewOf(const Cuts& box) {
  View view{{}, {}, iota(std::ssize(box))};
  for (const Cut& cut : box) {
    if (cut.step != 1 && cut.count > 1) return std::nullopt;
    view.first.push_back(cut.first);
    view.count.push_back(cut.count);
  }
  return view;
}

/// The box of its operand that a slice took to make `value`, if it kept every axis.
std::optional<Cuts> sourceBoxOf(const Value& value) {
  const Operation* op = value.producer();
  if (!op) return std::nullopt;
  const std::vector<Cuts> parts = forwardPartsOf(*op);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (op->result(i) == &value && std::ssize(parts[i]) == value.rank()) return parts[i];
  }
  return std::nullopt;
}

}  // namespace

std::vector<Cut> runsOf(int64_t size, int64_t length) {
  std::vector<Cut> runs;
  for (int64_t first = 0; first < size; first += length) {
    runs.push_back({first, std::min(length, size - first)});
  }
  return runs;
}

Cuts boxOf(const Shape& shape) {
  Cuts box;
  for (const int64_t size : shape) box.push_back({0, size});
  return box;
}

Cuts boxOf(const Shape& shape, int64_t axis, Cut cut) {
  Cuts box = boxOf(shape);
  box[axis] = cut;
  return box;
}

std::vector<Cuts> forwardPartsOf(const Operation& op) {
  std::vector<Cuts> parts = partsTakenBy(op);
  for (const Cuts& box : parts) {
    if (llvm::any_of(box, [](const Cut& cut) { return cut.step < 1; })) return {};
  }
  return parts;
}

bool isWeight(const Value& value) { return isStoredConstant(value.producer()); }

bool canTake(const Value& value, const Cuts& box) {
  if (!isWeight(value)) return true;
  const std::optional<View> view = viewOf(box);
  return view && canRearrange(value, *view);
}

int64_t Cutter::pieceCount(const Shape& shape) const {
  int64_t count = 1;
  for (int64_t axis = 0; axis < rankOf(shape); ++axis) {
    if (isTooLong(shape, axis)) count = multiplySizes(count, ceilDiv(shape[axis], pieceLength()));
  }
  return count;
}

bool Cutter::isInPieces(const Value& value) const {
  if (!isOversize(value) || !isStatic(value.shape())) return false;
  const std::optional<Join> pieces = joinOf(value.producer());
  return pieces && !pieces->interleaves && !pieces->addsAxis &&
         llvm::all_of(pieces->parts, [](const Value* part) { return isStatic(part->shape()); });
}

Value* Cutter::take(Value* x, const Cuts& box) {
  Shape begin, end, stride, shape;
  for (const Cut& cut : box) {
    begin.push_back(cut.first);
    end.push_back(cut.first + (cut.count - 1) * cut.step + 1);
    stride.push_back(cut.count > 1 ? cut.step : 1);
    shape.push_back(cut.count);
  }
  if (shape == x->shape()) return x;
  if (isWeight(*x) && canTake(*x, box)) return rearrange(*x, *viewOf(box), *this);
  if (isInPieces(*x)) return takeFromPieces(*x->producer(), box);
  if (std::optional<Cuts> outer = isOversize(*x) ? sourceBoxOf(*x) : std::nullopt;
      outer && isStatic(x->producer()->operand("x")->shape())) {
    for (std::size_t axis = 0; axis < box.size(); ++axis) {
      Cut& cut = (*outer)[axis];
      cut = {cut.first + begin[axis] * cut.step, shape[axis], cut.step * stride[axis]};
    }
    return take(x->producer()->operand("x"), *outer);
  }
  return create(Op::slice_by_index, {{"x", x}, {"begin", begin}, {"end", end}, {"stride", stride}});
}

Value* Cutter::takeFromPieces(const Operation& concat, const Cuts& box) {
  const Join pieces = *joinOf(&concat);
  Cut rest = box[pieces.axis];  // What is still to take, counted from the start of the next piece.
  Cuts inPiece = box;
  Values taken;
  for (Value* piece : pieces.parts) {
    const int64_t size = piece->shape()[pieces.axis];
    if (rest.count > 0 && rest.first < size) {
      const int64_t count = std::min(rest.count, ceilDiv(size - rest.first, rest.step));
      inPiece[pieces.axis] = {rest.first, count, rest.step};
      taken.push_back(take(piece, inPiece));
      rest.first += count * rest.step;
      rest.count -= count;
    }
    rest.first -= size;
  }
  return join(taken, pieces.axis);
}

Value* Cutter::join(llvm::ArrayRef<Value*> pieces, int64_t axis) {
  if (pieces.size() == 1) return pieces[0];
  std::vector<NamedArgument> arguments;
  for (Value* piece : pieces) arguments.emplace_back("values", piece);
  arguments.emplace_back("axis", axis);
  return createOp(Op::concat, arguments).result();
}

Value* Cutter::sum(llvm::ArrayRef<Value*> terms) {
  if (terms.size() == 1) return terms[0];
  // In pairs, which rounds less than a running total and makes a shallower graph.
  Value* left = sum(terms.take_front(terms.size() / 2));
  Value* right = sum(terms.drop_front(terms.size() / 2));
  return create(Op::add, {{"x", left}, {"y", right}});
}

Value* Cutter::regroup(Value* x, const Shape& shape) {
  while (x->shape() != shape && x->rank() > target::Limits::rank) {
    Value* source = regrouped(x->producer());
    if (!source || !isStatic(source->shape())) break;
    x = source;
  }
  if (x->shape() != shape && x->constant()) return constant(x->constant()->reshaped(shape));
  return reshape(x, shape);
}

Value* Cutter::recreate(const Operation& op, std::vector<NamedArgument> changes) {
  const std::size_t changed = changes.size();
  for (const Operand& operand : op.operands()) {
    const auto replaces = [&](const NamedArgument& a) { return a.param == operand.param; };
    if (llvm::none_of(std::span(changes).first(changed), replaces)) {
      changes.emplace_back(operand.param, operand.value());
    }
  }
  return createOp(op.kind(), changes).result();
}

}  // namespace milane::passes::split
