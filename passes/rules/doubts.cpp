// Programs that compile, or nearly always do, but may not mean or do what they should.
#include "passes/rules/doubts.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "ir/ops/sliding_window.h"
#include "passes/rewrite/match.h"
#include "passes/rules/rule.h"

namespace milane::passes::rules {
namespace {

const Operation* weightOf(const Operation& op) {
  return op.operand(op.is(Op::matmul) ? "y" : "weight")->producer();
}

int64_t longAxesOf(Ints shape) {
  return llvm::count_if(shape, [](int64_t size) { return size > 1; });
}

Answer hasBlocks(const Operation& op, const Context&) {
  const Operation* weight = weightOf(op);
  if (!weight || !weight->is(Op::constexpr_blockwise_shift_scale) ||
      longAxesOf(weight->operand("scale")->shape()) < 2)
    return {};
  return Problem{op.name() + ": the weight has a scale for each block of each row"};
}

Answer hasBlockPalettes(const Operation& op, const Context&) {
  const Operation* weight = weightOf(op);
  if (!weight || !weight->is(Op::constexpr_lut_to_dense)) return {};
  const Shape& tables = weight->operand("lut")->shape();
  if (tables.size() < 4 || longAxesOf(Ints(tables).first(tables.size() - 2)) < 2) return {};
  return Problem{op.name() + ": the weight has a palette for each block of each row"};
}

Answer liesBetweenScales(const Operation& op, const Context&) {
  for (const Operand& use : op.result()->uses()) {
    if (!use.user().is(Op::quantize)) continue;
    for (const Operand& operand : op.operands()) {
      const Operation* source = operand.value()->producer(Op::dequantize);
      if (source &&
          uniformValue(*source->operand("scale")) != uniformValue(*use.user().operand("scale"))) {
        return Problem{"mul: it lies between quantised values of different scales"};
      }
    }
  }
  return {};
}

Answer flattensUnevenAffine(const Operation& op, const Context&) {
  constexpr int64_t leastWidth = 1024;
  const Value* x = op.operand("x");
  const Shape& shape = x->shape();
  if (op.result()->rank() != 2 || x->rank() != 4 || shape[0] < 2 || shape[1] < leastWidth ||
      shape[2] != 1 || shape[3] != 1)
    return {};
  for (int depth = 0; depth < 2; ++depth) {
    const Operation* affine = x->producer();
    if (!affine || !(affine->is(Op::add) || affine->is(Op::mul)) ||
        !affine->operand("y")->producer(Op::const_))
      break;
    const Value& constant = *affine->operand("y");
    if (elementCount(constant.shape()) > 1 && !uniformValue(constant)) {
      return Problem{fmt::format(
          "reshape: it follows a scale or a shift that varies over {} channels", shape[1])};
    }
    x = affine->operand("x");
  }
  return {};
}

}  // namespace

bool countsOverhang(const Operation& op) {
  const StaticCall call(op);
  const Shape& shape = op.operand("x")->shape();
  if (!call.flag("ceil_mode") || call.flag("exclude_padding_from_average") || !isStatic(shape))
    return false;
  const Sliding axes =
      slideWindow(call, spatialSizes(shape), spatialIntegers(call, "kernel_sizes"), true);
  return llvm::any_of(axes, [](const SlidingAxis& axis) {
    return axis.position(axis.output - 1, axis.taps - 1) >= axis.input + axis.padAfter;
  });
}

Value* zeroedReductionOf(const Operation& op) {
  for (const auto& [own, other] : {std::pair("x", "y"), std::pair("y", "x")}) {
    const Operation* source = op.operand(own)->producer();
    if (source && source->name().starts_with("reduce_") && uniformValue(*op.operand(other)) == 0)
      return op.operand(own);
  }
  return nullptr;
}

bool isPosition(const Value& value) {
  const auto isGiven = [](const Value& each) {
    return !each.producer() && each.dtype() == int32 && each.shape() == Shape{1};
  };
  const Operation* join = value.producer(Op::concat);
  const bool isMadeSo =
      isGiven(value) || (join && llvm::all_of(join->operands(), [&](const Operand& operand) {
                           return operand.value()->producer(Op::const_) ||
                                  isGiven(*operand.value());
                         }));
  return isMadeSo && !value.isUnused() && llvm::all_of(value.uses(), [&](const Operand& use) {
           const Operation& user = use.user();
           if (user.is(Op::concat)) return !join && isPosition(*user.result());
           return (user.is(Op::slice_by_size) && use.param == "begin") || user.is(Op::slice_update);
         });
}

Rules doubtRules() {
  return {
      {.code = "ane-uneven-affine",
       .topic = Topic::op,
       .severities = errorOn(Chip::h13, Chip::h14),
       .meaning = "A tensor `[N, C, 1, 1]` with 1,024 channels or more is scaled or shifted by a "
                  "constant that varies, and then reshaped to a matrix.",
       .ops = {Op::reshape},
       .condition = flattensUnevenAffine,
       .confidence = Confidence::oneSource,
       .evidence = "A spelled-out norm of this form failed to compile at widths of 1,024 and "
                   "1,536, and passed at 768 or with uniform constants (ANEForge).",
       .cure = Cure::sometimes,
       .rewrite = "fuses the norm, and chooses another layout"},
      {.code = "ane-reduction-times-zero",
       .topic = Topic::op,
       .severities = errorOn(Chip::h17, Chip::h17) | alwaysWarning,
       .meaning = "The result of a reduction is multiplied by a constant 0.",
       .ops = {Op::mul},
       .condition = [](const Operation& op, const Context&) -> Answer {
         if (!zeroedReductionOf(op)) return {};
         return Problem{"mul: it multiplies the result of a reduction by 0"};
       },
       .confidence = Confidence::oneSource,
       .evidence = "This crashed Apple's compiler on an M5, and `x - x` did not (ANEForge).",
       .cure = Cure::yes,
       .rewrite = "subtracts the result from itself"},
      {.code = "ane-block-weights",
       .topic = Topic::op,
       .severities = alwaysWarning,
       .meaning = "An integer weight has a scale for each block, and not just for each channel.",
       .ops = {Op::conv, Op::linear, Op::matmul},
       .condition = hasBlocks,
       .isWorthTheRisk = true,
       .confidence = Confidence::independentSources,
       .evidence = "An M1 and an M2 expand such a weight to fp16 (ane-guide). Core ML gives its op "
                   "to the CPU (coremltools issue 2510), and Core AI gave wrong numbers "
                   "(apple/coreai-models issue 279).",
       .rewrite = "gives the op to the ANE as it is",
       .advice = "use a palette, or int8 with a scale for each channel"},
      {.code = "ane-block-palettes",
       .topic = Topic::op,
       .severities = alwaysWarning,
       .meaning = "A weight has a palette for each block of each row.",
       .ops = {Op::conv, Op::linear, Op::matmul},
       .condition = hasBlockPalettes,
       .isWorthTheRisk = true,
       .confidence = Confidence::oneSource,
       .evidence = "CoreML-LLM saw it refused, through Core ML.",
       .rewrite = "gives the op to the ANE as it is",
       .advice = "use one palette for each group of output channels"},
      {.code = "ane-quantised-multiply",
       .topic = Topic::op,
       .severities = alwaysWarning,
       .meaning =
           "A `mul` reads a dequantised value, and its result is quantised with another scale.",
       .ops = {Op::mul},
       .condition = liesBetweenScales,
       .confidence = Confidence::oneSource,
       .evidence = "On macOS 27.0, such a `mul` used the wrong pair's scale "
                   "(cadamcat/llms-on-apple-neural-engine).",
       .advice = "leave the result of the `mul` in fp16"},
      {.code = "ane-pool-overhang",
       .topic = Topic::op,
       .severities = alwaysWarning,
       .meaning = "With `ceil_mode`, a window of an `avg_pool` that counts its padding reaches "
                  "beyond it. Core ML then divides by the whole kernel. PyTorch and milane do not.",
       .ops = {Op::avg_pool},
       .condition = [](const Operation& op, const Context&) -> Answer {
         if (!countsOverhang(op)) return {};
         return Problem{
             "avg_pool: Core ML and PyTorch divide its last windows by different counts"};
       },
       .confidence = Confidence::oneSource,
       .evidence = "coremltools issue 2772 and pull request 2844 give both outputs.",
       .cure = Cure::yes,
       .rewrite = "writes a pool that gives PyTorch's answer in both",
       .advice = "set `exclude_padding_from_average`"},
      {.code = "ane-mod-sign",
       .topic = Topic::op,
       .severities = alwaysWarning,
       .meaning = "If its operands differ in sign, `mod` may take that of `x` under Core ML. It "
                  "takes that of `y` in PyTorch and milane.",
       .ops = {Op::mod},
       .condition = [](const Operation& op, const Context&) -> Answer {
         if (llvm::any_of(op.result()->uses(),
                          [](const Operand& use) { return use.user().is(Op::sign); }))
           return {};
         return Problem{"mod: reports disagree on its sign under Core ML"};
       },
       .confidence = Confidence::disputed,
       .evidence = "stablehlo-coreml pull request 70 found the sign of `x`. onnxruntime pull "
                   "request 28808 and coremltools' own folding take that of `y`.",
       .cure = Cure::yes,
       .rewrite = "settles the sign with a `select`"},
  };
}

}  // namespace milane::passes::rules
