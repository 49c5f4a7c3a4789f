// Runs the built command as a user does.
#include <fstream>

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include "ir/json.h"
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
    posix_spawn_file_actions_addopen(&files, 0, input.c_str(), O_RDONLY, 0);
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
  std::string input = "/dev/null";
  const std::string output = scratch / "output";
  const std::string results = scratch / "out.npz";
  const Tensor x{{1, 2}, std::vector{1.5, -2.0}};
  const Tensors doubled{{"y", Tensor({1, 2}, std::vector{3.0F, -4.0F})}};
  const Words noAne{"MILANE_ANE_LIBRARY=" + (scratch / "absent.so").string()};
};

TEST_F(Command, HelpHasExamples) {
  EXPECT_TRUE(milane({"--version"}).is(0, "milane "));
  EXPECT_TRUE(milane({"--help"}).is(0, "Exit status"));
  for (const std::string name :
       {"check", "explain", "fmt", "opt", "compile", "run", "inspect", "doctor", "bench"}) {
    EXPECT_TRUE(milane({name, "--help"}).is(0, "\n  milane " + name + " "));
  }
}

TEST_F(Command, RangesWarnsAndSummarises) {
  EXPECT_TRUE(milane({"ranges", model, "--inputs", archive({{"x", x}}), "--deny-warnings"})
                  .is(0, "No known problem on h13"));
  const std::string large = archive({{"x", Tensor({1, 2}, std::vector{1.0, 40000.0})}});
  const Outcome outcome = milane({"ranges", model, "--inputs", large, "--target", "m4"});
  EXPECT_TRUE(outcome.is(0, "80000    65504     0.8188x      5  y\n"));
  EXPECT_TRUE(outcome.is(0, "1 warning for h16"));
  EXPECT_TRUE(milane({"ranges", model, "--inputs", large, "--deny-warnings"})
                  .is(1, "warning: 'y' reaches 80000"));
  EXPECT_TRUE(milane({"ranges", model}).is(1, "'x' is missing"));
}

TEST_F(Command, RunWarnsOnceOfAnFp16Overflow) {
  const std::string halves = scratch.write("halves.mil", R"(program(1.3) {
    func main<ios18>(tensor<fp16, [300]> x) {
      tensor<fp16, [300]> masked = add(x = x, y = fp16(-inf));
      tensor<fp16, [300]> still = add(x = masked, y = x);
      tensor<fp16, [300]> a = square(x = x);
      tensor<fp16, [300]> b = exp(x = x);
    } -> (still, a, b); })");
  const auto warnings = [&](const std::string& path, const Tensor& array) {
    const Outcome outcome =
        milane({"run", path, "--inputs", archive({{"x", array}}), "-o", results}, noAne);
    EXPECT_TRUE(outcome.is(0));
    return outcome.err;
  };
  EXPECT_EQ(warnings(halves, Tensor({300}, std::vector(300, 11.0))), "");
  for (const int place : {0, 299}) {
    std::vector values(300, 1.0);
    values[place] = 256;
    const std::string text = warnings(halves, Tensor({300}, values));
    EXPECT_TRUE(text.starts_with(halves + ":5:")) << text;
    EXPECT_EQ(text.find("[fp16-overflow]"), text.rfind("[fp16-"));
  }
  ASSERT_TRUE(milane({"compile", model, "-o", output}, noAne).is(0));
  EXPECT_NE(warnings(output, Tensor({1, 2}, std::vector{1.0, 1e5})).find("'x' passes fp16's"),
            std::string::npos);
}

