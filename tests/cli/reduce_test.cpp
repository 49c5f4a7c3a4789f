// `reduce`.
#include <fmt/format.h>

#include "cli/command.h"

namespace milane::test {
namespace {

class Reduce : public Command {
 protected:
  Reduce() {
    std::string text = "program(1.3) { func main<ios18>(tensor<fp16, [4, 8]> v0) {\n";
    for (int i = 0; i < 60; ++i) {
      text += fmt::format("tensor<fp16, [4, 8]> v{} = {};\n", i + 1,
                          i == 37 ? "mod(x = v37, y = v20)" : fmt::format("tanh(x = v{})", i));
    }
    scratch.write(source, text + "} -> (v60);\nfunc other<ios18>(fp32 a) { } -> (a); }");
  }

  const std::string source = scratch / "long.mil";
  const std::string self = MILANE_COMMAND;
};

TEST_F(Reduce, KeepsJustTheOpThatFails) {
  EXPECT_TRUE(milane({"reduce", source, "-o", output, "--", self, "check", "{}", "--target", "m1"})
                  .is(0, "Reduced 60 ops to 1,"));
  const std::string text = contentsOf(output + "/model.mil");
  EXPECT_NE(text.find("= mod("), std::string::npos) << text;
  EXPECT_EQ(text.find("other"), std::string::npos) << text;
}

TEST_F(Reduce, GivesTheCommandItsWordsAsTheyAre) {
  const std::string script = scratch.write("fail.sh", R"sh(#!/bin/sh
[ "$1" = '$(x); [a,b]' ] && [ "$2" = '' ] && [ "$(grep -c tanh "$3/model.mil")" -ge 3 ] && kill -9 $$
exit 1)sh");
  fs::permissions(script, fs::perms::owner_all);
  EXPECT_TRUE(milane({"reduce", source, "-o", output, "--", script, "$(x); [a,b]", ""},
                     {"PATH=/usr/bin:/bin"})
                  .is(0, "Reduced 60 ops to 3,"));
}

TEST_F(Reduce, LeavesALoopItsCounter) {
  scratch.write(source, R"(program(1.3) { func main<ios18>(fp32 x) {
    int32 turns, fp32 y = while_loop(loop_vars = (int32(0), x))
      (int32 i, fp32 a) { bool more = less(x = i, y = int32(3)); } -> (more)
      (int32 j, fp32 b) { int32 next = add(x = j, y = int32(1)); fp32 c = tanh(x = b); } -> (next, c);
  } -> (y); })");
  EXPECT_TRUE(milane({"reduce", source, "-o", output, "--", "sh", "-c",
                      R"(! grep -q while_loop "$0/model.mil")", "{}"},
                     {"PATH=/usr/bin:/bin"})
                  .is(0, "Reduced 4 ops to 3,"));
  EXPECT_NE(contentsOf(output + "/model.mil").find("= add("), std::string::npos);
}

TEST_F(Reduce, NeedsACommandThatFails) {
  EXPECT_TRUE(milane({"reduce", source, "-o", output, "--", self, "check", source})
                  .is(1, "succeeds [no-failure]"));
  EXPECT_TRUE(
      milane({"reduce", source, "-o", output, "--", scratch / "absent"}).is(1, "cannot start"));
  EXPECT_TRUE(
      milane({"reduce", source, "-o", output, "--match", "zebra", "--", self}).is(1, "zebra"));
  EXPECT_TRUE(milane({"reduce", source, "-o", output}).is(2, "--"));
  EXPECT_FALSE(fs::exists(output));
}

}  // namespace
}  // namespace milane::test
