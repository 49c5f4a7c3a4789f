#include "passes/ane/positions.h"

#include "ir/eval/known_values.h"
#include "ir/op_builder.h"
#include "ir/ops/per_axis.h"
#include "ir/ops/slicing.h"
#include "ir/tensor/kernels/strided.h"
#include "passes/vocabulary.h"

namespace milane::passes {
namespace {

/// For each axis, whether a bound on it is unknown.
std::vector<bool> runTimeAxesOf(const Call& call) {
  const PartialInts begin = entriesPerAxis(call, "begin");
  std::vector<bool> axes;
  for (const auto& entry : begin) axes.push_back(!entry);
  if (!call.op().is(Op::slice_update)) return axes;
  const PartialInts end = entriesPerAxis(call, "end");
  const Shape ignoresBegin = call.integers("begin_mask"), ignoresEnd = call.integers("end_mask");
  for (std::size_t i = 0; i < axes.size(); ++i)
    axes[i] = (axes[i] && !ignoresBegin[i]) || (!end[i] && !ignoresEnd[i]);
  return axes;
}

/// The size of the slice on each axis of `x`.
Shape boxOf(const Call& call) {
  if (!call.op().is(Op::slice_update)) return call.op().result()->shape();
  Shape box;
  auto size = call.shape("update").begin();
  for (const int64_t isSqueezed : call.integers("squeeze_mask"))
    box.push_back(isSqueezed ? 1 : *size++);
  return box;
}

/// The same op on a line as long as `axis` fails as the original would, and shows where it starts.
Value* firstIndexOn(const Call& call, int64_t axis, int64_t count, OpBuilder& builder) {
  const Operation& op = call.op();
  const int64_t size = call.shape("x")[axis];
  const auto bound = [&](std::string_view param) {
    return builder.create(Op::slice_by_size,
                          {{"x", op.operand(param)}, {"begin", Shape{axis}}, {"size", Shape{1}}});
  };
  if (op.is(Op::slice_by_size)) {
    Value* indices = builder.create(
        Op::slice_by_size,
        {{"x", intsTensor(iota(size))}, {"begin", bound("begin")}, {"size", Shape{count}}});
    return builder.create(Op::reduce_min, {{"x", indices}, {"keep_dims", true}});
  }
  const auto flag = [&](std::string_view param) {
    return intsTensor(Shape{call.integers(param)[axis]}).to(boolean);
  };
  const Shape part = call.integers("squeeze_mask")[axis] ? Shape() : Shape{count};
  Value* marked =
      builder.create(Op::slice_update, {{"x", Tensor::zeros(fp32, {size})},
                                        {"update", broadcastTo(scalarTensor(fp32, 1), part)},
                                        {"begin", bound("begin")},
                                        {"end", bound("end")},
                                        {"begin_mask", flag("begin_mask")},
                                        {"end_mask", flag("end_mask")},
                                        {"squeeze_mask", flag("squeeze_mask")}});
  return builder.create(Op::reduce_argmax, {{"x", marked}, {"keep_dims", true}});
}

/// Remembers what it makes, but for constants.
class ListingBuilder : public OpBuilder {
 public:
  using OpBuilder::OpBuilder;
  std::vector<const Operation*> made;

 private:
  void inserted(Operation& op) override {
    if (!op.is(Op::const_)) made.push_back(&op);
  }
};

}  // namespace

bool hasRunTimePosition(const Operation& op) {
  if (!op.isAmong({Op::slice_update, Op::slice_by_size}) || op.result()->dtype() != fp16 ||
      !isStatic(op.result()->shape()) || !isStatic(op.operand("x")->shape()) ||
      op.operand("begin")->dtype() != int32) {
    return false;
  }
  const StaticCall call(op);
  if (op.is(Op::slice_update) &&
      (!isStatic(call.shape("update")) || call.integers("stride") != Shape(call.rank("x"), 1))) {
    return false;
  }
  return elementCount(boxOf(call)) > 0 && llvm::is_contained(runTimeAxesOf(call), true);
}

std::vector<const Operation*> givePositions(Function& function, Operation& op) {
  const StaticCall call(op);
  const bool updates = op.is(Op::slice_update);
  const Cuts cuts = updates ? cutsByIndex(call) : cutsBySize(call);
  const Shape box = boxOf(call);
  const std::vector<bool> isRunTime = runTimeAxesOf(call);
  OpBuilder onCpu(function.opset, op);
  ListingBuilder onAne(function.opset, op);
  onCpu.location = onAne.location = op.location;

  std::vector<NamedArgument> begin{{"axis", 0}, {"interleave", false}}, end = begin;
  for (int64_t axis = 0; axis < rankOf(box); ++axis) {
    if (!isRunTime[axis]) {
      begin.emplace_back("values", Shape{cuts[axis].first});
      end.emplace_back("values", Shape{cuts[axis].first + box[axis]});
      continue;
    }
    Value* first = firstIndexOn(call, axis, box[axis], onCpu);
    begin.emplace_back("values", first);
    if (updates)
      end.emplace_back("values", onAne.create(Op::add, {{"x", first}, {"y", Shape{box[axis]}}}));
  }
  std::vector<NamedArgument> arguments{{"x", op.operand("x")},
                                       {"begin", onAne.createOp(Op::concat, begin).result()}};
  if (updates) {
    arguments.emplace_back("end", onAne.createOp(Op::concat, end).result());
    arguments.emplace_back("update", onAne.reshape(op.operand("update"), box));
    arguments.emplace_back("stride", Shape(box.size(), 1));
    for (const std::string_view mask : {"begin_mask", "end_mask", "squeeze_mask"})
      arguments.emplace_back(mask, Tensor::zeros(boolean, {rankOf(box)}));
  } else {
    arguments.emplace_back("size", box);
  }
  Value* result = onAne.createOp(op.kind(), arguments).result();
  result->name = op.result()->name;
  op.result()->replaceAllUsesWith(result);
  function.body.remove(op);
  return onAne.made;
}

}  // namespace milane::passes
