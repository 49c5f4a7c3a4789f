// Functions of several tensors, element by element, and casts.
#include <llvm/ADT/STLExtras.h>

#include "grammar/onnx/element_types.h"
#include "grammar/onnx/operators.h"

namespace milane::grammar::onnx {
namespace {

/// Unsigned, a negative number is 2^32 or more larger. Adding that is an error, as it must be.
Term asUnsigned(const Term& x) {
  constexpr int root = 1 << 16;
  return x.dtype() == int32 ? x + less(x, 0).cast(int32) * root * root : x;
}

template <Op op>
Results arithmetic(const Node& node) {
  const Term result = binary(op, node[0].wide(), node[1].wide()).cast(node[0].dtype());
  return op == Op::sub && node.mayBeUnsigned() ? asUnsigned(result) : result;
}

template <Op op>
Results comparison(const Node& node) {
  return binary(op, node[0].wide(), node[1].wide());
}

template <Op op>
Results logical(const Node& node) {
  return binary(op, node[0], node[1]);
}

template <Op op>
Results overAll(const Node& node) {
  node.require(node.inputCount() > 0, "it has no input");
  Term result;
  for (int64_t i = 0; i < node.inputCount(); ++i) {
    const Term next = op == Op::minimum   ? node.ceiling(i)
                      : op == Op::maximum ? node.floor(i)
                                          : node[i];
    node.require(static_cast<bool>(next), "input {} is missing", i + 1);
    result = result ? binary(op, result, next.wide()) : next.wide();
  }
  // A limit that is beyond int32 needs something to limit.
  if (llvm::all_of(iota(node.inputCount()), [&](int64_t i) { return node.original(i) != nullptr; }))
    node.requireFits(0);
  return result.cast(node.bound(0).dtype());
}

Results power(const Node& node) {
  const Term x = node[0].wide(), y = node[1].wide();
  const DType common = x.dtype() == y.dtype() || isFloat(x.dtype()) ? x.dtype() : fp32;
  return binary(Op::pow, x.cast(common), y.cast(common)).cast(node[0].dtype());
}

Results remainder(const Node& node) {
  const Term x = node[0].wide(), y = node[1].wide();
  const Term result = node.flag("fmod")
                          ? binary(Op::mod, x.apply(Op::abs), y.apply(Op::abs)) * x.apply(Op::sign)
                          : binary(Op::mod, x, y);
  return result.cast(node[0].dtype());
}

Results where(const Node& node) {
  if (node[1].dtype() == boolean) return select(node[0], node[1], node[2]);
  return select(node[0], node[1].wide(), node[2].wide()).cast(node[1].dtype());
}

Term castTo(const Node& node, DType dtype) {
  node.ignore({"saturate", "round_mode"});  // They are for 8-bit floats.
  const Term x = node[0];
  if (dtype == int32) return x.cast(int32);
  if (const Tensor* whole = node.original(0)) return node.tensorOf(whole->to(dtype));
  node.requireFits(0);
  Value* twin = isFloat(dtype) ? node.emitter().asFloat.lookup(x) : nullptr;
  return (twin ? Term(node.emitter(), twin) : x).cast(dtype);
}

Results cast(const Node& node) {
  const Term result = castTo(node, node.type("to"));
  return isWideUnsigned(formats::onnxElementType(node.integer("to"))) ? asUnsigned(result) : result;
}

Results castLike(const Node& node) {
  const Term result = castTo(node, node[1].dtype());
  return node.mayBeUnsigned() ? asUnsigned(result) : result;
}

}  // namespace

Operators arithmeticOperators() {
  static constexpr Operator all[] = {
      {"Add", arithmetic<Op::add>},
      {"And", logical<Op::logical_and>},
      {.name = "Cast",
       .convert = cast,
       .limits = "Not to bfloat16, 8-bit floats or strings",
       .onlyMoves = true},
      {.name = "CastLike", .convert = castLike, .onlyMoves = true},
      {"Div", arithmetic<Op::real_div>},
      {"Equal", comparison<Op::equal>},
      {"Greater", comparison<Op::greater>},
      {"GreaterOrEqual", comparison<Op::greater_equal>},
      {"Less", comparison<Op::less>},
      {"LessOrEqual", comparison<Op::less_equal>},
      {"Max", overAll<Op::maximum>},
      {"Mean",
       [](const Node& n) -> Results {
         return overAll<Op::add>(n).front() / static_cast<double>(n.inputCount());
       }},
      {"Min", overAll<Op::minimum>},
      {"Mod", remainder},
      {"Mul", arithmetic<Op::mul>},
      {"Or", logical<Op::logical_or>},
      {"Pow", power},
      {"Sub", arithmetic<Op::sub>},
      {"Sum", overAll<Op::add>},
      {"Where", where},
      {"Xor", logical<Op::logical_xor>},
  };
  return all;
}

}  // namespace milane::grammar::onnx