TEST_F(Command, StatsCountsAModelOrItsSteps) {
  EXPECT_TRUE(milane({"stats", model, "--target", "m2"}).is(0, "210 us  borrowed from h13"));
  EXPECT_TRUE(milane({"stats", model, "--format", "sarif"}).is(2, "--format"));
  const std::string flexible = scratch.write("flexible.mil", R"(program(1.3) {
    func main<ios18>(tensor<fp16, [?]> x) { fp16 y = matmul(x = x, y = x); } -> (y); })");
  const auto json = [&](Words words) {
    words.insert(words.end(), {"--format", "json"});
    return ir::JsonNode::parse(milane(words).out);
  };
  EXPECT_TRUE(milane({"stats", flexible}).is(0, " unknown\n"));
  EXPECT_TRUE(json({"stats", flexible})["total"]["multiply_accumulates"].isNull());
  EXPECT_EQ(json({"stats", flexible, "--shape", "x=7"})["total"]["multiply_accumulates"].integer(),
            7);

  const std::string mixed = scratch.write("mixed.mil", R"(program(1.3) {
    func main<ios18>(tensor<fp16, [2, 2]> x) {
      tensor<fp16, [2, 2]> a = matmul(x = x, y = x);
      tensor<int32, [2, 2]> b = argsort(x = a);
      tensor<fp16, [2, 2]> c = cast(x = b, dtype = string("fp16"));
      tensor<fp16, [2, 2]> y = matmul(x = c, y = c);
    } -> (y); })");
  ASSERT_TRUE(milane({"compile", mixed, "-o", output, "--target", "m4"}, noAne).is(0));
  EXPECT_TRUE(milane({"stats", output}).is(0, "0.204 ms  for the ANE steps only"));
  const ir::JsonNode folder = json({"stats", output});
  EXPECT_EQ(folder["target"].string(), "h16");
  EXPECT_EQ(folder["total"]["port_padding_bytes"].integer(), 4 * 2 * 60);
  EXPECT_TRUE(folder["steps"].items().at(1)["estimated_seconds"].isNull());
  EXPECT_TRUE(milane({"stats", output, "--shape", "x=1x2"}).is(1, "when it was compiled"));
}

TEST_F(Command, InspectsWhatCompileWrote) {
  ASSERT_TRUE(milane({"compile", model, "-o", output}, noAne).is(0));
  EXPECT_TRUE(milane({"inspect", output}).is(0, "Compiled folder"));
  EXPECT_TRUE(milane({"inspect", scratch.write("a.hwx", "\xCE\xFA\xEF\xBE")}).is(1, "the header"));
}

TEST_F(Command, DoctorExitsWith3WithNoDevice) {
  EXPECT_TRUE(milane({"doctor"}, noAne).is(3, "[no-device]"));
  const Outcome outcome = milane({"doctor", "--format", "json"}, noAne);
  EXPECT_EQ(outcome.status, 3);
  EXPECT_TRUE(ir::JsonNode::parse(outcome.out)["device"].isNull());
  EXPECT_TRUE(milane({"doctor", "--pause", "-1"}, noAne).is(2, "from 0 to 3600"));
}

