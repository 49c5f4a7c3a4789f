#include "target/sim/methods.h"

#include <cmath>
#include <map>
#include <set>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/converted_operands.h"
#include "ir/eval/known_values.h"
#include "ir/ops/slicing.h"
#include "ir/tensor/half.h"
#include "ir/tensor/kernels/activations.h"
#include "ir/tensor/kernels/map.h"
#include "target/sim/activations.h"
#include "target/sim/numbers.h"
#include "target/sim/products.h"

namespace milane::target::sim {
namespace {

using namespace ir;

/// The op's own kernel on the numbers that the chip reads, with its results as `precise`.
Data unrounded(const Call& call, DType precise) {
  const auto convert = [](const Tensor& x) { return x.dtype() == fp16 ? readAll(x) : x; };
  ConvertedOperands operands(call.environment(), convert, fp32, precise);
  return Call(call.op(), operands).evaluate();
}

/// A sum, difference or quotient of two fp16 numbers gains no tie by passing through fp32.
template <DType precise = fp32>
Data roundedOnce(Call& call, Chip) {
  Data results = unrounded(call, precise);
  for (Datum& result : results) {
    if (const Tensor& x = std::get<Tensor>(result); x.dtype() == precise) result = roundAll(x);
  }
  return results;
}

Data multiply(Call& call, Chip chip) {
  if (chip != Chip::h14) return roundedOnce(call, chip);
  const auto toElevenDigits = [](float x) {
    return std::bit_cast<float>((std::bit_cast<std::uint32_t>(x) + 0x1000) & ~0x1FFFU);
  };
  return {roundAll(mapElements<float>(std::get<Tensor>(unrounded(call, fp32)[0]), toElevenDigits))};
}

Tensor plus(const Tensor& x, const Tensor& y) {
  return roundAll(zipElements<float>(readAll(x), readAll(y), x.shape(), std::plus()));
}

template <Activation function>
Data fromTable(Call& call, Chip) {
  const Tensor& x = call.tensor("x");
  return {activated(function, call.has("epsilon") ? plus(x, call.tensor("epsilon")) : x)};
}

Data fromTheOpsTable(Call& call, Chip chip) {
  switch (call.op().kind()) {
    case Op::sigmoid: return fromTable<Activation::sigmoid>(call, chip);
    case Op::silu: return fromTable<Activation::silu>(call, chip);
    case Op::gelu: return fromTable<Activation::gelu>(call, chip);
    case Op::tanh: return fromTable<Activation::tanh>(call, chip);
    case Op::exp2: return fromTable<Activation::exp2>(call, chip);
    case Op::exp: return fromTable<Activation::exp>(call, chip);
    case Op::log: return fromTable<Activation::log>(call, chip);
    case Op::inverse: return fromTable<Activation::inverse>(call, chip);
    case Op::sqrt: return fromTable<Activation::sqrt>(call, chip);
    default: return fromTable<Activation::rsqrt>(call, chip);
  }
}

/// The parameter of a `mul` that is multiplied by its own sigmoid, which nothing else reads.
std::string_view gatedParameter(const Operation& op) {
  for (const auto& [param, other] : {std::pair("x", "y"), std::pair("y", "x")}) {
    const Operation* gate = op.operand(other)->producer(Op::sigmoid);
    if (gate && gate->operand("x") == op.operand(param) && gate->result()->hasOneUse())
      return param;
  }
  return {};
}

bool usesSigmoidForm(const Operation& op, Chip) {
  const Value* mode = op.operand("mode");
  return mode && mode->constant() && *mode->constant() == stringTensor("SIGMOID_APPROXIMATION");
}

Data slice(Call& call, Chip chip) {
  Data results = call.evaluate();
  if (!sliceOverflows(chip)) return results;
  for (auto&& [result, isInside] : llvm::zip(results, startsInsideLastAxis(call))) {
    if (!isInside) continue;
    result = roundAll(mapElements<float>(readAll(std::get<Tensor>(result)), [](float x) {
      return std::abs(x) > sliceCeiling ? x * INFINITY : x;
    }));
  }
  return results;
}

Data quantize(Call& call, Chip) {
  const Tensor x = readAll(call.tensor("input"));
  const auto aligned = [&](const Tensor& setting) {
    Shape shape(x.shape().size(), 1);
    if (call.has("axis")) shape[call.axis("axis", call.rank("input"))] = setting.size();
    return setting.reshaped(shape);
  };
  Tensor codes = zipElements<float>(x, aligned(call.tensor("scale")), x.shape(),
                                    [](float v, float step) { return std::round(v / step); });
  if (call.has("zero_point")) {
    codes = zipElements<float>(codes, aligned(call.tensor("zero_point")), x.shape(), std::plus());
  }
  return {codes.to(call.resultType().dtype)};
}

Data attend(Call& call, Chip) {
  const auto scale = static_cast<float>(written(1 / std::sqrt(call.shape("query").back())));
  const Tensor query = roundAll(
      mapElements<float>(readAll(call.tensor("query")), [=](float q) { return q * scale; }));
  Tensor scores = matrixProduct(query, false, call.tensor("key"), true);
  if (call.has("attn_mask")) {
    const Tensor& mask = call.tensor("attn_mask");
    const auto additive = [](bool takesPart) { return takesPart ? 0 : -INFINITY; };
    scores = plus(scores, mask.dtype() == boolean ? mapElements<bool>(mask, additive) : mask);
  }
  const Tensor weights = roundAll(softmax(readAll(scores), call.rank("query") - 1));
  return {matrixProduct(weights, false, call.tensor("value"), false)};
}

Data accumulated(Call& call, Chip chip) { return {product(call, chip)}; }

bool hasWideKernel(const Operation& op, Chip) {
  return elementCount(Ints(op.operand("weight")->shape()).subspan(2)) != 1;
}

template <Factors factors>
bool takes(const Operation& op, Chip chip) {
  return factorsOf(op, chip) == factors;
}

std::vector<Method> makeMethods() {
  using enum Fidelity;
  const auto everywhere = [](Fidelity f) { return std::array{f, f, f, f, f, f}; };
  return {
      {.ops = {Op::conv, Op::linear},
       .when = "on a dequantised `x` and integer weights",
       .applies = takes<Factors::codes>,
       .rule = "The integers are summed in 32 bits, and then scaled",
       .fidelity = {assumed, assumed, assumed, fitted, fitted, exact},
       .evaluate = accumulated},
      {.ops = {Op::conv, Op::linear},
       .when = "on integer weights with a scale for each output",
       .applies = takes<Factors::weightCodes>,
       .rule = "The accumulator takes the integers, and its rounded sum is scaled. h13 expands the "
               "weights first",
       .fidelity = {assumed, assumed, assumed, assumed, fitted, assumed},
       .evaluate = accumulated},
      {.ops = {Op::conv},
       .when = "with more than one tap",
       .applies = hasWideKernel,
       .rule = "The accumulator. Later chips differ a little, probably by Winograd's method",
       .fidelity = {exact, fitted, fitted, fitted, fitted, fitted},
       .evaluate = accumulated},
      {.ops = {Op::conv, Op::linear, Op::matmul},
       .rule = "The accumulator",
       .fidelity = everywhere(exact),
       .evaluate = accumulated},
      {.ops = {Op::conv_transpose, Op::einsum},
       .rule = "The accumulator, as for `conv`",
       .fidelity = everywhere(fitted),
       .evaluate = accumulated},
      {.ops = {Op::scaled_dot_product_attention},
       .rule = "A scaled query, two products, a sum and a `softmax`",
       .fidelity = everywhere(assumed),
       .evaluate = attend},
      {.ops = {Op::mul},
       .when = "of `x` and a `sigmoid(x)` that has no other use",
       .applies = [](const Operation& op, Chip) { return !gatedParameter(op).empty(); },
       .rule = "The table of `silu`, which Apple's compiler seems to put in its place",
       .fidelity = everywhere(fitted),
       .evaluate = [](Call& call, Chip) -> Data {
         return {activated(Activation::silu, call.tensor(gatedParameter(call.op())))};
       }},
      {.ops = {Op::mul, Op::square},
       .rule = "Rounded once. h14 rounds a subnormal product twice",
       .fidelity = {exact, fitted, exact, exact, exact, exact},
       .evaluate = multiply},
      {.ops = {Op::add, Op::sub, Op::abs, Op::relu, Op::relu6, Op::clip, Op::maximum, Op::minimum,
               Op::threshold, Op::max_pool, Op::reduce_max, Op::reduce_min},
       .rule = "Rounded once",
       .fidelity = everywhere(exact),
       .evaluate = roundedOnce},
      {.ops = {Op::gelu},
       .when = "in its sigmoid form",
       .applies = usesSigmoidForm,
       .rule = "Two products and the table of `sigmoid`",
       .fidelity = everywhere(assumed),
       .evaluate = fromTable<Activation::sigmoidGelu>},
      {.ops = {Op::sigmoid, Op::silu, Op::gelu, Op::tanh, Op::exp, Op::exp2, Op::log, Op::inverse,
               Op::sqrt, Op::rsqrt},
       .rule = "A table of 33 knots",
       .fidelity = {exact, fitted, fitted, fitted, exact, exact},
       .evaluate = fromTheOpsTable},
      {.ops = {Op::softplus},
       .rule = "Rounded once, but 0 above 10.4",
       .fidelity = everywhere(assumed),
       .evaluate = fromTable<Activation::softplus>},
      {.ops = {Op::softsign},
       .rule = "A sum, the table of `inverse` and a product",
       .fidelity = everywhere(assumed),
       .evaluate = fromTable<Activation::softsign>},
      {.ops = {Op::slice_by_index, Op::slice_by_size, Op::split, Op::crop},
       .rule =
           "A copy. On h13 and h14, one that starts inside the last axis turns magnitudes above "
           "4094 into infinity",
       .fidelity = {exact, exact, assumed, exact, exact, exact},
       .evaluate = slice},
      {.ops = {Op::quantize},
       .rule = "Ties round away from zero",
       .fidelity = {fitted, fitted, fitted, fitted, exact, fitted},
       .evaluate = quantize},
      {.ops = {Op::reduce_sum, Op::reduce_mean, Op::reduce_l1_norm, Op::reduce_l2_norm,
               Op::reduce_sum_square},
       .rule = "Summed exactly, and rounded once",
       .fidelity = everywhere(assumed),
       .evaluate = roundedOnce<DType::fp64>},
      {.ops = {},
       .rule = "Computed in fp32, and rounded once",
       .fidelity = everywhere(assumed),
       .evaluate = roundedOnce}};
}

bool computesNothing(const Operation& op) {
  const OpDef& def = *op.def();
  const auto isTensor = [](const Value& value) { return value.type.isTensor(); };
  return def.movesElements || def.isCompressed || def.readsOnlyType || def.blockCount > 0 ||
         def.effect != Effect::none || op.is(Op::const_) || op.is(Op::cast) ||
         !llvm::all_of(op.results(), isTensor) ||
         !llvm::all_of(op.operands(), [&](const Operand& o) { return isTensor(*o.value()); });
}

}  // namespace

std::string_view toString(Fidelity fidelity) {
  constexpr std::string_view names[] = {"exact", "fitted", "assumed"};
  return names[static_cast<int>(fidelity)];
}

std::vector<bool> startsInsideLastAxis(const Call& call) {
  const Operation& op = call.op();
  std::vector<bool> answers(op.resultCount(), false);
  if (op.is(Op::split)) {
    if (call.axis("axis", call.rank("x")) == call.rank("x") - 1) {
      std::fill(answers.begin() + 1, answers.end(), true);
    }
  } else if (op.is(Op::crop)) {
    answers[0] = call.integers("crop_width")[0] != 0;
  } else if (op.is(Op::slice_by_index) || op.is(Op::slice_by_size)) {
    const Cuts cuts = op.is(Op::slice_by_index) ? cutsByIndex(call) : cutsBySize(call);
    answers[0] = !cuts.empty() && (cuts.back().first != 0 || !call.isKnown("begin"));
  }
  return answers;
}

std::span<const Method> allMethods() {
  static const std::vector<Method> methods = makeMethods();
  return methods;
}

const Method* methodFor(const Operation& op, Chip chip) {
  for (const Method& method : allMethods()) {
    if (llvm::is_contained(method.ops, op.kind()) &&
        (!method.applies || method.applies(op, chip))) {
      return &method;
    }
  }
  return computesNothing(op) ? nullptr : &allMethods().back();
}

bool computesInHalf(const Operation& op, const Environment& environment) {
  for (const Value& result : op.results()) {
    if (isFloat(result.dtype())) return environment.heldAs(result.dtype()) == fp16;
  }
  return llvm::any_of(op.operands(), [&](const Operand& operand) {
    return environment.heldAs(operand.value()->dtype()) == fp16;
  });
}

std::string inexactOps(std::span<const Function* const> functions, Chip chip) {
  std::map<Fidelity, std::set<std::string_view>, std::greater<>> names;
  const KnownValues declared;
  for (const Function* function : functions) {
    function->body.walk([&](const Operation& op) {
      const Method* method = computesInHalf(op, declared) ? methodFor(op, chip) : nullptr;
      if (method) names[method->fidelity[static_cast<int>(chip)]].insert(op.name());
    });
  }
  names.erase(Fidelity::exact);
  std::string text;
  for (const auto& [fidelity, ops] : names) {
    text += fmt::format("{}{} {} {}", text.empty() ? "" : ", and ",
                        listOf(std::vector(ops.begin(), ops.end()), "and"),
                        ops.size() == 1 ? "is" : "are", toString(fidelity));
  }
  return text;
}

}  // namespace milane::target::sim
