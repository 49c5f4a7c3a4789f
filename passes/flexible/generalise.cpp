// Two functions are walked side by side. A size that differs becomes `?`, and a list of sizes that
// differs becomes one that needs no sizes, such as a reshape's -1, or else is computed in the run.
#include "ir/clone.h"
#include "ir/op_builder.h"
#include "ir/tensor/elements.h"
#include "passes/flexible/stand_ins.h"
#include "passes/rewrite/rewriter.h"
#include "passes/rewrite/selection.h"

namespace milane::passes {
namespace {

using namespace ir;

std::vector<Operation*> statementsOf(const Function& function) {
  std::vector<Operation*> ops;
  for (const Operation& op : function.body) {
    if (!op.is(Op::const_)) ops.push_back(const_cast<Operation*>(&op));
  }
  ops.push_back(const_cast<Operation*>(&function.body.terminator()));
  return ops;
}

class Generaliser {
 public:
  Generaliser(Function& first, const Symbols& symbols)
      : first_(first), symbols_(symbols), builder_(first.opset, first.body.terminator()) {}

  bool run(const Function& second) {
    const std::vector<Operation*> ours = statementsOf(first_), theirs = statementsOf(second);
    if (ours.size() != theirs.size()) return false;
    for (auto&& [a, b] : llvm::zip(first_.body.params(), second.body.params())) twins_[&b] = &a;
    for (auto&& [a, b] : llvm::zip(ours, theirs)) {
      if (!match(*a, *b)) return false;
    }
    // Only now, since matching a slice reads the sizes of its operand.
    for (const auto& [theirValue, ourValue] : twins_) {
      for (auto&& [size, other] : llvm::zip(ourValue->type.shape, theirValue->shape())) {
        if (size != other) size = unknownSize;
      }
    }
    for (const Fitted& fitted : fitted_) compute(fitted);
    removeDeadCode(first_);
    return true;
  }

 private:
  struct Fitted {
    Operand* operand;
    std::vector<Monomial> sizes{};
  };

  bool match(Operation& a, const Operation& b) {
    if (a.def() != b.def() || a.resultCount() != b.resultCount() ||
        llvm::size(a.operands()) != llvm::size(b.operands())) {
      return false;
    }
    llvm::SmallVector<std::pair<Operand*, const Operand*>> differing;
    for (auto&& [ours, theirs] : llvm::zip(a.operands(), b.operands())) {
      const Tensor* x = ours.value()->constant();
      const Tensor* y = theirs.value()->constant();
      if (ours.param != theirs.param) return false;
      if (!x || !y ? twins_.lookup(theirs.value()) == ours.value() : *x == *y) continue;
      if (!x || !y || x->dtype() != int32 || Type::of(*x) != Type::of(*y) ||
          rankOf(x->shape()) != 1)
        return false;
      differing.emplace_back(&ours, &theirs);
    }
    for (auto&& [ours, theirs] : llvm::zip(a.results(), b.results())) {
      if (ours.dtype() != theirs.dtype() || ours.rank() != theirs.rank()) return false;
      twins_[&theirs] = &ours;
    }
    builder_.moveBefore(a);
    return llvm::all_of(differing,
                        [&](const auto& pair) { return fit(*pair.first, *pair.second); });
  }

  bool fit(Operand& ours, const Operand& theirs) {
    Operation& op = ours.user();
    Shape a = ours.value()->constant()->values<int64_t>();
    Shape b = theirs.value()->constant()->values<int64_t>();
    const bool isSlice = op.isAmong({Op::slice_by_index, Op::slice_by_size});
    const int64_t differences = llvm::count_if(
        llvm::zip(a, b), [](auto pair) { return std::get<0>(pair) != std::get<1>(pair); });
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (a[i] == b[i]) continue;
      if (op.is(Op::reshape) && differences == 1 && !llvm::is_contained(a, -1)) a[i] = b[i] = -1;
      if (!isSlice || ours.param == "stride") continue;
      const int64_t fromEnd = a[i] - op.operand("x")->shape()[i];
      if (fromEnd != b[i] - theirs.user().operand("x")->shape()[i]) continue;
      if (ours.param == "size") {
        if (fromEnd == 0) a[i] = b[i] = -1;
      } else if (fromEnd < 0 || ours.param == "end") {
        a[i] = b[i] = fromEnd < 0 ? fromEnd : INT32_MAX;
      }
    }
    if (a == b) {
      ours.set(builder_.constant(intsTensor(a)));
      return true;
    }
    Shape second;
    for (const Symbol& symbol : symbols_) second.push_back(symbol.standIns[1]);
    Fitted& fitted = fitted_.emplace_back(Fitted{&ours});
    for (std::size_t i = 0; i < a.size(); ++i) {
      fitted.sizes.push_back(a[i] == b[i] ? Monomial{a[i]} : Monomial::of(a[i], symbols_));
      if (fitted.sizes.back().at(second) != b[i]) return false;
    }
    return op.def() && !op.def()->param(ours.param)->isConstant;
  }

  void compute(const Fitted& fitted) {
    builder_.moveBefore(fitted.operand->user());
    Values parts;
    for (const Monomial& size : fitted.sizes) {
      Value* product = builder_.constant(intsTensor(Shape{size.factor}));
      for (const std::size_t symbol : size.symbols) {
        product = builder_.create(Op::mul, {{"x", product}, {"y", sizeOf(symbols_[symbol])}});
      }
      parts.push_back(product);
    }
    fitted.operand->set(join(parts, 0, builder_));
  }

  Value* sizeOf(const Symbol& symbol) {
    const Symbol::Place& place = symbol.places.front();
    Value& input =
        *llvm::find_if(first_.body.params(), [&](const Value& v) { return v.name == place.input; });
    return takeRun(builder_.create(Op::shape, {{"x", &input}}), 0, {place.axis, 1}, builder_);
  }

  Function& first_;
  const Symbols& symbols_;
  OpBuilder builder_;
  /// From each value of the second function to that of the first.
  ValueMap twins_;
  std::vector<Fitted> fitted_;
};

}  // namespace

bool generalise(Function& first, const Function& second, const Symbols& symbols) {
  return Generaliser(first, symbols).run(second);
}

}  // namespace milane::passes
