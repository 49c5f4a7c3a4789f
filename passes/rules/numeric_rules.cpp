// Where the ANE's arithmetic differs from IEEE fp16. These depend on the data, so they have no
// condition, and `check` does not report them.
#include "passes/rules/rule.h"

namespace milane::passes::rules {

Rules numericRules() {
  constexpr std::string_view rescales =
      "scales values by powers of two, as far as measuring shows the need";
  return {
      {.code = "ane-sum-overflow",
       .topic = Topic::numbers,
       .severities = alwaysWarning,
       .meaning = "A running sum in `conv`, `matmul` or `linear`, bias included, reaches 32768 in "
                  "magnitude and stays infinite.",
       .confidence = Confidence::independentSources,
       .evidence = "Measured on an M4 and an M6 (the M6 study), and on seven machines from M1 to "
                   "M5 Pro (ANEForge). 32752 passes, and elementwise ops keep all of fp16's range.",
       .cure = Cure::sometimes,
       .rewrite = rescales,
       .advice = "scale an operand down by a power of two, and the result back up"},
      {.code = "ane-small-products",
       .topic = Topic::numbers,
       .severities = alwaysWarning,
       .meaning = "Products in a sum are rounded to multiples of 2^-16, so small ones and "
                  "subnormals are lost.",
       .confidence = Confidence::independentSources,
       .evidence =
           "The M6 study finds a 32-bit fixed-point accumulator with 16 fraction bits. That "
           "rule gives, to 14 digits, the errors that ANEForge recorded for random products "
           "on an M1, an M2, an M4 and an M5.",
       .cure = Cure::sometimes,
       .rewrite = rescales,
       .advice = "scale an operand up by a power of two, and the result back down"},
      {.code = "ane-slice-overflow",
       .topic = Topic::numbers,
       .severities = warningOn(Chip::h13, Chip::h14),
       .meaning = "A slice of the last axis that does not start at 0 turns magnitudes above 4094 "
                  "into infinity.",
       .confidence = Confidence::oneSource,
       .evidence = "One test gave this on four machines with h13 and h14 (ane-guide, ANEForge). An "
                   "M4 and an M5 are free of it, and nobody has measured an M3.",
       .cure = Cure::yes,
       .rewrite = "divides by 16 around the slice",
       .advice = "slice another axis, or scale by 1/16 around the slice"},
      {.code = "ane-tie-rounding",
       .topic = Topic::numbers,
       .severities = alwaysWarning,
       .meaning =
           "A result halfway between two fp16 values is rounded away from zero, not to even.",
       .confidence = Confidence::independentSources,
       .evidence =
           "2049 became 2050 on an M1, an M2, an M4 and an M5 (ANEForge), and on an M6 (the M6 "
           "study). ane-guide says that an M1 rounds to even, but the recorded errors of "
           "its products need ties away.",
       .rewrite = "does not change rounding",
       .advice = "allow one unit in the last place"},
      {.code = "ane-nan",
       .topic = Topic::numbers,
       .severities = alwaysWarning,
       .meaning = "The ANE has no NaN. One that comes in becomes +inf, and an op that should make "
                  "one gives 0.",
       .confidence = Confidence::independentSources,
       .evidence = "ane-guide and the M6 study both saw NaN become +inf and -0 become +0. Only "
                   "ane-guide measured 0 for inf - inf, 0 * inf, sqrt(-1) and log(-1), and -45440 "
                   "for log(0).",
       .rewrite = "adds no guards",
       .advice = "keep each operand within its op's domain"},
      {.code = "ane-infinite-mask",
       .topic = Topic::numbers,
       .severities = alwaysWarning,
       .meaning = "An attention mask holds -inf.",
       .confidence = Confidence::oneSource,
       .evidence = "Apple's own guidance says to use -40000. It gives no measurement.",
       .cure = Cure::sometimes,
       .rewrite = "makes each mask of a softmax finite",
       .advice = "mask with -40000, and keep that value out of products"},
      {.code = "ane-table-error",
       .topic = Topic::numbers,
       .severities = alwaysWarning,
       .meaning =
           "Activations come from tables of 33 points, and the exact and tanh modes of `gelu` "
           "share one.",
       .confidence = Confidence::independentSources,
       .evidence = "ane-guide, the M6 study and ironmill measured them, and mil-hwx-compiler found "
                   "the tables in compiled programs. The worst absolute errors are 0.0009 for "
                   "`erf`, 0.0017 for `tanh`, 0.0034 for `sigmoid`, 0.006 for `gelu`, 0.007 for "
                   "`log` and 0.015 for `silu`.",
       .cure = Cure::sometimes,
       .rewrite = "takes `silu`, `gelu` and `sigmoid` through `tanh`, if measuring shows the need",
       .advice = "set tolerances to match"},
      {.code = "ane-half-overflow",
       .topic = Topic::numbers,
       .severities = alwaysWarning,
       .meaning = "A value passes 65504, as `exp` does above 11.09 and `square` from 256.",
       .confidence = Confidence::independentSources,
       .evidence = "Measured by ane-guide and the M6 study. `softmax` takes the maximum out first, "
                   "and is safe.",
       .cure = Cure::sometimes,
       .rewrite = rescales,
       .advice = "keep `softmax` whole, and scale down before squaring"},
  };
}

}  // namespace milane::passes::rules
