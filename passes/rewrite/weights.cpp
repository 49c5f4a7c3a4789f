// A view of a `constexpr_*` op is the same op on views of its arguments, which may be compressed in
// their turn. What each argument needs depends only on its kind.
#include "passes/rewrite/weights.h"

#include <algorithm>
#include <map>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "ir/tensor/deferred.h"
#include "ir/tensor/kernels/compression.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::passes {
namespace {

using namespace ir;

/// Real chains have up to three ops. The limit bounds the work on any other.
constexpr int longestChain = 6;

enum class Kind : std::uint8_t {
  unchanged,  ///< It has nothing to do with the axes.
  blocks,     ///< Its first axes cut the data into equal blocks, which may be single elements.
  packed,     ///< Bytes that hold a few bits for each element.
  nonzero,    ///< A value for each 1 of the mask.
  alongAxis,  ///< A vector along `axis`.
  axis,       ///< It names an axis.
  shape,      ///< The result's shape.
};

Kind kindOf(const Operand& operand) {
  const OpDef& def = *operand.user().def();
  const std::string& param = operand.param;
  if (param == "shape") return Kind::shape;
  if (param == "axis" || param == "vector_axis") return Kind::axis;
  if (param.ends_with("nonzero_data")) return Kind::nonzero;
  if (def.param("shape")) return param == "lut" ? Kind::unchanged : Kind::packed;
  if (def.param("axis") && param != "quantized_data") {
    return operand.value()->rank() == 0 ? Kind::unchanged : Kind::alongAxis;
  }
  return param == "output_dtype" ? Kind::unchanged : Kind::blocks;
}

/// The operand that says where the elements of a sparse op lie.
const Operand& maskOf(const Operation& op) {
  return *llvm::find_if(op.operands(), [](const Operand& o) { return o.param.ends_with("mask"); });
}

/// The op whose two results are the mask and the nonzero values of `op`, if there is one.
Operation* sparseSource(const Operand& nonzero) {
  Operation* source = nonzero.value()->producer();
  const bool givesBoth = source && source->resultCount() == 2 &&
                         source->result(0) == maskOf(nonzero.user()).value() &&
                         source->result(1) == nonzero.value();
  return givesBoth ? source : nullptr;
}

/// The elements of a constant argument: if they are packed, in the shape of the op's result.
Tensor elementsOf(const Operand& operand) {
  const Tensor& stored = *operand.value()->constant();
  if (kindOf(operand) != Kind::packed) return stored;
  static const std::map<int64_t, DType> indexTypes{
      {2, DType::uint1},  {4, DType::uint2},   {16, DType::uint4},
      {64, DType::uint6}, {256, DType::uint8},
  };
  const Value* lut = operand.user().operand("lut");
  return Tensor::view(indexTypes.at(lut ? lut->shape()[0] : 2), operand.user().result()->shape(),
                      stored.bytes(), std::make_shared<Tensor>(stored));
}

/// Shares the data if `view` takes all of it, in order.
Tensor viewOf(const Tensor& x, const View& view) {
  Shape moved = view.order;
  std::erase_if(moved, [&](int64_t a) { return a == View::newAxis || view.count[a] == 1; });
  if (view.count == x.shape() && std::ranges::is_sorted(moved)) return x.reshaped(view.shape());
  Window box = Window::whole(x.shape());
  for (int64_t a = 0; a < rankOf(x.shape()); ++a) box.slice(a, view.first[a], view.count[a]);
  return extract(x, {permuted(box.shape, moved), permuted(box.strides, moved), box.offset})
      .reshaped(view.shape());
}

/// The blocks that `view` of a tensor of shape `sizes` covers, if they stay equal. Further axes of
/// `blocks` are kept whole.
std::optional<View> blocksUnder(View view, const Shape& sizes, const Shape& blocks) {
  for (int64_t a = 0; a < rankOf(sizes); ++a) {
    const int64_t length = sizes[a] / blocks[a];
    const int64_t first = view.first[a] / length;
    const int64_t count = (view.first[a] + view.count[a] - 1) / length - first + 1;
    if (count > 1 && count * length != view.count[a]) return std::nullopt;
    view.first[a] = first;
    view.count[a] = count;
  }
  for (int64_t a = rankOf(sizes); a < rankOf(blocks); ++a) {
    view.first.push_back(0);
    view.count.push_back(blocks[a]);
    view.order.push_back(a);
  }
  return view;
}

/// A compressed op, and what a view of its first result means for its arguments.
class Rearrangement {
 public:
  Rearrangement(const Operation& op, const View& view) : op_(op), view_(view) {}

  bool isPossible(int depth) const {
    if (!op_.def() || !op_.def()->isCompressed || op_.opset || depth > longestChain) return false;
    const auto isSettled = [](const Operand& operand) {
      const Kind kind = kindOf(operand);
      const bool isRead = kind == Kind::packed || kind == Kind::axis || kind == Kind::shape;
      return elementCount(operand.value()->shape()) >= 0 &&
             (!isRead || operand.value()->constant());
    };
    if (elementCount(sizes()) <= 0 || !llvm::all_of(op_.operands(), isSettled)) return false;
    if (view_.order.empty() && !op_.is(Op::constexpr_cast)) return false;
    if (const Value* lut = op_.operand("lut"); lut && op_.operand("vector_axis")) {
      const int64_t length = lut->shape().back();
      if (view_.first[axis()] % length != 0 || view_.count[axis()] % length != 0) return false;
    }
    return llvm::all_of(op_.operands(), [&](const Operand& o) { return allows(o, depth); });
  }

