// Ops that a chip takes only with some arguments.
#include "ir/eval/known_values.h"
#include "passes/rules/doubts.h"
#include "passes/rules/rule.h"

namespace milane::passes::rules {
namespace {

using namespace ir;

Answer hasRefusedIndices(const Operation& op, const Context& context) {
  const Value& indices = *op.operand("indices");
  const bool isConstant = context.isConstant(indices);
  if (isConstant && indices.dtype() != int32) return {};
  return Problem{
      .message = fmt::format("{}: 'indices' is {}", op.name(),
                             isConstant ? "int32" : "computed at run time"),
      .isDoubtful = op.is(Op::gather) ? indices.dtype() == DType::uint16 : indices.dtype() != int32,
      .cure = isConstant ? Cure::sometimes : Cure::no};
}

Answer hasRunTimeSetting(const Operation& op, const Context& context) {
  if (!op.def() || op.is(Op::reshape_like)) return {};  // It reads only its references' shapes.
  for (const Operand& operand : op.operands()) {
    if (op.def()->param(operand.param)->role == Role::data) continue;
    if (context.isConstant(*operand.value())) continue;
    return Problem{.message = fmt::format("{}: '{}' is computed at run time, not a constant",
                                          op.name(), operand.param),
                   .isDoubtful = operand.value()->dtype() != int32 || isPosition(*operand.value())};
  }
  return {};
}

Answer padsChannels(const Operation& op, const Context&) {
  const int64_t rank = op.operand("x")->rank();
  const Shape amounts = StaticCall(op).integers("pad");
  // The amounts are pairs for the last few axes, and C comes before D, H and W.
  const int64_t first = std::ssize(amounts) - 2 * (rank == 5 ? 4 : 3);
  if (first < 0 || (amounts[first] == 0 && amounts[first + 1] == 0)) return {};
  return Problem{fmt::format("pad: axis {} is the channel axis", rank == 5 ? 1 : rank - 3)};
}

Answer reflects(const Operation& op, const Context&) {
  if (StaticCall(op).text("mode") != "reflect") return {};
  return Problem{"pad: the ANE has no mode \"reflect\""};
}

Answer hasRiskyRunTimeWeight(const Operation& op, const Context& context) {
  const Shape& x = op.operand("x")->shape();
  const int64_t groups = StaticCall(op).integer("groups");
  if ((x[0] <= 1 && groups == 1) || context.isConstant(*op.operand("weight"))) return {};
  return Problem{groups > 1 ? fmt::format("conv: a run-time weight with {} groups", groups)
                            : fmt::format("conv: a run-time weight with a batch of {}", x[0])};
}

Answer hasDepth(const Operation& op, const Context&) {
  if (op.operand("x")->rank() != 5) return {};
  return Problem{op.name() + ": the ANE may not take three spatial axes"};
}

Answer hasUnluckyShape(const Operation& op, const Context& context) {
  const Shape& x = op.operand("x")->shape();
  const Value& y = *op.operand("y");
  if (x != Shape{128, 8192} || y.rank() != 2 || y.shape()[0] < 2048 || y.shape()[1] != 8192)
    return {};
  if (!context.isConstant(y) || !StaticCall(op).flag("transpose_y")) return {};
  return Problem{fmt::format("matmul: [128, 8192] times a constant {} is reported to fail",
                             shapeText(y.shape()))};
}

}  // namespace

Rules argumentRules() {
  return {
      {.code = "ane-gather-indices",
       .topic = Topic::op,
       .severities = alwaysError,
       .meaning = "The indices are int32, or are computed at run time. Run-time indices that are "
                  "uint16, or int16 for `gather_along_axis`, only warn.",
       .ops = {Op::gather, Op::gather_along_axis},
       .condition = hasRefusedIndices,
       .confidence = Confidence::independentSources,
       .evidence =
           "Refused in ironmill, ANEForge and the M6 study. In the last, constant uint16 "
           "indices passed for h16, and so did `gather_along_axis` once the CPU had cast "
           "its indices. The tests of computer-graphics-tools/ane run `gather` with uint16 ones.",
       .cure = Cure::sometimes,
       .rewrite = "turns constant indices into slices or a product"},
      {.code = "ane-run-time-argument",
       .topic = Topic::op,
       .severities = alwaysError,
       .meaning = "A bound, a size or another setting is computed at run time. One that is not "
                  "int32 only warns, and so does the position of a `slice_by_size` or a "
                  "`slice_update` that comes from an input of one element.",
       .condition = hasRunTimeSetting,
       .confidence = Confidence::independentSources,
       .evidence = "A slice with a run-time start was refused for h16 because of its int32 operand "
                   "(the M6 study). ironmill and ane-guide agree, but the tests of "
                   "computer-graphics-tools/ane run such positions.",
       .cure = Cure::sometimes,
       .rewrite = "folds an argument that follows from known shapes"},
      {.code = "ane-channel-pad",
       .topic = Topic::op,
       .severities = errorOn(Chip::h13, Chip::h13) | warningOn(Chip::h14, Chip::h15),
       .meaning = "The channel axis is padded: axis 1 at ranks 4 and 5, and axis 0 at rank 3.",
       .ops = {Op::pad},
       .condition = padsChannels,
       .isWorthTheRisk = true,
       .confidence = Confidence::oneSource,
       .evidence = "Refused on an M1 (ane-guide) and accepted for h16 (the M6 study). Nothing is "
                   "recorded between them.",
       .cure = Cure::yes,
       .rewrite = "joins the padding on with `concat`"},
      {.code = "ane-reflect-pad",
       .topic = Topic::op,
       .severities = errorOn(Chip::h13, Chip::h13),
       .meaning = "Padding by reflection came with h14.",
       .ops = {Op::pad},
       .condition = reflects,
       .confidence = Confidence::oneSource,
       .evidence = "ane-guide measured an M1 and an M2.",
       .cure = Cure::yes,
       .rewrite = "joins the padding on from slices"},
      {.code = "ane-run-time-weight",
       .topic = Topic::op,
       .severities = errorOn(Chip::h13, Chip::h13) | alwaysWarning,
       .meaning = "A convolution with a run-time weight has groups, or a batch of 2 or more.",
       .ops = {Op::conv},
       .condition = hasRiskyRunTimeWeight,
       .confidence = Confidence::oneSource,
       .evidence = "On an M1 the batch killed the compiler's service (ane-guide), and groups were "
                   "refused (ane-train). Later chips are recorded only with neither, which works.",
       .advice = "use `matmul`"},
      {.code = "ane-conv-3d",
       .topic = Topic::op,
       .severities = alwaysWarning,
       .meaning = "A convolution has three spatial axes.",
       .ops = {Op::conv},
       .condition = hasDepth,
       .isWorthTheRisk = true,
       .confidence = Confidence::disputed,
       .evidence =
           "One chapter of ane-guide says that it never compiles, and another lists it from "
           "h13. The M4's validator passes it (the M6 study).",
       .rewrite = "gives the op to the ANE as it is",
       .advice = "add up 2-D convolutions of the slices"},
      {.code = "ane-matmul-shape",
       .topic = Topic::op,
       .severities = warningOn(Chip::h13, Chip::h14),
       .meaning =
           "A [128, 8192] matrix multiplies the transpose of a constant with 2048 rows or more.",
       .ops = {Op::matmul},
       .condition = hasUnluckyShape,
       .isWorthTheRisk = true,
       .confidence = Confidence::oneSource,
       .evidence = "It failed in mil-hwx-compiler, where 1, 16, 32, 256 and 512 rows in place of "
                   "128 passed. The cause is unknown, and the weight file was malformed.",
       .cure = Cure::sometimes,
       .rewrite = "turns a product with a constant into a convolution",
       .advice = "split the inner axis"},
  };
}

}  // namespace milane::passes::rules