TEST_F(Command, BenchClaimsNoHardwareThatItLacks) {
  EXPECT_TRUE(milane({"bench", model, "--runs", "2"}, noAne).is(0, "not figures of Neural Engine"));
  EXPECT_TRUE(milane({"bench", model, "--device", "ane"}, noAne).is(3, "[no-device]"));
  EXPECT_TRUE(milane({"bench", model, "--runs", "0"}, noAne).is(2, "--runs"));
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

TEST_F(Command, ChoosesListsPrintsAndTimesPasses) {
  EXPECT_TRUE(milane({"opt", "--list-passes"}).is(0, "\nlayout "));
  EXPECT_TRUE(milane({"opt", model, "-o", output, "--passes", "merge,fuss"}).is(2, "'fuss'"));
  const Outcome outcome = milane({"opt", "--passes", "merge,dead-code", model, "-o", output,
                                  "--print-after", "merge", "--time-passes"});
  EXPECT_TRUE(outcome.is(0, "// After merge\n" + std::string(canonical) + "\nPass "));
  EXPECT_TRUE(outcome.is(0, "\ndead-code        1 "));
  EXPECT_EQ(contentsOf(output + "/model.mil").find("unused"), std::string::npos);
}

TEST_F(Command, SaysWhatForcedACpuStep) {
  const std::string sorting = variant("tensor<fp32, [1, 2]> y = add(x = x, y = x)",
                                      "tensor<int32, [1, 2]> y = argsort(x = x)");
  EXPECT_TRUE(milane({"compile", sorting, "-o", output}).is(0, "[1, 2])\n      line 5: "));
  const Outcome refused = milane({"compile", sorting, "-o", results, "--ane-only"});
  EXPECT_TRUE(refused.is(1, "variant.mil:5:"));
  EXPECT_TRUE(refused.is(1, "[ane-"));
  EXPECT_FALSE(fs::exists(results));
  EXPECT_TRUE(milane({"compile", model, "-o", output, "--ane-only"}).is(0, "1 step"));
}

TEST_F(Command, VerifiesPasses) {
  EXPECT_TRUE(milane({"compile", model, "-o", output, "--verify"}).is(0, "on seeded inputs"));
  const std::string large = archive({{"x", Tensor({1, 2}, std::vector{1.0, 40000.0})}});
  EXPECT_TRUE(milane({"opt", model, "-o", output, "--verify", "--inputs", large}).is(0, "given"));
  EXPECT_TRUE(milane({"compile", model, "-o", output, "--verify", "--inputs", large})
                  .is(1, ":5:34: error: after pass 'fp16', 'y' has inf where it had 80000"));
  EXPECT_TRUE(milane({"opt", model, "-o", output, "--inputs", large}).is(2, "--verify"));
}

TEST_F(Command, FixesFlexibleShapes) {
  const std::string flexible = scratch.write("flexible.mil", R"(program(1.3) {
    func main<ios18>(tensor<fp16, [?, 2]> x, tensor<fp16, [?]> z)
        [FlexibleShapeInformation = tuple<tuple<string, dict<string, tensor<int32, [?]>>>>(
            (("DefaultShapes", {{"x", [3, 2]}})))] {
      tensor<int32, [2]> sizes = shape(x = x);
      tensor<int32, [2]> turned = reverse(x = sizes);
      tensor<fp16, [?, ?]> flat = reshape(x = x, shape = turned);
      tensor<fp16, [?, ?]> y = add(x = flat, y = z);
    } -> (y);
  })");
  const auto compile = [&](const Words& shapes) {
    Words words{"compile", flexible, "-o", output};
    for (const std::string& shape : shapes) words.insert(words.end(), {"--shape", shape});
    return milane(words);
  };
  EXPECT_TRUE(compile({"z=3"}).is(0, "0 ane (x: fp16 [3, 2], z: fp16 [3]) -> (y: fp16 [2, 3])"));
  EXPECT_TRUE(compile({"z=1", "x=5x2"}).is(0, "-> (y: fp16 [2, 5])"));
  EXPECT_NE(compile({}).err.find("--shape z=128"), std::string::npos);
  EXPECT_NE(compile({}).err.find("[flexible-input]"), std::string::npos);
  EXPECT_TRUE(compile({"z=4"}).is(1, ":8:"));
  EXPECT_TRUE(compile({"x=5x3"}).is(1, "cannot be fixed to [5, 3] [bad-option]"));
  EXPECT_TRUE(compile({"w=1"}).is(1, "the model takes x and z"));
  for (const char* bad : {"x", "x=", "x=1x", "x=-1x2", "x=1,2", "=1"}) {
    EXPECT_TRUE(compile({bad}).is(2, "NAME=1x128")) << bad;
  }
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

TEST_F(Command, CheckGoesOnAfterABadModel) {
  const Outcome outcome = milane({"check", output, variant("2]> y", "3]> y"), model});
  EXPECT_TRUE(outcome.is(1, "[unreadable-file]"));
  EXPECT_TRUE(outcome.is(1, "[result-type]"));
  EXPECT_TRUE(outcome.is(1, "2 errors; 2 of 3 models failed"));
  EXPECT_TRUE(milane({"check", model, model}).is(0, "in 2 models"));
  EXPECT_TRUE(milane({"check", model, "--format", "xml"}).is(2, "[usage]"));
}

TEST_F(Command, OnlyCheckWarnsOfOmittedDefaults) {
  const std::string file = variant("relu(x = x);", R"(gelu(x = x);
      tensor<fp32, [1, 2]> again = gelu(x = x);
      tensor<fp32, [1, 2]> root = rsqrt(x = x);
      tensor<fp32, [1, 1]> product = linear(x = x, weight = tensor<fp32, [1, 2]>([[1, 2]]));)");
  const Outcome outcome = milane({"check", file});
  EXPECT_TRUE(outcome.is(0, "3 warnings"));
  for (const char* words : {"[missing-argument]", "add mode = string(\"EXACT\")",
                            "add epsilon = fp32(1e-12)", "add bias = tensor<fp32, [1]>([0])"}) {
    EXPECT_NE(outcome.err.find(words), std::string::npos) << outcome.err;
  }
  EXPECT_TRUE(milane({"check", file, "--deny-warnings"}).is(1, "3 warnings, denied"));
  EXPECT_TRUE(milane({"check", model, "--deny-warnings"}).is(0));
  EXPECT_EQ(milane({"opt", file, "-o", output}).err, "");
}

std::string reluOfWidth(int width) {
  return fmt::format(R"(program(1.3) {{ func main<ios18>(tensor<fp16, [1, {0}]> x) {{
      tensor<fp16, [1, {0}]> y = relu(x = x); }} -> (y); }})",
                     width);
}

