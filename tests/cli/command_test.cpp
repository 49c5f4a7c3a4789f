// Runs the built command as a user does.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "milane/npz.h"
#include "support/ane_double.h"
#include "support/checks.h"
#include "support/scratch.h"

namespace milane {
namespace {

namespace fs = std::filesystem;
using test::contentsOf;
using Words = std::vector<std::string>;

constexpr std::string_view canonical = R"(program(1.3)
{
    func main<ios18>(tensor<fp32, [1, 2]> x) {
            tensor<fp32, [1, 2]> unused = relu(x = x);
            tensor<fp32, [1, 2]> y = add(x = x, y = x);
        } -> (y);
})";

struct Outcome {
  int status = -1;
  std::string out, err;

  /// The status is `expected`, and `words` are on standard output if that is 0, else on standard
  /// error.
  testing::AssertionResult is(int expected, std::string_view words = {}) const {
    const bool says = (expected == 0 ? out : err).find(words) != std::string::npos;
    return testing::AssertionResult(status == expected && says) << status << "\n" << out << err;
  }
};

class Command : public testing::Test {
 protected:
  /// `environment` is all that the command gets.
  Outcome milane(Words words, Words environment = {}) const {
    const auto pointers = [](Words& strings) {
      std::vector<char*> list;
      for (std::string& string : strings) list.push_back(string.data());
      list.push_back(nullptr);
      return list;
    };
    words.insert(words.begin(), MILANE_COMMAND);
    const fs::path out = scratch.write("stdout", "");
    const fs::path err = scratch.write("stderr", "");
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, 1, out.c_str(), O_WRONLY, 0);
    posix_spawn_file_actions_addopen(&files, 2, err.c_str(), O_WRONLY, 0);
    pid_t child = 0;
    const int error = posix_spawn(&child, MILANE_COMMAND, &files, nullptr, pointers(words).data(),
                                  pointers(environment).data());
    posix_spawn_file_actions_destroy(&files);
    int status = 0;
    if (error != 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status)) return {};
    return {WEXITSTATUS(status), contentsOf(out), contentsOf(err)};
  }

  std::string variant(std::string_view from, std::string_view to) const {
    return scratch.write("variant.mil",
                         std::string(canonical).replace(canonical.find(from), from.size(), to));
  }

  std::string archive(const Tensors& tensors) const {
    saveNpz(tensors, scratch / "in.npz");
    return scratch / "in.npz";
  }

  test::Scratch scratch;
  const std::string model = scratch.write("a model/model.mil", canonical).parent_path();
  const std::string output = scratch / "output";
  const std::string results = scratch / "out.npz";
  const Tensor x{{1, 2}, std::vector{1.5, -2.0}};
  const Tensors doubled{{"y", Tensor({1, 2}, std::vector{3.0F, -4.0F})}};
  const Words noAne{"MILANE_ANE_LIBRARY=" + (scratch / "absent.so").string()};
};

TEST_F(Command, HelpHasExamples) {
  EXPECT_TRUE(milane({"--version"}).is(0, "milane "));
  EXPECT_TRUE(milane({"--help"}).is(0, "Exit status"));
  for (const std::string name : {"check", "fmt", "opt", "compile", "run"}) {
    EXPECT_TRUE(milane({name, "--help"}).is(0, "\n  milane " + name + " "));
  }
}

TEST_F(Command, WrongUsageIsStatus2) {
  EXPECT_TRUE(milane({}).is(2, "compile"));
  EXPECT_TRUE(milane({"chek", model}).is(2, "'chek'"));
  EXPECT_TRUE(milane({"check"}).is(2, "MODEL"));
  EXPECT_TRUE(milane({"check", model, "--fast"}).is(2, "--fast"));
  EXPECT_TRUE(milane({"fmt", model, "-o", ""}).is(2, "empty"));
  EXPECT_TRUE(milane({"fmt", model, "-o", output, "extra"}).is(2, "extra"));
  EXPECT_TRUE(milane({"opt", model}).is(2, "--output"));
  EXPECT_TRUE(milane({"compile", model, "-o", output, "--target", "z80"}).is(2, "z80"));
  EXPECT_TRUE(milane({"run", model, "-o", output, "--device", "gpu"}).is(2, "auto, cpu or ane"));
  EXPECT_FALSE(fs::exists(output));
}

