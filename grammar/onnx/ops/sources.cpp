// Tensors that are made of nothing, or of a shape.
#include <bit>

#include "grammar/onnx/operators.h"

namespace milane::grammar::onnx {
namespace {

Results constantNode(const Node& node) {
  for (const std::string_view name : {"value", "value_int", "value_ints"}) {
    if (node.hasAttribute(name)) return node.tensor(name);
  }
  if (node.hasAttribute("value_float"))
    return node.tensorOf(scalarTensor(fp32, node.real("value_float")));
  if (!node.hasAttribute("value_floats"))
    node.refuse("a constant that is sparse, or holds strings");
  const std::vector<float> values = node.reals("value_floats");
  return node.tensorOf(Tensor({std::ssize(values)}, values));
}

Results constantOfShape(const Node& node) {
  if (!node.hasAttribute("value")) return node.emitter().fill(node[0], fp32, 0);
  const Tensor value = *node.tensor("value")->constant();
  node.require(value.size() == 1, "'value' must be one number");
  const double number = value.values<double>().front();
  if (value.dtype() == int32 && (number == INT32_MAX || number == INT32_MIN))
    node.refuse("a value at or beyond int32's limits");
  return node.emitter().fill(node[0], value.dtype(), number);
}

Results range(const Node& node) {
  node.ignore({"stash_type"});
  const auto scalar = [&](int64_t input) {
    return node[input].cast(isFloat(node[0].dtype()) ? fp32 : int32).reshape(Shape());
  };
  return node.emitter()
      .make(Op::range_1d, {{"start", scalar(0)}, {"end", scalar(1)}, {"step", scalar(2)}})
      .cast(node[0].dtype());
}

/// For the last two axes of `x`, each element's column less its row.
Term diagonalsOf(const Term& x) { return countTo(x.size(-1)) - countTo(x.size(-2)).unsqueeze({1}); }

Results eyeLike(const Node& node) {
  node.requireRank(0, 2, 2);
  return equal(diagonalsOf(node[0]), static_cast<double>(node.integer("k", 0)))
      .cast(node.type("dtype", node[0].dtype()));
}

Results triangle(const Node& node) {
  const Term x = node[0], diagonals = diagonalsOf(x);
  const Term k = node.has(1) ? node.bound(1).reshape(Shape()) : diagonals.like(0);
  const Term isKept = node.flag("upper", true) ? atMost(k, diagonals) : atMost(diagonals, k);
  return x.dtype() == boolean ? both(isKept, x) : select(isKept, x.wide(), 0).cast(x.dtype());
}

Results oneHot(const Node& node) {
  const Term depth = node[1].cast(int32).reshape(Shape{1});
  const int64_t given = node.integer("axis", -1);
  const Term indices = fromEnd(node[0].cast(int32), depth).unsqueeze({given});
  const Term isOn = equal(indices, countTo(depth).along(indices.axis(given), indices.rank()));
  const Term values = node[2].wide();
  return select(isOn, values.entry(1), values.entry(0)).cast(node[2].dtype());
}

Term draw(const Node& node, Op op, const Term& shape, Arguments arguments) {
  const double seed = node.real("seed", -1);
  arguments.emplace_back("shape", shape);
  // A seed of ONNX's is a float. MIL takes -1 for none.
  if (node.hasAttribute("seed"))
    arguments.emplace_back("seed",
                           int64_t{std::bit_cast<int32_t>(static_cast<float>(seed)) & INT32_MAX});
  return node.emitter().make(op, arguments);
}

template <Op op, bool isLike>
Results randomTensor(const Node& node) {
  const auto real = [&](std::string_view name, double byDefault) {
    return scalarTensor(fp32, node.real(name, byDefault));
  };
  const Term shape = isLike ? node[0].sizes() : node.emitter().integers(node.integers("shape"));
  const Arguments arguments =
      op == Op::random_normal ? Arguments{{"mean", real("mean", 0)}, {"stddev", real("scale", 1)}}
                              : Arguments{{"low", real("low", 0)}, {"high", real("high", 1)}};
  return draw(node, op, shape, arguments).cast(node.type("dtype", isLike ? node[0].dtype() : fp32));
}

Results bernoulli(const Node& node) {
  const Term chances = node[0];
  return less(draw(node, Op::random_uniform, chances.sizes(), {}), chances.cast(fp32))
      .cast(node.type("dtype", chances.dtype()));
}

}  // namespace

Operators sourceOperators() {
  static constexpr Operator all[] = {
      {"Bernoulli", bernoulli},
      {"Constant", constantNode, "Not sparse"},
      {"ConstantOfShape", constantOfShape},
      {"EyeLike", eyeLike},
      {"OneHot", oneHot},
      {"RandomNormal", randomTensor<Op::random_normal, false>},
      {"RandomNormalLike", randomTensor<Op::random_normal, true>},
      {"RandomUniform", randomTensor<Op::random_uniform, false>},
      {"RandomUniformLike", randomTensor<Op::random_uniform, true>},
      {"Range", range},
      {"Trilu", triangle},
  };
  return all;
}

}  // namespace milane::grammar::onnx