TEST_F(Command, CheckAppliesTheRulesOfEachTarget) {
  const std::string wide = scratch.write("wide.mil", reluOfWidth(20000));
  EXPECT_TRUE(
      milane({"check", wide, "--target", "m4,h16,m5"}).is(0, "h16, h17: no known problem."));
  EXPECT_TRUE(milane({"check", "--target", "m3", wide}).is(0, "apart from 2 warnings"));
  EXPECT_TRUE(milane({"check", wide, "--target", "m3", "--deny-warnings"}).is(1, "denied"));
  EXPECT_TRUE(milane({"check", wide, "--target", "m1,z80"}).is(2, "z80"));
  const Outcome outcome = milane({"check", wide, "--target", "m4,m2,m1"});
  EXPECT_TRUE(outcome.is(1, "wide.mil:2:"));
  EXPECT_TRUE(outcome.is(1, "(h13/M1, h14/M2: at most 16384) [ane-axis-size]"));
  EXPECT_TRUE(outcome.is(1, "`compile` may cure this"));
  EXPECT_TRUE(outcome.is(1, "\n2 errors."));
}

TEST_F(Command, CheckForATargetMakesShorthandAnError) {
  const std::string file = scratch.write(
      "short.mil", "func main<ios18>(tensor<fp16, [2]> x) { tensor<fp16, [2]> y = relu(x = x); }");
  const Outcome outcome = milane({"check", file, "--target", "m4"});
  EXPECT_TRUE(outcome.is(1, "[ane-shorthand]"));
  EXPECT_TRUE(outcome.is(1, "\n1 error."));
}

TEST_F(Command, CheckReportsChipsAndLimitsToPrograms) {
  const std::string wide = scratch.write("wide.mil", reluOfWidth(70000));
  const auto document = [&](const char* format) {
    return ir::JsonNode::parse(
        milane({"check", wide, "--target", "m1,m4", "--format", format}).out);
  };
  const auto entry = document("json")["diagnostics"].items().at(1);
  EXPECT_EQ(entry["line"].integer(), 2);
  EXPECT_EQ(entry["cure"].string(), "sometimes");
  EXPECT_EQ(entry["chips"].items().at(0)["limit"].integer(), 16384);
  EXPECT_EQ(entry["chips"].items().at(1)["chip"].string(), "h16");
  const auto run = document("sarif")["runs"].items().at(0);
  const auto rules = run["tool"]["driver"]["rules"].items();
  ASSERT_EQ(rules.size(), 1);
  EXPECT_EQ(rules[0]["id"].string(), "ane-axis-size");
  EXPECT_EQ(run["results"].items().at(0)["properties"]["chips"].items().at(1)["limit"].integer(),
            65536);
}

