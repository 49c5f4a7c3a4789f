// The tables in docs/ that come from tables in the code must not go stale.
#include <fmt/ranges.h>

#include "passes/pass.h"
#include "support/mil_files.h"
#include "support/scratch.h"

namespace milane::test {
namespace {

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
  for (const auto& [code, meaning] : ir::allCodes())
    table += fmt::format("| `{}` | {} |\n", code, meaning);
  expectSection("diagnostics.md", "codes", table);
}

TEST(Docs, ListEveryPass) {
  std::string text = fmt::format(
      "    opt:      {}\n    compile:  {}, then the split into steps\n\n",
      fmt::join(passes::optimizePipeline(), ", "), fmt::join(passes::compilePipeline(), ", "));
  text += "| Pass | Does |\n|---|---|\n";
  for (const passes::Pass& pass : passes::allPasses())
    text += fmt::format("| `{}` | {} |\n", pass.name, pass.doc);
  expectSection("compilation.md", "passes", text);
}

}  // namespace
}  // namespace milane::test