TEST_F(Command, CheckLocatesErrors) {
  EXPECT_TRUE(milane({"check", model}).is(0, "No errors"));
  EXPECT_TRUE(milane({"check", variant("2]> y", "3]> y")}).is(1, "variant.mil:5:"));
  EXPECT_TRUE(milane({"check", output}).is(1, "[unreadable-file]"));
  const std::string weighted = variant(
      "y = x",
      R"(y = tensor<fp32, [2]>(BLOBFILE(path = string("@model_path/w.bin"), offset = uint64(64))))");
  EXPECT_TRUE(milane({"check", weighted}).is(1, "[weight-file]"));
  EXPECT_TRUE(milane({"check", weighted, "--no-weights"}).is(0));
}

TEST_F(Command, FmtEndsOnlyStandardOutputWithANewline) {
  const std::string loose = variant("x = x, y = x", "y=x,/* swapped */x=x");
  EXPECT_EQ(milane({"fmt", loose}).out, std::string(canonical) + "\n");
  EXPECT_TRUE(milane({"fmt", loose, "-o", loose}).is(0));
  EXPECT_EQ(contentsOf(loose), canonical);
  EXPECT_TRUE(milane({"fmt", variant("2]> y", "3]> y")}).is(0, "[1, 3]> y"));
  EXPECT_TRUE(milane({"fmt", variant(";", ""), "-o", output}).is(1, "[syntax]"));
  EXPECT_FALSE(fs::exists(output));
}

TEST_F(Command, OptWritesAModelButNotOverItsInput) {
  EXPECT_TRUE(milane({"opt", model, "-o", output}).is(0));
  EXPECT_TRUE(milane({"check", output}).is(0));
  EXPECT_EQ(contentsOf(output + "/model.mil").find("unused"), std::string::npos);
  EXPECT_TRUE(milane({"opt", model, "-o", model}).is(1, "[output-refused]"));
  EXPECT_TRUE(milane({"compile", model, "-o", model}).is(1, "[output-refused]"));
  EXPECT_EQ(contentsOf(model + "/model.mil"), canonical);
}

TEST_F(Command, RunTakesWhatItNeedsAndListsWhatItGives) {
  Words run{"run", model, "--inputs", archive({{"x", x}, {"z", x}}), "-o", results};
  const Outcome outcome = milane(run, noAne);
  EXPECT_TRUE(outcome.is(0, "Ran on cpu"));
  EXPECT_TRUE(outcome.is(0, "y: fp32 [1, 2]"));
  EXPECT_NE(outcome.err.find("warning: the model has no input 'z'"), std::string::npos);
  EXPECT_EQ(loadNpz(results), doubled);
  run.back() = "/dev/stdout";
  EXPECT_EQ(milane(run, noAne).out, contentsOf(results));
  EXPECT_TRUE(milane({"run", model, "-o", results}, noAne).is(1, "the model takes x: fp32 [1, 2]"));
  EXPECT_TRUE(
      milane({"run", model, "--function", "f", "-o", results}, noAne).is(1, "no function 'f'"));
}

TEST_F(Command, WithoutAnAneItSaysSo) {
  const Outcome outcome = milane({"compile", model, "--target", "m4", "-o", output}, noAne);
  EXPECT_TRUE(outcome.is(0, "Compiled for h16 into 1 step."));
  EXPECT_TRUE(outcome.is(0, "Did not hand"));
  Words run{"run", output, "--inputs", archive({{"x", x}}), "-o", results, "--device", "ane"};
  EXPECT_TRUE(milane(run, noAne).is(3, "[no-device]"));
  EXPECT_FALSE(fs::exists(results));
  run.back() = "cpu";
  EXPECT_TRUE(milane(run, noAne).is(0, "Ran on cpu"));
  EXPECT_EQ(loadNpz(results), doubled);
}

TEST_F(Command, TheTestDoubleIsNeverReportedAsHardware) {
  if (test::aneDoublePath().empty()) GTEST_SKIP() << "the test double is not built";
  const Words environment{"MILANE_ANE_LIBRARY=" + test::aneDoublePath()};
  EXPECT_TRUE(milane({"compile", model, "-o", output}, environment).is(0, "test double"));
  EXPECT_TRUE(milane({"run", output, "--inputs", archive({{"x", x}}), "-o", results}, environment)
                  .is(0, "test double"));
  EXPECT_EQ(loadNpz(results), doubled);
}

}  // namespace
}  // namespace milane
