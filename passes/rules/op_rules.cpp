// Ops that a chip lacks, may lack, or gets wrong.
#include <llvm/ADT/STLExtras.h>

#include "passes/rules/rule.h"

namespace milane::passes::rules {
namespace {

using namespace ir;

Answer isLacking(const Operation& op, const Context&) {
  return Problem{fmt::format("the ANE has no '{}'", op.name())};
}

Answer isInDoubt(const Operation& op, const Context&) {
  return Problem{fmt::format("the ANE may not take '{}'", op.name())};
}

Answer overflowsInside(const Operation& op, const Context&) {
  return Problem{fmt::format("'{}' is reported to give 0 for large inputs", op.name())};
}

Answer hasMask(const Operation& op, const Context&) {
  if (!op.operand("attn_mask")) return {};
  return Problem{op.name() + ": 'attn_mask' is reported to be ignored"};
}

Rules lackingOps() {
  return {
      {.code = "ane-missing-function",
       .topic = Topic::op,
       .severities = alwaysError,
       .meaning = "The ANE lacks this mathematical function.",
       .ops = {Op::acos, Op::asin, Op::atanh, Op::cosh, Op::mod, Op::sinh, Op::tan},
       .condition = isLacking,
       .confidence = Confidence::independentSources,
       .evidence = "Each is refused on an M5 (ANEForge) and by the M4's validator (the M6 study). "
                   "ironmill found the same for all but `atanh`.",
       .cure = Cure::sometimes,
       .rewrite =
           "builds the function from ones that the chip has, though `mod` only for a few divisors"},
      {.code = "ane-sine",
       .topic = Topic::op,
       .severities = errorOn(Chip::h13, Chip::h14),
       .meaning = "Sine and cosine came with h15.",
       .ops = {Op::cos, Op::sin},
       .condition = isLacking,
       .confidence = Confidence::oneSource,
       .evidence = "Only ane-guide gives the boundary. ironmill saw both refused on a chip that it "
                   "does not name, and they run on an M5 and an M6.",
       .cure = Cure::yes,
       .rewrite = "builds the function from ones that the chip has",
       .advice = "pass a table of the values as a constant or an input"},
      {.code = "ane-recurrent",
       .topic = Topic::op,
       .severities = alwaysError,
       .meaning = "The ANE has no recurrent layers.",
       .ops = {Op::gru, Op::lstm, Op::rnn},
       .condition = isLacking,
       .confidence = Confidence::independentSources,
       .evidence = "Refused on an M5 (ANEForge) and by the M4's validator (the M6 study).",
       .cure = Cure::sometimes,
       .rewrite = "unrolls a short sequence of known length"},
      {.code = "ane-control-flow",
       .topic = Topic::op,
       .severities = alwaysError,
       .meaning = "The ANE has no branches, loops or lists.",
       .ops = {Op::cond, Op::while_loop, Op::make_list, Op::list_gather, Op::list_length,
               Op::list_read, Op::list_scatter, Op::list_write},
       .condition = isLacking,
       .confidence = Confidence::oneSource,
       .evidence = "Each was refused in ANEForge's sweep of an M5.",
       .cure = Cure::sometimes,
       .rewrite = "unrolls a loop of fixed count, and turns small branches into a `select`"},
      {.code = "ane-cumsum",
       .topic = Topic::op,
       .severities = alwaysError,
       .meaning = "The ANE has no running sum.",
       .ops = {Op::cumsum},
       .condition = isLacking,
       .confidence = Confidence::independentSources,
       .evidence = "Refused for h16 as an unsupported operation (the M6 study), and on an M5 "
                   "(ANEForge). ane-guide lists it, but not for the usual way of compiling.",
       .cure = Cure::sometimes,
       .rewrite = "adds shifted copies of floats"},
      {.code = "ane-logic",
       .topic = Topic::op,
       .severities = alwaysError,
       .meaning = "The ANE has no logical or, inclusive or exclusive.",
       .ops = {Op::logical_or, Op::logical_xor},
       .condition = isLacking,
       .confidence = Confidence::independentSources,
       .evidence = "Refused in ironmill and ANEForge, both before macOS 27.",
       .cure = Cure::yes,
       .rewrite = "uses arithmetic on 0 and 1"},
      {.code = "ane-rearrangement",
       .topic = Topic::op,
       .severities = alwaysError,
       .meaning = "The ANE lacks this way of masking or copying elements.",
       .ops = {Op::band_part, Op::gather_nd, Op::reverse_sequence, Op::scatter,
               Op::scatter_along_axis, Op::scatter_nd, Op::sliding_windows},
       .condition =
           [](const Operation& op, const Context& context) {
             const bool hasShortIndices =
                 op.is(Op::gather_nd) && op.operand("indices")->dtype() != int32;
             if (!hasShortIndices || context.chip < Chip::h16) return isLacking(op, context);
             Answer problem = isInDoubt(op, context);
             problem->isDoubtful = true;
             return problem;
           },
       .confidence = Confidence::independentSources,
       .evidence = "Each was refused in ANEForge's sweep of an M5. The M6 study, for h16, or "
                   "ironmill agrees on all but `reverse_sequence`. From h16, `gather_nd` with "
                   "16-bit indices only warns, since that study's validator passes it.",
       .cure = Cure::sometimes,
       .rewrite = "uses a constant mask, or slices, if the indices are constant"},
      {.code = "ane-unsupported-op",
       .topic = Topic::op,
       .severities = alwaysError,
       .meaning = "The ANE lacks this op.",
       .ops = {Op::argsort, Op::conv_quantized, Op::crop_resize, Op::non_zero, Op::one_hot,
               Op::random_bernoulli, Op::random_categorical, Op::random_normal, Op::range_1d,
               Op::reduce_prod},
       .condition = isLacking,
       .confidence = Confidence::independentSources,
       .evidence = "ANEForge's sweep of an M5 and the M4's validator (the M6 study) refuse most of "
                   "them. `conv_quantized`, `random_bernoulli` and `random_categorical` rest on "
                   "ANEForge alone, and `range_1d` with run-time arguments on the validator."},
      {.code = "ane-shape-op",
       .topic = Topic::op,
       .severities = alwaysError,
       .meaning = "The ANE cannot give a tensor's shape as a value.",
       .ops = {Op::shape},
       .condition = isLacking,
       .confidence = Confidence::oneSource,
       .evidence = "Refused in ANEForge's sweep of an M5. Its result is int32 in any case.",
       .cure = Cure::sometimes,
       .rewrite = "folds the op once the sizes are known"},
      {.code = "ane-needs-h14",
       .topic = Topic::op,
       .severities = errorOn(Chip::h13, Chip::h13),
       .meaning = "Warping and `topk` came with h14.",
       .ops = {Op::affine, Op::resample, Op::topk},
       .condition = isLacking,
       .confidence = Confidence::oneSource,
       .evidence = "ane-guide measured an M1 and an M2."},
  };
}

Rules doubtfulOps() {
  return {
      {.code = "ane-logical-and",
       .topic = Topic::op,
       .severities = errorOn(Chip::h14, Chip::h14) | alwaysWarning,
       .meaning = "`logical_and` seems to need macOS 27.",
       .ops = {Op::logical_and},
       .condition = isInDoubt,
       .confidence = Confidence::independentSources,
       .evidence = "Refused on earlier systems in ironmill, on h14, and in ANEForge. The M4's "
                   "validator passes "
                   "it on macOS 27 (the M6 study).",
       .cure = Cure::yes,
       .rewrite = "uses arithmetic on 0 and 1"},
      {.code = "ane-resize",
       .topic = Topic::op,
       .severities = warningOn(Chip::h13, Chip::h13),
       .meaning = "Hardware for resizing came with h14.",
       .ops = {Op::resize, Op::resize_bilinear, Op::resize_nearest_neighbor, Op::upsample_bilinear,
               Op::upsample_nearest_neighbor},
       .condition = isInDoubt,
       .confidence = Confidence::oneSource,
       .evidence = "ane-guide has h13 reach these only by decomposition or another route. No "
                   "refusal is recorded.",
       .cure = Cure::sometimes,
       .rewrite = "repeats pixels, or multiplies by constant matrices, for all but `resize`"},
      {.code = "ane-topk",
       .topic = Topic::op,
       .severities = warningOn(Chip::h14, Chip::h18),
       .meaning = "`topk` may fail, and is slow where it works.",
       .ops = {Op::topk},
       .condition = isInDoubt,
       .confidence = Confidence::disputed,
       .evidence = "Alone it failed to compile for h16, and within a network it took 6 to 10 ms "
                   "(the M6 study). It ran on an M5 (ANEForge)."},
      {.code = "ane-state",
       .topic = Topic::op,
       .severities = alwaysWarning,
       .meaning = "Some chips or releases of macOS refuse states.",
       .ops = {Op::read_state, Op::write_state},
       .condition = isInDoubt,
       .confidence = Confidence::disputed,
       .evidence = "ane-guide lists both ops for every chip, but `read_state` was refused when "
                   "ANEForge called the compiler directly. The tests of "
                   "computer-graphics-tools/ane run both.",
       .cure = Cure::yes,
       .rewrite = "passes the state as an input and an output"},
      {.code = "ane-doubtful-op",
       .topic = Topic::op,
       .severities = alwaysWarning,
       .meaning = "Reports disagree on whether the ANE has this op.",
       .ops = {Op::non_maximum_suppression, Op::random_uniform, Op::reshape_like, Op::slice_update},
       .condition =
           [](const Operation& op, const Context& context) {
             Answer problem = isInDoubt(op, context);
             if (op.is(Op::reshape_like) || op.is(Op::slice_update))
               problem->cure = Cure::sometimes;
             return problem;
           },
       .confidence = Confidence::disputed,
       .evidence = "ane-guide lists the last three, which ANEForge's sweep of an M5 saw refused. "
                   "The first ran in that sweep, but ane-guide says that it leaves the ANE.",
       .cure = Cure::sometimes,
       .rewrite = "spells `reshape_like` and `slice_update` with other ops if their sizes and "
                  "bounds are known"},
      {.code = "ane-exponential-overflow",
       .topic = Topic::op,
       .severities = alwaysWarning,
       .meaning = "The op compiles, but its exponential overflows fp16 where the result would fit.",
       .ops = {Op::reduce_log_sum_exp, Op::softplus},
       .condition = overflowsInside,
       .confidence = Confidence::oneSource,
       .evidence = "`softplus` gave 0 above about 10.4 (coremltools issue 2687), and "
                   "`reduce_log_sum_exp` gave 0 when its sum passed fp16's range (issue 2690).",
       .cure = Cure::yes,
       .rewrite = "uses a form that takes `exp` of nothing positive"},
      {.code = "ane-attention-mask",
       .topic = Topic::op,
       .severities = alwaysWarning,
       .meaning = "The mask of fused attention may be ignored.",
       .ops = {Op::scaled_dot_product_attention},
       .condition = hasMask,
       .confidence = Confidence::disputed,
       .evidence = "maderix/ANE and Orion report it, though the first's test may have swapped two "
                   "buffers. ane-guide describes a mask operand in the hardware, and the M4's "
                   "validator passes the op, with its numbers unchecked.",
       .cure = Cure::yes,
       .rewrite = "spells attention out as two products and a softmax"},
  };
}

}  // namespace

Rules opRules() {
  Rules rules = lackingOps();
  llvm::append_range(rules, doubtfulOps());
  return rules;
}

}  // namespace milane::passes::rules