  Operation& build(OpBuilder& builder) const {
    std::vector<NamedArgument> arguments;
    Operation* source = nullptr;
    for (const Operand& operand : op_.operands()) {
      if (kindOf(operand) != Kind::nonzero || !sparseSource(operand)) continue;
      source = &Rearrangement(*sparseSource(operand), *viewFor(operand)).build(builder);
    }
    for (const Operand& operand : op_.operands()) {
      if (source && (kindOf(operand) == Kind::nonzero || &operand == &maskOf(op_))) {
        arguments.emplace_back(operand.param, source->result(kindOf(operand) == Kind::nonzero));
      } else {
        arguments.push_back(argumentFor(operand, builder));
      }
    }
    return builder.createOp(op_.kind(), arguments);
  }

 private:
  const Shape& sizes() const { return op_.result()->shape(); }

  int64_t axis() const {
    return StaticCall(op_).axis(op_.operand("axis") ? "axis" : "vector_axis", rankOf(sizes()));
  }

  /// Where `axis()` goes, unless the view drops it.
  std::optional<int64_t> movedAxis() const {
    const auto place = std::ranges::find(view_.order, axis());
    return place == view_.order.end() ? std::nullopt : std::optional(place - view_.order.begin());
  }

  /// For nonzero values, the view of their mask.
  std::optional<View> viewFor(const Operand& operand) const {
    switch (kindOf(operand)) {
      case Kind::blocks: return blocksUnder(view_, sizes(), operand.value()->shape());
      case Kind::nonzero: return viewFor(maskOf(op_));
      case Kind::alongAxis:
        return View{{view_.first[axis()]}, {view_.count[axis()]}, Shape(movedAxis() ? 1 : 0)};
      default: return view_;
    }
  }

  bool allows(const Operand& operand, int depth) const {
    const Kind kind = kindOf(operand);
    if (kind != Kind::blocks && kind != Kind::alongAxis && kind != Kind::nonzero) return true;
    const Value& value = *operand.value();
    const std::optional<View> view = viewFor(operand);
    if (!view || rankOf(view->order) > limits::rank) return false;
    if (kind == Kind::nonzero) {
      if (sparseSource(operand)) return true;  // The mask answers for both.
      return value.constant() && maskOf(op_).value()->constant() &&
             countOnes(elementsOf(maskOf(op_))) == value.constant()->size();
    }
    const Operation* source = value.producer();
    return value.constant() || (source && source->result() == &value &&
                                Rearrangement(*source, *view).isPossible(depth + 1));
  }

  NamedArgument argumentFor(const Operand& operand, OpBuilder& builder) const {
    const std::string& param = operand.param;
    Value& value = *operand.value();
    switch (kindOf(operand)) {
      case Kind::unchanged: return {param, &value};
      case Kind::shape: return {param, intsTensor(view_.shape()).to(value.dtype())};
      case Kind::axis: return {param, movedAxis().value_or(0)};
      case Kind::packed: return {param, rawBytesOf(viewOf(elementsOf(operand), view_))};
      case Kind::nonzero: {
        const Tensor mask = elementsOf(maskOf(op_));
        const View view = *viewFor(operand);
        const Tensor moved = viewOf(mask, view);
        if (moved.bytes().data() == mask.bytes().data()) return {param, &value};
        const Tensor dense = viewOf(spreadOver(*value.constant(), mask), view);
        return {param, keptBy(dense, moved).to(value.dtype())};
      }
      default: return {param, rearrange(value, *viewFor(operand), builder)};
    }
  }

  const Operation& op_;
  const View& view_;
};

}  // namespace

View View::whole(const Shape& shape) { return {Shape(shape.size()), shape, iota(rankOf(shape))}; }

View View::movingUnits(const Shape& from, const Shape& to) {
  View view{Shape(from.size()), from, {}};
  int64_t next = 0;
  for (const int64_t size : to) {
    while (size != 1 && from[next] == 1) ++next;
    view.order.push_back(size == 1 ? newAxis : next++);
  }
  return view;
}

Shape View::shape() const {
  Shape sizes;
  for (const int64_t axis : order) sizes.push_back(axis == newAxis ? 1 : count[axis]);
  return sizes;
}

bool canRearrange(const Value& value) {
  // Most compressed forms have no scalars, which a weight of one element could become.
  return value.constant() ||
         (elementCount(value.shape()) > 1 && canRearrange(value, View::whole(value.shape())));
}

bool canRearrange(const Value& value, const View& view) {
  if (elementCount(view.count) <= 0) return false;
  const Operation* op = value.producer();
  return value.constant() ||
         (op && op->resultCount() == 1 && Rearrangement(*op, view).isPossible(1));
}

Value* rearrange(Value& value, const View& view, OpBuilder& builder) {
  if (const Tensor* tensor = value.constant())
    return builder.constant(viewOf(defer(*tensor), view));
  return Rearrangement(*value.producer(), view).build(builder).result();
}

}  // namespace milane::passes
