// The tables in docs/ that come from tables in the code must not go stale.
#include <fmt/ranges.h>

#include "grammar/onnx/operators.h"
#include "harness/mil_files.h"
#include "harness/scratch.h"
#include "passes/pass.h"
#include "passes/rules/rule.h"
#include "target/sim/methods.h"
#include "tools/explain.h"

namespace milane::test {
namespace {

using namespace tools;

/// Expects `text` between `<!-- generated: NAME -->` and `<!-- end -->` in a page.
void expectSection(std::string_view page, std::string_view name, std::string_view text) {
  const std::filesystem::path file = projectRoot() / "docs" / page;
  std::string contents = contentsOf(file);
  const std::string opening = fmt::format("<!-- generated: {} -->\n", name);
  ASSERT_NE(contents.find(opening), std::string::npos);
  const std::size_t start = contents.find(opening) + opening.size();
  expectFileHolds(file,
                  contents.replace(start, contents.find("<!-- end -->", start) - start, text));
}

TEST(Docs, ListEveryCode) {
  std::string table = "| Code | Meaning |\n|---|---|\n";
  for (const auto& [code, meaning] : allCodes())
    table += fmt::format("| `{}` | {} |\n", code, meaning);
  expectSection("diagnostics.md", "codes", table);
}

TEST(Docs, ListEveryOnnxOperator) {
  std::map<std::string_view, std::vector<std::string_view>> names;
  std::string limits = "| Operator | Limits |\n|---|---|\n";
  for (const grammar::onnx::Operator& entry : grammar::onnx::allOperators()) {
    names[entry.domain].push_back(entry.name);
    if (entry.limits.empty()) continue;
    limits += fmt::format("| `{}{}{}` | {} |\n", entry.domain, entry.domain.empty() ? "" : ".",
                          entry.name, entry.limits);
  }
  std::string text;
  for (const auto& [domain, list] : names) {
    text += fmt::format("**{}** ({}): {}.\n\n", domain.empty() ? "ONNX's own" : domain, list.size(),
                        fmt::join(list, ", "));
  }
  expectSection("onnx.md", "operators", text + limits);
}

TEST(Docs, SayHowWellEachOpIsSimulated) {
  std::string table =
      "| Ops | Rule | h13 | h14 | h15 | h16 | h17 | h18 |\n|---|---|---|---|---|---|---|---|\n";
  for (const target::sim::Method& method : target::sim::allMethods()) {
    table += method.ops.empty() ? "| Every other op that computes"
                                : fmt::format("| `{}`", fmt::join(method.ops, "`, `"));
    table += fmt::format("{}{} | {} |", method.when.empty() ? "" : " ", method.when, method.rule);
    for (const auto fidelity : method.fidelity) table += fmt::format(" {} |", toString(fidelity));
    table += "\n";
  }
  expectSection("simulator.md", "methods", table);
}

TEST(Docs, ListEveryAneRule) {
  using passes::rules::Topic;
  const std::pair<Topic, std::string_view> sections[] = {{Topic::text, "Text"},
                                                         {Topic::op, "Ops"},
                                                         {Topic::type, "Types and ports"},
                                                         {Topic::size, "Sizes"},
                                                         {Topic::precision, "Precision"},
                                                         {Topic::numbers, "Numbers"},
                                                         {Topic::choice, "Left to the CPU"}};
  std::string text;
  std::size_t listed = 0;
  for (const auto& [topic, title] : sections) {
    text += fmt::format("\n## {}\n", title);
    for (const passes::rules::Rule& rule : passes::rules::allRules()) {
      if (rule.topic != topic) continue;
      ++listed;
      const Explanation entry = explain(rule.code);
      text +=
          fmt::format("\n### `{}`\n\n{}\n\n- Chips: {}.\n", rule.code, entry.meaning, entry.chips);
      if (!entry.limits.empty()) text += fmt::format("- Limit: {}.\n", entry.limits);
      text +=
          fmt::format("- Evidence ({}): {}\n- {}.\n", entry.confidence, entry.evidence, entry.cure);
    }
  }
  EXPECT_EQ(listed, passes::rules::allRules().size());
  expectSection("ane-rules.md", "rules", text);
}

std::string sourcesIn(std::initializer_list<const char*> folders) {
  std::string text;
  for (const char* folder : folders) {
    for (const auto& entry :
         std::filesystem::recursive_directory_iterator(projectRoot() / folder)) {
      const std::filesystem::path kind = entry.path().extension();
      if (kind == ".cpp" || kind == ".h" || kind == ".mil") text += contentsOf(entry.path());
    }
  }
  return text;
}

/// A test names a code only in order to expect it.
TEST(Codes, ThatCanBeRaisedAreEachExpectedByATest) {
  const std::string product = sourcesIn({"support", "ir", "target", "formats", "grammar", "passes",
                                         "codegen", "runtime", "tools", "cli"});
  const std::string tests = sourcesIn({"tests"});
  const auto check = [&](std::string_view enumerator, std::string_view code) {
    const auto names = [&](const std::string& text) {
      return text.find(fmt::format("\"{}\"", code)) != std::string::npos ||
             text.find(fmt::format("[{}]", code)) != std::string::npos;
    };
    if (code == "internal") return;  // Only a fault in milane leads to it.
    if (names(product) || product.find(fmt::format("Code::{}", enumerator)) != std::string::npos) {
      EXPECT_TRUE(names(tests)) << "no test expects " << code;
    }
  };
#define MILANE_CODE(enumerator, code, meaning) check(#enumerator, code);
#include "support/codes.def"
#undef MILANE_CODE
}

TEST(Docs, ListEveryPass) {
  std::string text = fmt::format(
      "    opt:      {}, until nothing changes\n    compile:  {}, then the split into steps\n\n",
      fmt::join(passes::optimizePipeline().passes, ", "),
      fmt::join(passes::compilePipeline().passes, ", "));
  text += "| Pass | Does |\n|---|---|\n";
  for (const passes::Pass& pass : passes::allPasses())
    text += fmt::format("| `{}` | {} |\n", pass.name, pass.doc);
  expectSection("compilation.md", "passes", text);
}

}  // namespace
}  // namespace milane::test
