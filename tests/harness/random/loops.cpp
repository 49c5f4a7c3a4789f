// Ops with nested blocks, recurrent layers, and what carries values along: lists and states.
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

Value* integer(Draft& d, int64_t number) {
  return d.constant(scalarTensor(int32, static_cast<double>(number)));
}

Value* emptyList(Draft& d, const Value& like, int64_t length) {
  return d.create(Op::make_list, {{"init_length", integer(d, d.chance(50) ? length : 1)},
                                  {"elem_shape", like.shape()},
                                  {"dtype", toString(like.dtype())}});
}

Value* readList(Draft& d, Value* list, int64_t length) {
  const auto highest = static_cast<double>(length - 1);
  if (d.chance(40)) {
    return d.create(Op::list_gather, {{"ls", list}, {"indices", d.noise(int32, {2}, 0, highest)}});
  }
  const Tensor index = d.tensor(int32, {}, 0, highest);
  return d.create(Op::list_read,
                  {{"ls", list}, {"index", d.chance(20) ? d.input(index) : d.constant(index)}});
}

/// A list is a value, so what is read from it before a write must not see that write.
Value* writtenList(Draft& d) {
  Value* x = d.real(1, 4);
  const int64_t length = d.between(1, 3);
  Value* list = emptyList(d, *x, length);
  const auto write = [&](Value* to, int64_t index) {
    return d.create(Op::list_write,
                    {{"ls", to},
                     {"index", integer(d, index)},
                     {"value", index == 0 && to == list ? x : d.variable(x->dtype(), x->shape())}});
  };
  for (const int64_t index : d.shuffled(iota(length))) list = write(list, index);
  Value* later = readList(d, write(list, d.below(length)), length);
  return d.binary(Op::sub, later, d.binary(Op::mul, readList(d, list, length), 0.5));
}

Value* collectingLoop(Draft& d) {
  Value* x = d.real(1, 4);
  Value* outer = d.variable(x->dtype(), x->shape());
  const int64_t trips = d.between(1, 3);
  const Tensor bound = scalarTensor(int32, static_cast<double>(trips));
  Value* end = d.chance(25) ? d.input(bound) : d.constant(bound);
  const Values carried{emptyList(d, *x, trips), x, integer(d, 0)};
  auto op = std::make_unique<Operation>("while_loop", d.opset(), Location());
  Block& condition = op->addBlock();
  Block& body = op->addBlock();
  for (Value* value : carried) {
    op->addOperand("loop_vars", value);
    for (Block* block : {&condition, &body}) block->addParam({}, value->type);
  }
  condition.addOutput({}, OpBuilder(d.opset(), condition.terminator())
                              .create(Op::less, {{"x", condition.param(2)}, {"y", end}}));
  OpBuilder inner(d.opset(), body.terminator());
  Value* next = fillBlock(d, body, body.param(1), outer);
  body.addOutput({},
                 inner.create(Op::list_write,
                              {{"ls", body.param(0)}, {"index", body.param(2)}, {"value", next}}));
  body.addOutput({}, next);
  body.addOutput({}, inner.create(Op::add, {{"x", body.param(2)}, {"y", scalarTensor(int32, 1)}}));
  return readList(d, insertWithResults(d, std::move(op)), trips);
}

/// Gives what the state held before the write, or after it, or both.
Value* updateState(Draft& d) {
  Value* x = d.real(1);
  Value* state = d.stateFor(*x);
  if (!state) return nullptr;
  const auto read = [&] { return d.create(Op::read_state, {{"input", state}}); };
  Value* before = read();
  Value* next = x;
  if (d.chance(40)) {
    next = d.commuted(Op::add, d.binary(Op::mul, before, 0.5), x);
  } else if (const int64_t axis = d.below(x->rank()); d.chance(50)) {
    Shape begin(x->rank(), 0), end = x->shape();
    end[axis] = (begin[axis] = d.below(end[axis])) + 1;
    Value* part = d.create(Op::slice_by_index, {{"x", x}, {"begin", begin}, {"end", end}});
    next = d.create(Op::slice_update,
                    {{"x", before}, {"update", part}, {"begin", begin}, {"end", end}});
  }
  const NamedArgument arguments[] = {{"input", state}, {"data", next}};
  if (d.chance(90)) d.createOp(Op::write_state, arguments);
  if (d.chance(40)) return before;
  return d.chance(50) ? read() : d.binary(Op::sub, read(), d.binary(Op::mul, before, 0.5));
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
  static constexpr Recipe recipes[] = {{2, cond},        {2, whileLoop},      {2, recurrent},
                                       {1, writtenList}, {1, collectingLoop}, {7, updateState}};
  return recipes;
}

}  // namespace milane::test::random
