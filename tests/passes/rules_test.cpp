// The ANE rules, each on both sides of its boundary.
#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "harness/checks.h"
#include "ir/schema/op_table.h"
#include "milane/check.h"
#include "passes/rule_cases.h"
#include "passes/rules/rule.h"
#include "support/diagnostics.h"
#include "tools/explain.h"

namespace milane::passes {
namespace {

using namespace tools;
using namespace rules;
using namespace rule_programs;

std::vector<Finding> findingsOf(const Text& text,
                                std::vector<Chip> chips = {allChips.begin(), allChips.end()}) {
  return checkForAne(read(text), std::move(chips));
}

TEST(Rules, FireAtTheirBoundariesAndNotBelow) {
  for (const auto& [code, expected, text] : allCases()) {
    SCOPED_TRACE(fmt::format("{}: {}", code, text.substr(0, 600)));
    std::vector<Finding> findings;
    EXPECT_NO_THROW(findings = findingsOf(text));
    Text actual = "......";
    for (const Finding& finding : findings) {
      if (finding.diagnostic.code != code) continue;
      EXPECT_GT(finding.diagnostic.position.column, 0);
      for (const AffectedChip& affected : finding.chips) {
        actual[static_cast<int>(affected.chip)] = affected.severity == Severity::error ? 'E' : 'w';
      }
    }
    EXPECT_EQ(actual, expected);
  }
}

TEST(Rules, EachHaveACaseOnBothSides) {
  const std::vector<Case> cases = allCases();
  for (const Rule& rule : allRules()) {
    EXPECT_EQ(rule.condition.index() == 0, rule.topic == Topic::numbers) << rule.code;
    if (rule.topic == Topic::numbers || rule.topic == Topic::choice) continue;
    Text seen;
    for (const Case& entry : cases) seen += entry.code == rule.code ? entry.expected : "";
    EXPECT_NE(seen.find_first_of("Ew"), Text::npos) << rule.code << " never fires";
    EXPECT_NE(seen.find('.'), Text::npos) << rule.code << " always fires";
  }
  for (const Case& entry : cases) EXPECT_TRUE(ruleWithCode(entry.code)) << entry.code;
}

/// A new op that is neither would go to a CPU step unnoticed.
TEST(Rules, EachOpIsTrustedOrHasAReasonNotToBe) {
  using enum ir::Op;
  // `compile` folds or rewrites these, makes them itself, or says `ane-left-to-cpu`.
  std::set excused{const_,
                   identity,
                   fill,
                   fill_like,
                   softplus_parametric,
                   dequantize,
                   quantize,
                   tensor_buffer_to_tensor,
                   tensor_to_tensor_buffer};
  for (const Rule& rule : allRules()) excused.insert(rule.ops.begin(), rule.ops.end());
  for (const ir::Op op : ir::OpTable::ops()) {
    const ir::OpDef& def = *ir::OpTable::get().versions(op).back();
    EXPECT_TRUE(def.isTrustedOnAne || def.isCompressed || excused.contains(op)) << def.name;
  }
}

TEST(Rules, AreWellFormed) {
  std::set<std::string_view> codes;
  for (const CodeInfo& info : allCodes()) codes.insert(info.code);
  for (const Rule& rule : allRules()) {
    SCOPED_TRACE(rule.code);
    EXPECT_TRUE(codes.insert(rule.code).second && rule.code.starts_with("ane-"));
    EXPECT_TRUE(rule.meaning.ends_with('.') && rule.evidence.ends_with('.'));
    EXPECT_FALSE(rule.cure != Cure::no && rule.rewrite == leavesToCpu);
    if (rule.confidence != Confidence::disputed) continue;
    for (const Chip chip : allChips) EXPECT_NE(rule.severities.on(chip), Severity::error);
  }
  for (const std::string_view code : codes) EXPECT_NE(explain(code).meaning, "") << code;
  EXPECT_TRUE(test::failsWith([] { explain("ane-nam"); }, "bad-option", "'ane-nan'"));
}

TEST(Rules, GiveOneFindingForSeveralChips) {
  const std::vector<Finding> findings =
      findingsOf(conv({1, 16}), {Chip::m4, Chip::m2, Chip::m1, Chip::m4});
  ASSERT_EQ(findings.size(), 1);
  const Diagnostic& diagnostic = findings[0].diagnostic;
  EXPECT_EQ(diagnostic.severity, Severity::error);
  EXPECT_EQ(diagnostic.position.line, 2);
  EXPECT_EQ(diagnostic.message,
            "conv: the kernel is 16 wide (h13/M1: at most 13; h14/M2: at most 13, in doubt; "
            "h16/M4: at most 15)");
  EXPECT_EQ(findings[0].cure, Cure::yes);
  EXPECT_TRUE(diagnostic.fix.starts_with("`compile` cures this")) << diagnostic.fix;
}

TEST(Rules, SayWhenThisCaseHasNoCure) {
  const auto cure = [](const Text& text) {
    const std::vector<Finding> findings = findingsOf(text);
    return std::ranges::find(findings, "ane-gather-indices",
                             [](const Finding& f) { return f.diagnostic.code; })
        ->diagnostic.fix;
  };
  EXPECT_TRUE(cure(gather(ints({0, 1}))).starts_with("`compile` may cure"));
  EXPECT_EQ(cure(gather("i", ", tensor<int32, [2]> i")),
            "`compile` cannot cure this: it leaves the op to the CPU");
}

}  // namespace
}  // namespace milane::passes
