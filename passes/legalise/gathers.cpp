// Ops that copy elements of `x` from places that are known before the run.
#include <numeric>

#include "ir/eval/known_values.h"
#include "passes/analysis/bounds.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/match.h"
#include "passes/rewrite/selection.h"

namespace milane::passes {
namespace {

/// Where in the flattened `x` each element of the result comes from. Empty if an index is bad.
Shape sourcesOf(const Operation& op) try {
  const Value& x = *op.operand("x");
  Buffer<int32_t> positions(x.shape());
  std::iota(positions.begin(), positions.end(), 0);
  return std::get<Tensor>(evaluateOn(op, x, positions.finish()).front()).values<int64_t>();
} catch (const Error&) {
  return {};
}

/// The result is `x`, as a tensor of `shape`, at `indices` along `axis`.
struct Picks {
  Shape shape;
  int64_t axis;
  Shape indices;
};

/// Keeps the axes at either end of `shape` that are copied whole, and merges those between.
Picks alongOneAxis(const Shape& shape, Shape sources) {
  const auto everySource = [&](auto holds) {
    for (int64_t i = 0; i < std::ssize(sources); ++i) {
      if (!holds(i)) return false;
    }
    return true;
  };
  auto first = shape.begin();
  auto last = shape.end() - 1;
  for (; first != last && std::ssize(sources) % *last == 0; --last) {
    const int64_t size = *last;
    const auto isInRow = [&](int64_t i) {
      return sources[i] == sources[i - i % size] / size * size + i % size;
    };
    if (!everySource(isInRow)) break;
    for (int64_t i = 0; i * size < std::ssize(sources); ++i) sources[i] = sources[i * size] / size;
    sources.resize(sources.size() / size);
  }
  int64_t length = elementCount(Ints(first, last + 1));
  for (; first != last && std::ssize(sources) % *first == 0; ++first) {
    const int64_t count = std::ssize(sources) / *first;
    const int64_t block = length / *first;
    const auto isInBlock = [&](int64_t i) {
      return sources[i] == sources[i % count] % block + i / count * block;
    };
    if (!everySource(isInBlock)) break;
    sources.resize(count);
    length = block;
  }
  Picks picks{Shape(shape.begin(), first), first - shape.begin(), std::move(sources)};
  picks.shape.push_back(length);
  picks.shape.insert(picks.shape.end(), last + 1, shape.end());
  return picks;
}

Tensor oneHotRows(Ints indices, int64_t length) {
  Buffer<float> matrix({std::ssize(indices), length});
  for (int64_t row = 0; row < std::ssize(indices); ++row) matrix[row * length + indices[row]] = 0.5;
  return matrix.finish();
}

/// gather(x, constant) -> concat(slices of x), and likewise for the other gathers,
/// `sliding_windows` and `reverse_sequence`. Exact.
///
/// If that takes too many slices, floats are multiplied by a constant one-hot matrix instead. That
/// would spread an infinity, so it is done only where none is data. The matrix holds halves, and
/// the result is doubled, since the ANE's sums overflow from 32768.
bool takeKnownPlaces(Operation& op, Rewriter& rewriter) {
  constexpr int64_t mostElements = 1 << 24;
  Value* x = op.operand("x");
  if (!hasAneOperands(op) || elementCount(x->shape()) > mostElements ||
      elementCount(op.result()->shape()) > mostElements) {
    return false;
  }
  Shape sources = sourcesOf(op);
  if (std::ssize(sources) != elementCount(op.result()->shape())) return false;
  const Picks picks = alongOneAxis(x->shape(), std::move(sources));
  const int64_t length = picks.shape[picks.axis];
  const std::optional<Selection> selection = Selection::plan(picks.indices, Shape{length});
  if (!selection && (!isFloat(x->dtype()) || !staysFinite(*x) ||
                     length * std::ssize(picks.indices) > largestMatrix)) {
    return false;
  }
  Value* lines = rewriter.reshape(x, picks.shape);
  Value* taken =
      selection ? selection->build({lines}, picks.axis, rewriter)
                : multiplyLines(lines, picks.axis, oneHotRows(picks.indices, length), rewriter);
  if (!selection) taken = rewriter.create(Op::mul, {{"x", taken}, {"y", 2.0}});
  return rewriter.replace(op, rewriter.reshape(taken, op.result()->shape()));
}

/// cast(gather(cast(flags, int8), constant), bool), as transformers' masks are exported -> the same
/// through fp16, which the ANE can slice. Exact.
bool gatherFlags(Operation& op, Rewriter& rewriter) {
  const Operation* move = op.operand("x")->producer();
  if (op.result()->dtype() != boolean || !isInteger(op.operand("x")->dtype()) || !move ||
      !(move->is(Op::gather) || move->is(Op::gather_nd) || move->is(Op::gather_along_axis)) ||
      !move->operand("indices")->constant()) {
    return false;
  }
  const Operation* widening = move->operand("x")->producer(Op::cast);
  if (!widening || widening->operand("x")->dtype() != boolean) return false;
  Value* numbers = rewriter.cast(widening->operand("x"), fp16);
  std::vector<NamedArgument> arguments;
  for (const Operand& operand : move->operands())
    arguments.emplace_back(operand.param, operand.param == "x" ? numbers : operand.value());
  Value* taken = rewriter.createOp(move->kind(), arguments).result();
  return rewriter.replace(op, rewriter.cast(taken, boolean));
}

}  // namespace

std::span<const Pattern> gatherPatterns() {
  static constexpr Pattern patterns[] = {
      {"gather-flags", Op::cast, gatherFlags},
      {"slice-for-gather", Op::gather, takeKnownPlaces},
      {"slice-for-gather-along-axis", Op::gather_along_axis, takeKnownPlaces},
      {"slice-for-gather-nd", Op::gather_nd, takeKnownPlaces},
      {"slice-for-windows", Op::sliding_windows, takeKnownPlaces},
      {"slice-for-reverse-sequence", Op::reverse_sequence, takeKnownPlaces},
  };
  return patterns;
}

}  // namespace milane::passes
