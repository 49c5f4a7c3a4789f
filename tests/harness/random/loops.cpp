// Ops with nested blocks, and recurrent layers.
#include "harness/random/recipes.h"
#include "ir/eval/known_values.h"

namespace milane::test::random {
namespace {

using namespace ir;

/// Fills `block` with a few ops that have no jump, and returns a value of the type of `x`. They use
/// values of the enclosing block, and give the passes something to do.
Value* fillBlock(Draft& d, Block& block, Value* x, Value* outer) {
  OpBuilder inner(d.opset(), block.terminator());
  for (int64_t count = d.below(4); count > 0; --count) {
    const int64_t form = d.below(4);
    if (form == 0) {
      x = inner.create(d.pick({Op::tanh, Op::relu, Op::identity}), {{"x", x}});
    } else if (form == 1) {
      x = inner.create(Op::mul, {{"x", x}, {"y", scalarTensor(x->dtype(), d.pick({1.0, -0.5}))}});
    } else if (form == 2) {
      x = inner.create(d.pick({Op::add, Op::sub}), {{"x", x}, {"y", outer}});
    } else {
      const Shape shape = x->shape();
      x = inner.reshape(inner.transpose(x, d.shuffled(iota(x->rank()))), shape);
    }
  }
  return x;
}

Value* insertWithResults(Draft& d, std::unique_ptr<Operation> op) {
  const Types types = StaticCall(*op).infer();
  for (const Type& type : types) op->addResult({}, type);
  return d.insert(std::move(op)).result();
}

Value* cond(Draft& d) {
  Value* x = d.real();
  Value* outer = d.variable(x->dtype(), x->shape());
  Value* pred = d.noise(boolean, {});
  if (d.chance(70))
    pred = d.binary(Op::greater, x->rank() > 0 ? d.unary(Op::reduce_mean, x) : x, 0.1);
  auto op = std::make_unique<Operation>("cond", d.opset(), Location());
  op->addOperand("pred", pred);
  for (int branch = 0; branch < 2; ++branch) {
    Block& block = op->addBlock();
    block.addOutput({}, fillBlock(d, block, x, outer));
    std::swap(x, outer);
  }
  return insertWithResults(d, std::move(op));
}

Value* whileLoop(Draft& d) {
  Value* x = d.real();
  Value* outer = d.variable(x->dtype(), x->shape());
  Value* start = d.constant(scalarTensor(int32, 0));
  auto op = std::make_unique<Operation>("while_loop", d.opset(), Location());
  op->addOperand("loop_vars", x);
  op->addOperand("loop_vars", start);
  const auto addBlock = [&]() -> Block& {
    Block& block = op->addBlock();
    block.addParam("carried", x->type);
    block.addParam("turn", start->type);
    return block;
  };
  const auto onTurn = [&](Block& block, Op kind, int64_t number) {
    return OpBuilder(d.opset(), block.terminator())
        .create(kind,
                {{"x", block.param(1)}, {"y", scalarTensor(int32, static_cast<double>(number))}});
  };
  Block& condition = addBlock();
  condition.addOutput({}, onTurn(condition, Op::less, d.below(4)));
  Block& body = addBlock();
  body.addOutput({}, fillBlock(d, body, body.param(0), outer));
  body.addOutput({}, onTurn(body, Op::add, 1));
  return insertWithResults(d, std::move(op));
}

Value* recurrent(Draft& d) {
  Value* x = d.real(3, 3);
  const DType dtype = x->dtype();
  const bool isLstm = d.chance(50);
  const int64_t hidden = d.between(1, 3);
  const int64_t rows = (isLstm ? 4 : 3) * hidden;
  const Shape state{x->shape()[1], hidden};
  return d.create(isLstm ? Op::lstm : Op::gru,
                  {{"x", x},
                   {"initial_h", d.variable(dtype, state)},
                   {"initial_c", isLstm ? d.noise(dtype, state) : nullptr},
                   {"weight_ih", d.noise(dtype, {rows, x->shape()[2]}, -0.7, 0.7)},
                   {"weight_hh", d.noise(dtype, {rows, hidden}, -0.7, 0.7)},
                   {"bias", d.maybe(d.noise(dtype, {rows}))},
                   {"direction", d.pick({"forward", "reverse"})},
                   d.flag("output_sequence", d.chance(60))});
}

}  // namespace

std::span<const Recipe> loopRecipes() {
  static constexpr Recipe recipes[] = {{2, cond}, {2, whileLoop}, {2, recurrent}};
  return recipes;
}

}  // namespace milane::test::random
