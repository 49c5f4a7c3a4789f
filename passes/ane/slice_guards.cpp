#include "passes/ane/slice_guards.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "passes/analysis/bounds.h"
#include "passes/ane/support.h"
#include "target/sim/methods.h"

namespace milane::passes {

namespace sim = target::sim;

bool guardSlices(Function& function, PassContext& context) {
  if (!sim::sliceOverflows(context.target)) return false;
  constexpr double factor = 16;
  std::vector<Operation*> slices;
  Bounds bounds;
  for (Operation& op : function.body) {
    const bool cuts = op.is(Op::slice_by_index) || op.is(Op::slice_by_size) || op.is(Op::split) ||
                      op.is(Op::crop);
    if (!cuts || op.result()->dtype() != fp16) continue;
    const Value& x = *op.operand("x");
    const bool narrows =
        x.rank() > 0 && (op.result()->rank() != x.rank() ||
                         op.result()->shape().back() != x.shape().back() || op.operand("stride"));
    if (narrows && !isStoredConstant(x.producer()) && fitsAne(op, context.target) &&
        llvm::is_contained(sim::startsInsideLastAxis(StaticCall(op)), true) &&
        bounds.of(x) > sim::sliceCeiling) {
      slices.push_back(&op);
    }
  }
  OpBuilder builder(function.opset, function.body.terminator());
  llvm::DenseMap<Value*, Value*> smaller;
  for (Operation* op : slices) {
    Value* x = op->operand("x");
    builder.moveBefore(*op);
    if (smaller.count(x) == 0) smaller[x] = builder.create(Op::mul, {{"x", x}, {"y", 1 / factor}});
    op->setOperand("x", smaller[x]);
    builder.moveBefore(function.body.next(*op));
    builder.location = op->location;
    for (Value& result : op->results()) {
      const llvm::SmallVector<Operand*> uses(llvm::make_pointer_range(result.uses()));
      Value* restored = builder.create(Op::mul, {{"x", &result}, {"y", factor}});
      restored->name = std::exchange(result.name, {});
      for (Operand* use : uses) use->set(restored);
      smaller[restored] = &result;
    }
  }
  if (!slices.empty()) removeDeadCode(function);
  return !slices.empty();
}

}  // namespace milane::passes
