// A function climbs one opset at a time, so each rewrite knows just two definitions of its op. None
// changes rounding.
#include "passes/opset_raising.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <llvm/ADT/SmallPtrSet.h>

#include "ir/eval/known_values.h"
#include "ir/op_builder.h"
#include "ir/schema/op_table.h"
#include "ir/schema/signature.h"
#include "support/diagnostics.h"

namespace milane::passes {
namespace {

using namespace ir;

[[noreturn]] void refuseRaising(const Operation& op, Opset opset, std::string_view cause) {
  fail(op.location, Code::unknownOpset, "{} cannot keep its meaning in {}: {}", op.name(),
       nameOf(opset), cause);
}

/// Takes an op that has the earlier definition. Either adapts its operands to the builder's opset
/// and returns null, or returns what replaces its one result.
using RevisionRewrite = Value* (*)(Operation&, OpBuilder&);

bool givesPositions(const Value& value) {
  const Operation* producer = value.producer();
  if (!producer) return false;
  return producer->isAmong({Op::argsort, Op::non_zero, Op::reduce_argmax, Op::reduce_argmin}) ||
         (producer->is(Op::topk) && &value != producer->result());
}

/// i -> select(i < 0, i + size, i), since an index no longer counts from the end.
Value* wrapNegativeIndices(Operation& op, OpBuilder& builder) {
  Value* indices = op.operand("indices");
  if (indices->dtype() == DType::uint16 || givesPositions(*indices)) return nullptr;
  const StaticCall call(op);
  const bool isKnown = call.isKnown("indices");
  Shape known = isKnown ? call.integers("indices") : Shape();
  if (isKnown && std::ranges::none_of(known, [](int64_t i) { return i < 0; })) return nullptr;

  // Coordinates take turns to name several axes.
  Value* table = op.operand(op.def()->params.front().name);
  const bool areCoordinates = !call.has("axis");
  const int64_t depth = areCoordinates ? indices->shape().back() : 1;
  if (depth == unknownSize) {
    refuseRaising(op, builder.opset(), "'indices' may be negative, and its last size is not fixed");
  }
  const int64_t first = !areCoordinates          ? call.axis("axis", table->rank())
                        : call.has("batch_dims") ? call.integer("batch_dims")
                                                 : 0;
  Shape axes = iota(depth);
  for (int64_t& axis : axes) axis += first;
  const Shape sizes(table->shape().begin() + first, table->shape().begin() + first + depth);
  const auto perAxis = [&](const Shape& entries) {
    return Tensor(areCoordinates ? Shape{depth} : Shape{}, entries).to(int32);
  };

  if (isKnown && isStatic(sizes)) {
    for (std::size_t i = 0; i < known.size(); ++i) {
      if (known[i] < 0) known[i] += sizes[i % sizes.size()];
    }
    op.setOperand("indices",
                  builder.constant(Tensor(call.tensor("indices").shape(), known).to(int32)));
    return nullptr;
  }
  Value* size = isStatic(sizes)
                    ? builder.constant(perAxis(sizes))
                    : builder.create(Op::gather, {{"x", builder.create(Op::shape, {{"x", table}})},
                                                  {"indices", perAxis(axes)}});
  indices = builder.cast(indices, int32);
  Value* isNegative = builder.create(Op::less, {{"x", indices}, {"y", int64_t{0}}});
  Value* wrapped = builder.create(Op::add, {{"x", indices}, {"y", size}});
  op.setOperand("indices",
                builder.create(Op::select, {{"cond", isNegative}, {"a", wrapped}, {"b", indices}}));
  return nullptr;
}

/// clip -> minimum(maximum(x, alpha), beta), unless alpha < beta, which is now required.
Value* splitUnorderedClip(Operation& op, OpBuilder& builder) {
  const StaticCall call(op);
  if (call.real("alpha") < call.real("beta")) return nullptr;
  Value* above = builder.create(Op::maximum, {{"x", op.operand("x")}, {"y", op.operand("alpha")}});
  return builder.create(Op::minimum, {{"x", above}, {"y", op.operand("beta")}});
}

/// `roi` -> `boxes` and `box_indices`. The result gets back its axis of images.
Value* separateBoxes(Operation& op, OpBuilder& builder) {
  Value* roi = op.operand("roi");
  const int64_t count = roi->shape()[0];
  const int64_t length = roi->shape()[2];
  const int64_t images = length == 5 ? 1 : op.operand("x")->shape()[0];
  if (length != 5 && !isStatic(Shape{count, length, images})) {
    refuseRaising(op, builder.opset(),
                  "each box must name its image there, and the number of boxes or images is not "
                  "fixed");
  }
  Value* rows = builder.create(Op::reshape, {{"x", roi}, {"shape", Shape{-1, length}}});
  std::vector<NamedArgument> arguments;
  if (length == 5) {
    const auto columns = [&](int64_t begin, int64_t size) {
      return builder.create(Op::slice_by_size,
                            {{"x", rows}, {"begin", Shape{0, begin}}, {"size", Shape{-1, size}}});
    };
    Value* named = builder.create(Op::squeeze, {{"x", columns(0, 1)}, {"axes", Shape{1}}});
    arguments = {{"box_indices", builder.cast(named, int32)}, {"boxes", columns(1, 4)}};
  } else {
    if (const auto reason = exceededLimit(Shape{count, images, 4})) {
      refuseRaising(op, builder.opset(), "with a box for each image, the " + *reason);
    }
    if (images > 1) rows = builder.create(Op::tile, {{"x", rows}, {"reps", Shape{1, images}}});
    Shape turns = iota(count * images);
    for (int64_t& image : turns) image %= images;
    arguments = {{"box_indices", Tensor({count * images}, turns).to(int32)},
                 {"boxes", builder.reshape(rows, {count * images, 4})}};
  }
  for (const Operand& operand : op.operands()) {
    if (operand.param != "roi") arguments.emplace_back(operand.param, operand.value());
  }
  Value* crops = builder.createOp(Op::crop_resize, arguments).result();
  if (images == 1) return builder.create(Op::expand_dims, {{"x", crops}, {"axes", Shape{1}}});
  // An unknown number of channels is -1, which `reshape` works out.
  Shape shape = crops->shape();
  shape[0] = images;
  shape.insert(shape.begin(), count);
  return builder.create(Op::reshape, {{"x", crops}, {"shape", shape}});
}

Value* refuseSuppression(Operation& op, OpBuilder& builder) {
  refuseRaising(op, builder.opset(), "there it has no 'score_threshold', and does not count boxes");
}

/// The bytes of `param`, with `shape` beside them -> the same bytes as a tensor of `dtype`.
void giveBitsTheirShape(Operation& op, OpBuilder& builder, std::string_view param, DType dtype) {
  const StaticCall call(op);
  const auto packed = std::make_shared<Tensor>(call.tensor(param));
  Value* shaped =
      builder.constant(Tensor::view(dtype, call.integers("shape"), packed->bytes(), packed));
  op.setOperand(param, shaped);
  op.removeOperand("shape");
}

/// The palette becomes that of a single block, with entries of length 1.
Value* reshapePalette(Operation& op, OpBuilder& builder) {
  const Tensor lut = StaticCall(op).tensor("lut");
  const int bits = std::countr_zero(static_cast<std::uint64_t>(lut.size()));
  giveBitsTheirShape(op, builder, "indices", parseDType(fmt::format("uint{}", bits)).value());
  Shape shape(op.result()->rank(), 1);
  shape.insert(shape.end(), {lut.size(), 1});
  op.setOperand("lut", builder.constant(lut.reshaped(shape)));
  return nullptr;
}

Value* reshapeSparseMask(Operation& op, OpBuilder& builder) {
  giveBitsTheirShape(op, builder, "mask", DType::uint1);
  return nullptr;
}

struct Revision {
  Opset opset;
  std::vector<Op> ops;
  /// Null if they only take more: other types, other values, or a parameter that may be left out.
  RevisionRewrite rewrite = nullptr;
};

const Revision* revisionOf(const OpDef& def) {
  using enum Op;
  static const Revision revisions[] = {
      {Opset::ios16,
       {avg_pool, conv, conv_quantized, crop_resize, gather, gather_along_axis, gather_nd, l2_pool,
        max_pool, resample, topk, upsample_bilinear}},

      {Opset::ios17,
       {clamped_relu, elu, leaky_relu, linear_activation, prelu, scaled_tanh, sigmoid_hard,
        softplus_parametric, thresholded_relu}},
      {Opset::ios17, {cast, inverse, log, rsqrt, reduce_argmax, reduce_argmin, resample, topk}},
      {Opset::ios17, {conv, conv_transpose, linear, matmul, gru, lstm, rnn}},
      {Opset::ios17, {batch_norm, instance_norm, l2_norm, layer_norm, local_response_norm}},
      {Opset::ios17,
       {concat, expand_dims, reshape, reshape_like, reverse, reverse_sequence, slice_by_index,
        slice_by_size, sliding_windows, squeeze, transpose}},
      {Opset::ios17,
       {gather, gather_along_axis, gather_nd, scatter, scatter_along_axis, scatter_nd},
       wrapNegativeIndices},
      {Opset::ios17, {clip}, splitUnorderedClip},
      {Opset::ios17, {crop_resize}, separateBoxes},
      {Opset::ios17, {non_maximum_suppression}, refuseSuppression},

      {Opset::ios18, {constexpr_cast, gru}},
      {Opset::ios18, {constexpr_lut_to_dense}, reshapePalette},
      {Opset::ios18, {constexpr_sparse_to_dense}, reshapeSparseMask},
  };
  for (const Revision& revision : revisions) {
    if (revision.opset == def.since && llvm::is_contained(revision.ops, def.kind)) return &revision;
  }
  return nullptr;
}

/// Puts a copy of `op` that has the definition `later` before it, and gives that its uses.
void redefine(Operation& op, const OpDef& later, OpBuilder& builder) {
  Operation& copy = builder.insert(std::make_unique<Operation>(op.name(), &later, op.location));
  copy.attributes = std::move(op.attributes);
  copy.pin = op.pin;
  for (const Operand& operand : op.operands()) {
    Operand& added = copy.addOperand(operand.param, operand.value());
    added.location = operand.location;
    added.asAttribute = operand.asAttribute && later.takesAttributes;
  }
  for (Value& result : op.results()) {
    result.replaceAllUsesWith(copy.addResult(result.name, result.type, result.location));
  }
  try {
    checkSignature(StaticCall(copy));
  } catch (const Error& error) {
    refuseRaising(op, later.since, error.diagnostics().front().message);
  }
}

void revise(Operation& op, const OpDef& later) {
  const Revision* revision = revisionOf(later);
  if (!revision) refuseRaising(op, later.since, "its definition there is another");
  llvm::SmallPtrSet<Operation*, 4> constants;
  for (const Operand& operand : op.operands()) {
    if (Operation* constant = operand.value()->producer(Op::const_)) constants.insert(constant);
  }

  OpBuilder builder(later.since, op);
  builder.location = op.location;
  Value* replacement = nullptr;
  try {
    if (revision->rewrite) replacement = revision->rewrite(op, builder);
  } catch (const NotKnown&) {
    refuseRaising(op, later.since, "that takes the values of its constants, which are not known");
  }
  if (replacement) {
    replacement->name = op.result()->name;
    replacement->type = op.result()->type;
    op.result()->replaceAllUsesWith(replacement);
  } else {
    redefine(op, later, builder);
  }

  op.parent()->remove(op);
  // A weight that was replaced would otherwise be written twice.
  for (Operation* constant : constants) {
    if (constant->result()->isUnused()) constant->parent()->remove(*constant);
  }
}

}  // namespace

bool knowsRevision(const OpDef& revision) { return revisionOf(revision) != nullptr; }

void raiseOpset(Function& function, Opset opset) {
  while (function.opset < opset) {
    const auto next = static_cast<Opset>(static_cast<int>(function.opset) + 1);
    std::vector<std::pair<Operation*, const OpDef*>> revised;
    function.body.walk([&](Operation& op) {
      if (op.opset) return;
      if (!op.def()) refuseRaising(op, opset, "milane does not know the op");
      const OpDef* later = OpTable::get().find(op.kind(), next);
      if (later != op.def()) revised.emplace_back(&op, later);
    });
    for (const auto& [op, later] : revised) revise(*op, *later);
    function.opset = next;
  }
}

}  // namespace milane::passes
