// Shapes, and the same elements in other shapes.
#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "grammar/onnx/operators.h"

namespace milane::grammar::onnx {
namespace {

Results shapeOf(const Node& node) {
  const Term x = node.bound(0);
  node.require(static_cast<bool>(x), "input 1 is missing");
  const auto place = [&](int64_t given) {
    return std::clamp<int64_t>(given < 0 ? given + x.rank() : given, 0, x.rank());
  };
  const int64_t first = place(node.integer("start", 0)), end = place(node.integer("end", x.rank()));
  return first == 0 && end == x.rank() ? x.sizes() : x.sizes(first, end);
}

Results sizeOf(const Node& node) {
  const Term x = node[0];
  if (elementCount(x.shape()) > INT32_MAX) node.refuse("a size that int32 cannot hold");
  return concat({node.emitter().integers({1}), x.sizes()}).reduce(Op::reduce_prod, {0}, false);
}

/// Each of its entries is a constant, or a size of some tensor.
bool listsSizes(const Value& list, int depth = 8) {
  const Operation* op = list.producer();
  if (!op || depth == 0) return false;
  if (op->is(Op::const_) || op->is(Op::shape)) return true;
  return op->def()->movesElements && llvm::all_of(op->operands(), [&](const Operand& operand) {
           return listsSizes(*operand.value(), depth - 1);
         });
}

Results reshape(const Node& node) {
  const Term x = node[0];
  node.requireFits(node.has(1) ? 1 : 0);
  const Term wanted = node[1];
  const PartialInts entries = wanted.knownEntries();
  // A 0 copies a size of `x`. MIL agrees on which only if the rank stays.
  const bool mayBeZero =
      std::ssize(entries) != x.rank() && !listsSizes(*static_cast<Value*>(wanted));
  if (node.flag("allowzero") || (!mayBeZero && !llvm::is_contained(entries, 0)))
    return x.reshape(wanted);
  Terms sizes{node.emitter().integers({})};
  for (int64_t i = 0; i < std::ssize(entries); ++i) {
    const Term size = wanted.entry(i);
    sizes.push_back(entries[i] == 0 ? x.size(i)
                    : mayBeZero && !entries[i] && i < x.rank()
                        ? select(equal(size, 0), x.size(i), size)
                        : size);
  }
  return x.reshape(concat(sizes));
}

Results flatten(const Node& node) {
  const Term x = node[0];
  const Term elements = x.dtype() == boolean ? x : x.wide();
  return elements.apply(Op::flatten2d, {{"axis", node.integer("axis", 1)}}).cast(x.dtype());
}

Results squeeze(const Node& node) {
  const Term x = node[0];
  if (const std::optional<Shape> axes = node.setting("axes", 1); axes && !axes->empty())
    return x.squeeze(*axes);
  // Whether an unknown size is 1 shows only in the rank that the file declares.
  const int64_t sure = std::ranges::count(x.shape(), 1);
  const int64_t unsure = std::ranges::count(x.shape(), unknownSize);
  const bool allGo = node.declaredRank(0) == x.rank() - sure - unsure;
  const bool isSettled = allGo || node.declaredRank(0) == x.rank() - sure;
  Shape axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = isSettled ? x.extent(axis) : x.fixedExtent(axis);
    if (size == 1 || (size == unknownSize && allGo)) axes.push_back(axis);
  }
  return x.squeeze(axes);
}

Results unsqueeze(const Node& node) {
  const std::optional<Shape> axes = node.setting("axes", 1);
  node.require(axes.has_value(), "it names no axes");
  return node[0].unsqueeze(axes.value_or(Shape()));
}

Results transpose(const Node& node) {
  Shape reversed = iota(node[0].rank());
  std::ranges::reverse(reversed);
  return node[0].transpose(node.integers("perm", reversed));
}

Results tile(const Node& node) {
  const Term x = node[0], counts = node[1];
  const PartialInts entries = counts.knownEntries();
  if (entries == PartialInts(x.rank(), 1)) return x;
  if (llvm::is_contained(entries, 0)) return node.emitter().fill(x.sizes() * counts, x.dtype(), 0);
  return (x.dtype() == boolean ? x : x.wide()).apply(Op::tile, {{"reps", counts}}).cast(x.dtype());
}

/// MIL moves such blocks only in floats.
Term inBlocks(const Node& node, Op byDepth, Op byChannel, std::string_view factor) {
  const Term x = node[0];
  if (x.dtype() == int32) node.refuse("blocks of 32-bit or 64-bit integers");
  const Term floats = isFloat(x.dtype()) ? x : x.cast(fp32);
  const int64_t size = node.count("blocksize");
  const Term result = node.choice("mode", {"DCR", "CRD"}) == "DCR"
                          ? floats.apply(byDepth, {{"block_size", size}})
                          : floats.apply(byChannel, {{factor, size}});
  return result.cast(x.dtype());
}

}  // namespace

Operators shapeOperators() {
  static constexpr Operator all[] = {
      {.name = "Concat",
       .convert = [](const Node& n) -> Results { return concat(n.inputs(), n.integer("axis")); },
       .onlyMoves = true},
      {"DepthToSpace",
       [](const Node& n) -> Results {
         return inBlocks(n, Op::depth_to_space, Op::pixel_shuffle, "upscale_factor");
       },
       "Not for wide integers"},
      {"Expand", [](const Node& n) -> Results { return n[0].expand(n[1]); }},
      {"Flatten", flatten},
      {.name = "Identity",
       .convert = [](const Node& n) -> Results { return n[0]; },
       .onlyMoves = true},
      {.name = "Reshape", .convert = reshape, .onlyMoves = true},
      {"Shape", shapeOf},
      {"Size", sizeOf},
      {"SpaceToDepth",
       [](const Node& n) -> Results {
         return inBlocks(n, Op::space_to_depth, Op::pixel_unshuffle, "downscale_factor");
       },
       "Not for wide integers"},
      {.name = "Squeeze", .convert = squeeze, .onlyMoves = true},
      {"Tile", tile},
      {"Transpose", transpose},
      {.name = "Unsqueeze", .convert = unsqueeze, .onlyMoves = true},
  };
  return all;
}

}  // namespace milane::grammar::onnx
