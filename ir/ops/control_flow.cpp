// Ops that choose or repeat their nested blocks.
#include "ir/operation.h"
#include "ir/schema/call.h"
#include "ir/schema/op_table.h"

namespace milane::ir {
namespace {

/// A run may hold fp16 values as fp32, inside a block as well as outside.
Type heldType(const Call& call, Type type) {
  type.dtype = call.environment().heldAs(type.dtype);
  return type;
}

Types paramTypes(const Call& call, const Block& block) {
  Types types;
  for (const Value& param : block.params()) types.push_back(heldType(call, param.type));
  return types;
}

Types outputTypes(const Call& call, const Block& block) {
  Types types;
  for (const Operand& output : block.outputs())
    types.push_back(heldType(call, output.value()->type));
  return types;
}

/// What is true of both of two compatible types.
Type commonType(Type a, const Type& b) {
  if (!a.isTensor()) return a;
  for (int64_t axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] != b.shape[axis]) a.shape[axis] = unknownSize;
  }
  return a;
}

/// `has` and `needs` complete "the body gives 2 values, but 'loop_vars' has 3".
void requireSameTypes(const Call& call, std::string_view has, const Types& actual,
                      std::string_view needs, const Types& expected) {
  if (actual.size() != expected.size()) {
    call.fail({}, Code::badBlock, "{} {}, but {} {}", has, countOf(std::ssize(actual), "value"),
              needs, expected.size());
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (compatible(actual[i], expected[i])) continue;
    call.fail({}, Code::badBlock, "as value {}, {} {}, but {} {}", i + 1, has, actual[i], needs,
              expected[i]);
  }
}

bool isSingle(const Type& type) { return compatible(elementCount(type.shape), 1); }

Types inferCond(const Call& call) {
  if (!isSingle(call.type("pred"))) {
    call.fail("pred", Code::shapeMismatch, "'pred' must be a single value, but has shape {}",
              shapeText(call.shape("pred")));
  }
  for (const Block& branch : call.op().blocks()) {
    requireSameTypes(call, "a branch takes", paramTypes(call, branch), "it is passed", {});
  }
  Types results = outputTypes(call, call.op().block(0));
  const Types others = outputTypes(call, call.op().block(1));
  requireSameTypes(call, "the first branch gives", results, "the second gives", others);
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = commonType(results[i], others[i]);
  return results;
}

Data evaluateCond(const Call& call) { return call.runBlock(call.flag("pred") ? 0 : 1, {}); }

Types inferWhileLoop(const Call& call) {
  const Block& condition = call.op().block(0);
  const Block& body = call.op().block(1);
  Types results;
  for (int64_t i = 0; i < call.count("loop_vars"); ++i)
    results.push_back(call.type("loop_vars", i));
  requireSameTypes(call, "the condition takes", paramTypes(call, condition), "'loop_vars' has",
                   results);
  requireSameTypes(call, "the body takes", paramTypes(call, body), "'loop_vars' has", results);
  const Types next = outputTypes(call, body);
  requireSameTypes(call, "the body gives", next, "it takes", paramTypes(call, body));
  requireSameTypes(call, "the body gives", next, "the condition takes",
                   paramTypes(call, condition));

  const Types verdict = outputTypes(call, condition);
  if (verdict.size() != 1 || !verdict[0].isTensor() || verdict[0].dtype != boolean ||
      !isSingle(verdict[0])) {
    call.fail({}, Code::badBlock, "the condition must give a single bool, but gives {}",
              verdict.size() == 1 ? verdict[0].text() : countOf(std::ssize(verdict), "value"));
  }
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = commonType(results[i], next[i]);
  return results;
}

Data evaluateWhileLoop(const Call& call) {
  Data values;
  for (int64_t i = 0; i < call.count("loop_vars"); ++i)
    values.push_back(call.datum("loop_vars", i));
  while (true) {
    const Tensor verdict = std::get<Tensor>(call.runBlock(0, values).front());
    if (verdict.size() != 1) {
      call.fail({}, Code::badBlock, "the condition must give a single bool, but gives shape {}",
                shapeText(verdict.shape()));
    }
    if (!Elements<bool>(verdict)[0]) return values;
    values = call.runBlock(1, std::move(values));
  }
}

}  // namespace

void declareControlFlow(OpTable& ops) {
  ops.declare(Op::cond,
              "The outputs of the first block if `pred` is true, else those of the second.")
      .param(input("pred", boolean))
      .blocks(2)
      .infer(OpDef::anyCount, inferCond)
      .evaluate(evaluateCond);

  ops.declare(Op::while_loop,
              "Replaces `loop_vars` by the outputs of the second block for as long as the first "
              "gives true. Both take the current values.")
      .param(input("loop_vars", DTypeSet::all()).ofKind(std::nullopt).variadic())
      .blocks(2)
      .infer(OpDef::anyCount, inferWhileLoop)
      .evaluate(evaluateWhileLoop);
}

}  // namespace milane::ir
