// `fmt`.
#include "cli/command.h"

namespace milane::test {
namespace {

TEST_F(Command, FmtChecksAndRewritesSeveralFiles) {
  const std::string commented =
      scratch.write("commented.mil", "// mine\n" + std::string(canonical));
  const std::string ended = scratch.write("ended.mil", std::string(canonical) + "\n");
  const std::string loose = variant("\n", "\r\n");
  fs::permissions(loose, fs::perms::owner_all);
  EXPECT_TRUE(milane({"fmt", "--check", model, ended}).is(0));
  EXPECT_TRUE(milane({"fmt", "--check", output, loose}).is(1, "does not have [not-canonical]"));
  EXPECT_TRUE(milane({"fmt", "--check", scratch.path()}).is(1, "[not-mil]"));
  EXPECT_NE(contentsOf(loose), canonical);

  EXPECT_TRUE(milane({"fmt", "--in-place", commented, loose, ended}).is(1, "[has-comments]"));
  EXPECT_TRUE(contentsOf(commented).starts_with("// mine"));
  EXPECT_TRUE(contentsOf(ended).ends_with('\n'));
  EXPECT_EQ(contentsOf(loose), canonical);
  EXPECT_EQ(fs::status(loose).permissions(), fs::perms::owner_all);
  EXPECT_TRUE(milane({"fmt", "--in-place", "--drop-comments", commented}).is(0));
  EXPECT_EQ(contentsOf(commented), canonical);

  EXPECT_TRUE(milane({"fmt", model, "--in-place", "--check"}).is(2));
  EXPECT_TRUE(milane({"fmt", model, "--in-place", "-o", output}).is(2));
  EXPECT_TRUE(milane({"fmt", model, "--drop-comments", "--check"}).is(2));
}

TEST_F(Command, FmtEndsOnlyStandardOutputWithANewline) {
  const std::string loose = variant("x = x, y = x", "y=x,/* swapped */x=x");
  EXPECT_EQ(milane({"fmt", loose}).out, std::string(canonical) + "\n");
  EXPECT_TRUE(milane({"fmt", loose, "-o", loose}).is(1, "[has-comments]"));
  input = loose;
  EXPECT_TRUE(milane({"fmt", "-", "-o", loose}).is(1, "[has-comments]"));
  EXPECT_TRUE(milane({"fmt", loose, "-o", loose, "--drop-comments"}).is(0));
  EXPECT_EQ(contentsOf(loose), canonical);
  EXPECT_TRUE(milane({"fmt", variant("2]> y", "3]> y")}).is(0, "[1, 3]> y"));
  EXPECT_TRUE(milane({"fmt", variant(";", ""), "-o", output}).is(1, "[syntax]"));
  EXPECT_FALSE(fs::exists(output));
}

}  // namespace
}  // namespace milane::test
