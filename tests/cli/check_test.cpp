// `check` and `explain`.
#include <fstream>

#include <fmt/format.h>

#include "cli/command.h"
#include "support/json.h"

namespace milane::test {
namespace {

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
    return JsonNode::parse(milane({"check", wide, "--target", "m1,m4", "--format", format}).out);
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
  EXPECT_EQ(JsonNode::parse(json)["diagnostics"].items().size(), 10);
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
    return JsonNode::parse(outcome.out);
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

}  // namespace
}  // namespace milane::test
