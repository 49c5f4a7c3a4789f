// Text that milane reads and Apple's compiler does not. What is not MIL at all fails in the reader.
#include <llvm/ADT/STLExtras.h>

#include "ir/schema/describe.h"
#include "ir/schema/op_table.h"
#include "ir/verify/foreign_ops.h"
#include "passes/rules/rule.h"
#include "support/diagnostics.h"

namespace milane::passes::rules {
namespace {

using namespace ir;

Answer isShorthand(const Module& module, const Context&) {
  if (!module.origin.isShorthand) return {};
  return Problem{"this file has no 'program' header, and Apple's compiler takes no shorthand"};
}

/// Apple's compiler has ops of its own beyond those that coremltools publishes.
bool isPrivateToApple(std::string_view name) {
  static constexpr std::string_view others[] = {"call",    "cost_volume", "cross_product",
                                                "degamma", "gamma",       "matrix_decomposition"};
  return name.starts_with("ne_") || name.starts_with("pe_") || name.ends_with("_buffer") ||
         name.ends_with("_buffer_to_tensor") || llvm::is_contained(others, name);
}

Answer isUnknown(const Operation& op, const Context&) {
  if (op.def()) return {};
  if (isPrivateToApple(op.name())) {
    return Problem{
        .message = fmt::format("'{}' is private to Apple, and cannot be checked", op.name()),
        .isDoubtful = true};
  }
  const std::string spelling = spellingOfForeignOp(op.name());
  return Problem{.message = fmt::format("MIL has no op '{}'", op.name()),
                 .advice = spelling.empty() ? didYouMean(op.name(), OpTable::names()) : spelling};
}

bool appleOmits(const Operation& op, const Param& param) {
  return op.is(Op::slice_by_index) || (op.is(Op::gather) && param.name == "batch_dims");
}

Answer omitsDefault(const Operation& op, const Context&) {
  if (!op.def()) return {};
  std::string names;
  std::string values;
  int count = 0;
  bool isDoubtful = true;
  for (const Param& param : op.def()->params) {
    if (!param.hasDefault() || op.operand(param.name)) continue;
    const std::string_view comma = count++ > 0 ? ", " : "";
    names += fmt::format("{}'{}'", comma, param.name);
    values += fmt::format("{}{} ({})", comma, param.name, describeDefault(param));
    isDoubtful &= appleOmits(op, param);
  }
  if (count == 0) return {};
  return Problem{.message = fmt::format("{}: {} {} left out, and Apple's compiler {} defaults",
                                        op.name(), names, count > 1 ? "are" : "is",
                                        isDoubtful ? "may not fill in" : "does not fill in"),
                 .isDoubtful = isDoubtful,
                 .advice = "add " + values};
}

}  // namespace

Rules textRules() {
  return {
      {.code = "ane-shorthand",
       .topic = Topic::text,
       .severities = alwaysError,
       .meaning = "The file is in the short form that articles print.",
       .condition = isShorthand,
       .confidence = Confidence::independentSources,
       .evidence = "Every program that Apple's compiler is recorded to take has a `program` header "
                   "and a list of outputs, and ill-typed ops are refused (mil-hwx-compiler, "
                   "ironmill).",
       .cure = Cure::yes,
       .rewrite = "expands the text",
       .advice = "print the full MIL with `milane fmt`"},
      {.code = "ane-unknown-op",
       .topic = Topic::text,
       .severities = alwaysError,
       .meaning = "MIL has no op of this name. One of Apple's private ops only warns.",
       .condition = isUnknown,
       .confidence = Confidence::independentSources,
       .evidence = "`rms_norm` was refused in mil-hwx-compiler, and `neg` and `where` in ironmill. "
                   "ane-guide lists further ops, such as `ne_conv`, that only Apple defines.",
       .rewrite = "cannot run the op on either device"},
      {.code = missingDefaultCode,
       .topic = Topic::text,
       .severities = alwaysError,
       .meaning = "A parameter is left to its default. Those of `slice_by_index`, and `batch_dims` "
                  "of `gather`, only warn.",
       .condition = omitsDefault,
       .confidence = Confidence::independentSources,
       .evidence =
           "`log`, `rsqrt` and `inverse` fail without `epsilon` (ironmill, "
           "mil-hwx-compiler), and `conv` without `pad` (coremltools issue 2127). Failures "
           "of `pad`, `concat` and `gelu` fit the same cause, untested. No program recorded "
           "as accepted omits a default, but models printed by Core ML omit the ones that "
           "only warn.",
       .cure = Cure::yes,
       .rewrite = "writes out every default"},
  };
}

}  // namespace milane::passes::rules