TEST_F(Command, CheckSummarisesACoreMlModelByCause) {
  std::string function = "{ func main<ios18>(tensor<fp16, [2]> v0) {\n";
  for (int i = 1; i <= 10; ++i)
    function += fmt::format("tensor<fp16, [2]> v{} = tan(x = v{});\n", i, i - 1);
  function += "} -> (v10); }";
  const std::string header =
      R"(program(1.3) [buildInfo = dict<string, string>({{"coremlc-version", "1"}})])";
  const std::string file = scratch.write("core.mil", header + function);
  const Outcome outcome = milane({"check", file, "--target", "m4"});
  EXPECT_TRUE(outcome.is(1, "core.mil:4:"));
  EXPECT_FALSE(outcome.is(1, "core.mil:5:"));
  EXPECT_TRUE(outcome.is(1, "10  error     ane-missing-function"));
  const std::string json = milane({"check", file, "--target", "m4", "--format", "json"}).out;
  EXPECT_EQ(ir::JsonNode::parse(json)["diagnostics"].items().size(), 10);
  const std::string own = scratch.write("own.mil", "program(1.3)" + function);
  EXPECT_TRUE(milane({"check", own, "--target", "m4"}).is(1, "own.mil:11:"));
}

TEST_F(Command, ExplainsAnyCode) {
  const Outcome rule = milane({"explain", "ane-kernel-width"});
  EXPECT_TRUE(rule.is(0, "Limit:      13 on h13/M1 to h15/M3; 15 on h16/M4 to h18/M6\n"));
  EXPECT_TRUE(rule.is(0, "Confidence: two or more"));
  EXPECT_TRUE(rule.is(0, "Evidence:   14 fails"));
  EXPECT_EQ(milane({"explain", "usage"}).out,
            "Code:       usage\nMeaning:    The command line is wrong.\n");
  EXPECT_TRUE(milane({"explain", "ane-kernal-width"}).is(2, "did you mean 'ane-kernel-width'?"));
  EXPECT_TRUE(milane({"explain", "rank"}).is(2, "did you mean 'ane-rank'?"));
  EXPECT_TRUE(milane({"explain"}).is(2, "CODE"));
}

TEST_F(Command, CheckWritesJsonAndSarif) {
  const std::string twice = scratch.write("é \"#1\".mil", contentsOf(variant("unused", "y")));
  const std::string notUtf8 = "\xFF:\n.mil";
  const std::string markup = variant("relu(x = x)", R"m(gelu(x = x, mode = string("{0}[a](b)")))m");
  const auto document = [&](const char* format) {
    const Outcome outcome = milane({"check", twice, notUtf8, markup, "--format", format});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(outcome.err, "");
    return ir::JsonNode::parse(outcome.out);
  };

  const auto entries = document("json")["diagnostics"].items();
  ASSERT_EQ(entries.size(), 3);
  EXPECT_EQ(entries[0]["file"].string(), twice);
  EXPECT_EQ(entries[0]["code"].string(), "redefinition");
  EXPECT_EQ(entries[0]["line"].integer(), 5);
  EXPECT_EQ(entries[0]["notes"].items().at(0)["line"].integer(), 4);
  EXPECT_EQ(entries[1]["file"].string(), "\uFFFD:\n.mil");

  const auto run = document("sarif")["runs"].items().at(0);
  EXPECT_EQ(run["tool"]["driver"]["rules"].items().at(1)["id"].string(), "redefinition");
  const auto found = run["results"].items();
  ASSERT_EQ(found.size(), 3);
  const auto place = [&](int index, const char* key = "locations") {
    return found[index][key].items().at(0)["physicalLocation"];
  };
  const std::string uri = place(0)["artifactLocation"]["uri"].string();
  EXPECT_TRUE(uri.starts_with("file:///") && uri.ends_with("/%C3%A9%20%22%231%22.mil")) << uri;
  EXPECT_EQ(place(0)["region"]["startColumn"].integer(), 34);
  EXPECT_EQ(place(0)["region"]["endColumn"].integer(), 35);
  EXPECT_EQ(place(0, "relatedLocations")["region"]["startLine"].integer(), 4);
  EXPECT_EQ(place(1)["artifactLocation"]["uri"].string(), "%FF%3A%0A.mil");
  EXPECT_FALSE(place(1)["region"].isPresent());
  EXPECT_NE(found[2]["message"]["text"].string().find("{{0}}[a] (b)"), std::string::npos);

  EXPECT_TRUE(milane({"check", model, "--format", "sarif"}).is(0, "\"results\": []"));
}

