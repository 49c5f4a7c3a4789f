// Sizes that a program leaves as `?`, but that follow from its inputs. No rounding changes.
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

#include "ir/eval/known_values.h"
#include "passes/simplify/simplify.h"

namespace milane::passes {
namespace {

/// Each guess at a loop's sizes reads its whole body, so guesses nest only this deep.
constexpr int deepestGuess = 3;

/// The shape of `value`, with what `known` adds to it.
Shape refinedShape(const Value& value, const Type& known) {
  Shape shape = value.shape();
  if (value.type.isTensor() && compatible(value.type, known)) {
    std::ranges::transform(shape, known.shape, shape.begin(), refined);
  }
  return exceededLimit(shape) ? value.shape() : shape;
}

/// Infers types in place, and remembers what they were.
class Refinement {
 public:
  std::vector<std::pair<Value*, Shape>> before;

  void run(Operation& op, int depth) {
    if (op.def() && op.is(Op::while_loop) && depth < deepestGuess) guessCarried(op, depth);
    if (!op.def() || llvm::all_of(op.results(), [](Value& v) { return isStatic(v.shape()); })) {
      return;
    }
    try {
      StaticCall call(op);
      for (auto&& [result, type] : llvm::zip(op.results(), call.infer())) {
        set(result, refinedShape(result, type));
      }
    } catch (const Error&) {     // NOLINT(bugprone-empty-catch): the verifier reports it.
    } catch (const NotKnown&) {  // NOLINT(bugprone-empty-catch): the declared types stand.
    }
  }

 private:
  void set(Value& value, Shape shape) {
    if (shape == value.shape()) return;
    before.emplace_back(&value, std::exchange(value.type.shape, std::move(shape)));
  }

  void runBlocks(Operation& op, int depth) {
    for (Block& block : op.blocks()) {
      for (Operation& inner : block) {
        runBlocks(inner, depth + inner.is(Op::while_loop));
        run(inner, depth);
      }
    }
  }

  /// Supposes that each carried value keeps the sizes that it starts with, and withdraws those that
  /// the body then fails to give back. What remains holds by induction.
  void guessCarried(Operation& loop, int depth) {
    std::vector<Shape> guesses;
    for (const Operand& start : loop.operands()) guesses.push_back(start.value()->shape());
    for (const std::size_t mark = before.size();;) {
      for (Block& block : loop.blocks()) {
        for (auto&& [param, guess] : llvm::zip(block.params(), guesses)) {
          set(param, refinedShape(param, {param.dtype(), guess}));
        }
      }
      if (before.size() == mark) return;
      runBlocks(loop, depth + 1);
      bool holds = true;
      for (auto&& [guess, next] : llvm::zip(guesses, loop.block(1).outputs())) {
        for (auto&& [size, given] : llvm::zip(guess, next.value()->shape())) {
          if (size == given || size == unknownSize) continue;
          size = unknownSize;
          holds = false;
        }
      }
      if (holds) return;
      for (; before.size() > mark; before.pop_back()) {
        before.back().first->type.shape = std::move(before.back().second);
      }
    }
  }
};

/// A result's `?` -> the size that inference finds. Likewise for what a loop carries.
bool refineTypes(Operation& op, Rewriter& rewriter) {
  Refinement refinement;
  refinement.run(op, 0);
  for (const auto& [value, shape] : refinement.before) rewriter.changed(*value);
  return !refinement.before.empty();
}

/// f(shape(x)) -> a constant, if it depends only on the sizes of `x` that are known.
bool foldKnownSizes(Operation& op, Rewriter& rewriter) {
  KnownValues known;
  std::vector<std::pair<Value*, Tensor>> found;
  llvm::SetVector<Value*> reached;
  reached.insert(op.result());
  for (std::size_t next = 0; next < reached.size(); ++next) {
    Value* value = reached[next];
    if (value->isUnused()) continue;
    if (std::optional<Datum> datum = known.datumOf(*value)) {
      found.emplace_back(value, std::get<Tensor>(*std::move(datum)));
    } else if (known.partsOf(*value)) {
      for (const Operand& use : value->uses()) {
        for (Value& result : use.user().results()) reached.insert(&result);
      }
    }
  }
  for (auto& [value, tensor] : found) rewriter.replaceUses(*value, *rewriter.constant(tensor));
  return !found.empty();
}

}  // namespace

std::span<const Pattern> sizePatterns() {
  static constexpr Pattern patterns[] = {
      {"refine-types", anyOp, refineTypes},
      {"fold-known-sizes", Op::shape, foldKnownSizes},
  };
  return patterns;
}

}  // namespace milane::passes