TEST_F(Command, ReadsStandardInput) {
  input = variant("x = x, y = x", "y=x,x=x");
  EXPECT_EQ(milane({"fmt", "-"}).out, std::string(canonical) + "\n");
  EXPECT_TRUE(milane({"fmt", "-", "--check"}).is(1, "<stdin>:5: error"));
  EXPECT_TRUE(milane({"fmt", "-", "--in-place"}).is(2, "standard input"));
  EXPECT_TRUE(milane({"check", "-"}).is(0));
}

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
  EXPECT_TRUE(milane({"fmt", model, "--drop-comments"}).is(2));
}

/// Line i + 2 is `statement` with {0} as i and {1} as i + 1. It takes v0 and gives the last v.
std::string chainOf(int length, std::string_view statement) {
  std::string text = "program(1.3) { func main<ios18>(tensor<fp32, [1, 2]> v0) {\n";
  for (int i = 0; i < length; ++i) text += fmt::format(fmt::runtime(statement), i, i + 1);
  return text + fmt::format("}} -> (v{}); }}", length);
}

TEST_F(Command, TakesAChainOf100000Ops) {
  const std::string deep = scratch.write(
      "deep.mil", chainOf(100'000, "tensor<fp32, [1, 2]> v{1} = sub(x = v0, y = v{0});\n"));
  EXPECT_TRUE(milane({"check", deep}).is(0));
  EXPECT_TRUE(milane({"fmt", deep}).is(0, "v100000 = sub(x = v0, y = v99999)"));
  EXPECT_TRUE(milane({"opt", deep, "-o", output}).is(0));
  EXPECT_TRUE(milane({"compile", deep, "-o", output}, noAne).is(0));
  EXPECT_TRUE(milane({"run", deep, "--inputs", archive({{"v0", x}}), "-o", results}, noAne).is(0));
  EXPECT_EQ(loadNpz(results).at("v100000"), x.to(fp32));
}

TEST_F(Command, ReportsThousandsOfErrorsOnOneLine) {
  const std::string file = scratch.write(
      "line.mil", chainOf(5000, "/* é */ tensor<fp32, [1, 2]> v{1} = relu(x = w{0}); "));
  const Outcome outcome = milane({"check", file});
  EXPECT_TRUE(outcome.is(1, "5000 errors"));
  const std::string text = contentsOf(file);
  const std::size_t column = text.find("w4999") - text.find('\n') - 5000;
  EXPECT_TRUE(outcome.is(1, fmt::format(":2:{}: error: 'w4999' is not defined", column)));
  EXPECT_LT(outcome.err.size(), 5000 * 600);
}

TEST_F(Command, ReadsABlobBeyond4GiB) {
  constexpr std::uint64_t offset = (std::uint64_t{1} << 32) + 64;
  const std::uint64_t header[8] = {std::uint64_t{2} << 32 | 1};
  const std::uint64_t record[8] = {std::uint64_t{2} << 32 | 0xDEADBEEF, 8, offset + 64};
  const float data[] = {1.5, -2};
  std::ofstream sparse(scratch / "w.bin", std::ios::binary);
  sparse.write(reinterpret_cast<const char*>(header), sizeof header).seekp(offset);
  sparse.write(reinterpret_cast<const char*>(record), sizeof record);
  ASSERT_TRUE(sparse.write(reinterpret_cast<const char*>(data), sizeof data).flush());

  const auto naming = [&](std::uint64_t place) {
    return variant("y = x", fmt::format("y = tensor<fp32, [2]>(BLOBFILE(path = "
                                        "string(\"@model_path/w.bin\"), offset = uint64({})))",
                                        place));
  };
  EXPECT_TRUE(milane({"check", naming(offset + 64)}).is(1, "its record, 4294967360"));
  EXPECT_TRUE(
      milane({"run", naming(offset), "--inputs", archive({{"x", x}}), "-o", results}, noAne).is(0));
  EXPECT_EQ(loadNpz(results), doubled);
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

TEST_F(Command, WritesAndTakesPackages) {
  const std::string first = scratch / "first.mlpackage";
  const std::string second = scratch / "second.mlpackage/";
  EXPECT_TRUE(milane({"opt", model, "-o", first}).is(0));
  EXPECT_TRUE(milane({"fmt", first}).is(0, "add(x = x, y = x)"));
  EXPECT_TRUE(milane({"fmt", first, "--in-place"}).is(1, "found an .mlpackage"));
  EXPECT_TRUE(milane({"compile", first, "-o", second}).is(0, "one program"));
  EXPECT_TRUE(milane({"compile", first, "-o", second, "--emit-hwx"}).is(2, "compiled folder"));
  EXPECT_TRUE(milane({"compile", first, "-o", output}, noAne).is(0, "1 step"));
  EXPECT_TRUE(milane({"run", second, "--inputs", archive({{"x", x}}), "-o", results}, noAne).is(0));
  EXPECT_EQ(loadNpz(results), doubled);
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

TEST_F(Command, CompileTakesAnInterleaveFactor) {
  for (const char* factor : {"0", "5", "16", "-1", "2.0", "two", ""}) {
    EXPECT_TRUE(
        milane({"compile", model, "-o", output, "--interleave", factor}).is(2, "--interleave"))
        << factor;
  }
  EXPECT_FALSE(fs::exists(output));

  const std::string image = scratch.write("image.mil", R"(program(1.3) {
    func main<ios18>(tensor<fp32, [2, 1, 1]> x) {
      tensor<fp32, [2, 1, 1]> y = add(x = x, y = x);
    } -> (y); })");
  EXPECT_TRUE(milane({"compile", image, "-o", output, "--interleave", "8"}, noAne).is(0));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, R"("interleave": 8)",
                      contentsOf(output + "/manifest.json"));
  EXPECT_TRUE(milane({"check", output + "/step0-ane", "--deny-warnings"}).is(0));
  const std::string inputs = archive({{"x", x.reshaped({2, 1, 1})}});
  EXPECT_TRUE(milane({"run", output, "--inputs", inputs, "-o", results, "--device", "cpu"}).is(0));
  EXPECT_EQ(loadNpz(results), (Tensors{{"y", doubled.at("y").reshaped({2, 1, 1})}}));
}

/// The command, with the test double and a cache of its own.
class CommandOnDouble : public Command {
 protected:
  void SetUp() override {
    if (test::aneDoublePath().empty()) GTEST_SKIP() << "the test double is not built";
  }

  Outcome onDouble(const Words& words, const std::string& faults = {}) const {
    return milane(words, {"MILANE_ANE_LIBRARY=" + test::aneDoublePath(), cacheFolder,
                          "MILANE_ANE_DOUBLE_FAULTS=" + faults});
  }

  Outcome run(const std::string& route, const std::string& faults = {}) const {
    return onDouble(
        {"run", model, "--inputs", archive({{"x", x}}), "-o", results, "--route", route}, faults);
  }

  const std::string cacheFolder = "MILANE_CACHE_DIR=" + (scratch / "cache").string();
};

TEST_F(CommandOnDouble, ChoosesARouteUnlessOneIsNamed) {
  EXPECT_TRUE(run("auto").is(0, "client route"));
  EXPECT_TRUE(run("in-memory").is(0, "in-memory route"));
  EXPECT_TRUE(run("auto", "wrong-values=client").is(0, "in-memory route"));
  EXPECT_EQ(loadNpz(results), doubled);
  EXPECT_TRUE(run("client", "missing=sharedConnection").is(3, "no method"));
  EXPECT_TRUE(run("auto", "wrong-values=client,wrong-values=in-memory").is(3, "no route"));
  EXPECT_TRUE(run("e5").is(2, "expected auto, client or in-memory"));
  EXPECT_TRUE(onDouble({"compile", model, "-o", output, "--route", "in-memory"},
                       "missing=hexStringIdentifier")
                  .is(3, "no method"));
}

TEST_F(CommandOnDouble, ListsAndClearsTheCache) {
  EXPECT_TRUE(milane({"cache"}).is(0, "There is no cache"));
  EXPECT_TRUE(onDouble({"cache"}).is(0, "0 programs"));
  EXPECT_FALSE(fs::exists(scratch / "cache"));
  EXPECT_TRUE(run("client").is(0));
  EXPECT_TRUE(run("in-memory").is(0));
  EXPECT_TRUE(onDouble({"cache", "list"}).is(0, "client, in-memory"));
  EXPECT_TRUE(onDouble({"cache", "clear"}).is(0, "Removed 1 program,"));
  EXPECT_TRUE(run("client").is(0));
  EXPECT_TRUE(milane({"cache", "clear"}, {cacheFolder, noAne[0]}).is(0, "Could not ask Apple's"));
  EXPECT_TRUE(onDouble({"cache"}).is(0, "0 programs"));
  EXPECT_TRUE(onDouble({"cache", "burn"}).is(2));
}

TEST_F(CommandOnDouble, EmitsHwxForTheTargetOrChangesNothing) {
  const fs::path hwx = fs::path(output) / "step0-ane.hwx";
  const auto emit = [&](const std::string& chip) {
    return Words{"compile", model, "-o", output, "--target", chip, "--emit-hwx"};
  };
  EXPECT_TRUE(milane(emit("m1"), noAne).is(3, "needs Apple's compiler"));
  EXPECT_FALSE(fs::exists(output));
  for (const auto& [chip, subtype] : {std::pair("m1", 4), std::pair("m4", 7)}) {
    ASSERT_TRUE(onDouble(emit(chip)).is(0, "Wrote 1 .hwx file."));
    EXPECT_EQ(contentsOf(hwx).at(8), subtype);
  }

  const std::string before = contentsOf(hwx) + contentsOf(output + "/manifest.json");
  EXPECT_TRUE(onDouble(emit("m2"), "hwx=bad-status").is(3, "CompilationFailure"));
  EXPECT_TRUE(onDouble(emit("m2"), "hwx=no-callback").is(3, "returned 1"));
  EXPECT_TRUE(onDouble(emit("m2"), "hwx=no-file").is(3, "wrote no .hwx file"));
  EXPECT_TRUE(onDouble(emit("m2"), "missing=stringWithUTF8String:").is(3, "no method"));
  EXPECT_EQ(contentsOf(hwx) + contentsOf(output + "/manifest.json"), before);

  EXPECT_TRUE(onDouble({"run", output, "--inputs", archive({{"x", x}}), "-o", results}).is(0));
  EXPECT_TRUE(onDouble({"compile", model, "-o", output}).is(0));
  EXPECT_FALSE(fs::exists(hwx));
  scratch.write("output/mine.hwx", "");
  EXPECT_TRUE(onDouble(emit("m1")).is(1, "'mine.hwx', which is no part of a model"));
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
