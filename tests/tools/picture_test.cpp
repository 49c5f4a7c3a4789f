#include "tools/picture/picture.h"

#include <cstdlib>
#include <map>
#include <regex>
#include <set>
#include <sstream>

#include <fmt/format.h>

#include "harness/checks.h"
#include "harness/scratch.h"
#include "milane/model.h"
#include "milane/read.h"

namespace milane {
namespace {

using namespace tools;
using test::failsWith;

class Picture : public testing::Test {
 protected:
  using Lines = std::set<std::string>;

  ~Picture() override { setenv("PATH", searchPath.c_str(), 1); }

  std::filesystem::path modelOf(std::string_view functions) const {
    return scratch.write("model.mil", fmt::format("program(1.3) {{\n{}\n}}", functions));
  }

  std::filesystem::path compiled(const std::filesystem::path& model) const {
    compile(load(model), {.target = Chip::m1, .device = Device::cpu}).save(scratch / "compiled");
    return scratch / "compiled";
  }

  /// Each node's text, by its name in DOT, with `|` between its lines.
  static std::map<std::string, std::string> nodesOf(const std::string& dot) {
    std::map<std::string, std::string> nodes;
    std::istringstream lines(dot);
    for (std::string line; std::getline(lines, line);) {
      const std::size_t start = line.find("<table");
      if (!line.starts_with('n') || start == std::string::npos) continue;
      const std::string rows = line.substr(start, line.rfind("</tr>") - start);
      nodes[line.substr(0, line.find(' '))] = std::regex_replace(
          std::regex_replace(rows, std::regex("</tr>"), "|"), std::regex("<[^>]*>"), "");
    }
    return nodes;
  }

  static Lines labelsOf(const std::string& dot) {
    Lines labels;
    for (const auto& [name, label] : nodesOf(dot)) labels.insert(label);
    return labels;
  }

  /// "relu>add", by the first lines of the nodes.
  static Lines edgesOf(const std::string& dot) {
    const auto nodes = nodesOf(dot);
    const auto title = [&](const std::string& name) {
      return nodes.at(name).substr(0, nodes.at(name).find('|'));
    };
    const std::regex edge(R"((n\d+) -> (n\d+))");
    Lines edges;
    for (std::sregex_iterator at(dot.begin(), dot.end(), edge), end; at != end; ++at) {
      edges.insert(title((*at)[1]) + ">" + title((*at)[2]));
    }
    return edges;
  }

  static testing::AssertionResult has(const std::string& text, std::string_view words) {
    return testing::AssertionResult(text.find(words) != std::string::npos) << text;
  }

  const std::string searchPath = std::getenv("PATH") ? std::getenv("PATH") : "";
  test::Scratch scratch;
  const std::filesystem::path chain = scratch.write("chain.mil", R"(program(1.3) {
    func main<ios18>(tensor<fp16, [2]> x) {
      fp16 half = const()[val = fp16(0.5)];
      tensor<fp16, [2]> a = relu(x = x);
      tensor<fp16, [2]> b = tanh(x = a);
      tensor<fp16, [2]> c = mul(x = b, y = half);
      tensor<fp16, [2]> d = exp(x = c);
      tensor<fp16, [2]> y = sub(x = d, y = a);
    } -> (y); })");
};

TEST_F(Picture, ShowsOpsWithTheirShapesAndConstants) {
  const std::string dot = toDot(chain);
  EXPECT_EQ(labelsOf(dot), (Lines{"input|x: fp16 [2]", "relu|a: fp16 [2]", "tanh|b: fp16 [2]",
                                  "mul|c: fp16 [2]|y = 0.5", "exp|d: fp16 [2]", "sub|y: fp16 [2]",
                                  "output|y: fp16 [2]"}));
  EXPECT_EQ(edgesOf(dot), (Lines{"input>relu", "relu>tanh", "tanh>mul", "mul>exp", "exp>sub",
                                 "relu>sub", "sub>output"}));
  EXPECT_TRUE(has(dot, "n1 -> n5 [label=< y >]"));
}

TEST_F(Picture, FoldsCompressedWeightsWithoutReadingThemAndHidesDefaults) {
  const auto model = modelOf(R"(func main<ios18>(tensor<fp16, [1, 4, ?, 8]> x) {
    tensor<fp16, [4, 4, 1, 1]> w = constexpr_lut_to_dense(
      indices = tensor<uint4, [4, 4, 1, 1]>(BLOBFILE(path = string("@model_path/no.bin"), offset = uint64(64))),
      lut = tensor<fp16, [1, 1, 1, 1, 16, 1]>(BLOBFILE(path = string("@model_path/no.bin"), offset = uint64(192))));
    tensor<fp16, [1, 4, ?, 4]> y = conv(x = x, weight = w, groups = int32(1), pad_type = string("valid"),
      dilations = tensor<int32, [2]>([1, 1]), strides = tensor<int32, [2]>([1, 2]));
  } -> (y);)");
  EXPECT_EQ(labelsOf(toDot(model)),
            (Lines{"input|x: fp16 [1, 4, ?, 8]", "output|y: fp16 [1, 4, ?, 4]",
                   "conv|y: fp16 [1, 4, ?, 4]|weight = fp16 [4, 4, 1, 1], from uint4|"
                   "strides = [1, 2]"}));
}

TEST_F(Picture, MarksFindingsOfTheChosenFunctionOnTheirOps) {
  const auto model = modelOf(R"(
    func first<ios18>(tensor<fp16, [1, 32]> x) {
      tensor<fp16, [1, 32]> a = relu(x = x); tensor<fp16, [1, 32]> y = sin(x = a);
    } -> (y);
    func second<ios18>(tensor<fp16, [1, 32]> x) { tensor<fp16, [1, 32]> y = relu(x = x); } -> (y);)");
  const auto marked = [&](const PictureOptions& options) {
    Lines titles;
    for (const std::string& label : labelsOf(toDot(model, options))) {
      if (has(label, "|error: ane-")) titles.insert(label.substr(0, label.find('|')));
    }
    return titles;
  };
  EXPECT_EQ(marked({.target = Chip::m1, .function = "first"}), Lines{"sin"});
  EXPECT_EQ(marked({.target = Chip::m4, .function = "first"}), Lines{});
  EXPECT_EQ(marked({.target = Chip::m1, .function = "second"}), Lines{});
  EXPECT_EQ(marked({.function = "first"}), Lines{});
  EXPECT_TRUE(failsWith([&] { toDot(model); }, "unknown-function"));
}

TEST_F(Picture, WiresTheStepsOfACompiledFolder) {
  const auto folder = compiled(modelOf(R"(
    func main<ios18>(tensor<fp16, [4, 32]> x, tensor<int32, [2]> rows) {
      tensor<fp16, [2, 32]> a = gather(x = x, indices = rows);
      tensor<fp16, [2, 2]> y = matmul(x = a, y = a, transpose_y = bool(true));
    } -> (y);)"));
  const std::string dot = toDot(folder);
  EXPECT_EQ(edgesOf(dot), (Lines{"input>gather", "gather>matmul", "matmul>output"}));
  std::smatch order;
  ASSERT_TRUE(std::regex_search(dot, order,
                                std::regex(R"(fillcolor=(\S+).*step 0: CPU.*\n.*gather.*\n\}\n.*\n)"
                                           R"(.*fillcolor=(\S+).*step 1: ANE.*\n.*matmul)")))
      << dot;
  EXPECT_NE(order.str(1), order.str(2));
  EXPECT_FALSE(has(dot, "error: "));
  EXPECT_TRUE(failsWith([&] { toDot(folder, {.function = "other"}); }, "unknown-function"));
}

TEST_F(Picture, ShowsTheNextValueOfACompiledState) {
  const auto model = modelOf(R"(
    func main<ios18>(state<tensor<fp16, [1, 32]>> sum, tensor<fp16, [1, 32]> x) {
      tensor<fp16, [1, 32]> before = read_state(input = sum);
      tensor<fp16, [1, 32]> after = add(x = before, y = x);
      write_state(input = sum, data = after);
      tensor<fp16, [1, 32]> y = relu(x = after);
    } -> (y);)");
  EXPECT_TRUE(edgesOf(toDot(model)).contains("add>write_state"));
  EXPECT_TRUE(labelsOf(toDot(compiled(model))).contains("next value|sum: state fp16 [1, 32]"));
}

TEST_F(Picture, DrawsBlocksAndWhatTheyCapture) {
  const std::string dot = toDot(modelOf(R"(func main<ios18>(bool p, tensor<fp16, [2]> x) {
    tensor<fp16, [2]> y = cond(pred = p)
      () { tensor<fp16, [2]> a = relu(x = x); } -> (a)
      () { tensor<fp16, [2]> b = tanh(x = x); } -> (b);
  } -> (y);)"));
  EXPECT_EQ(edgesOf(dot), (Lines{"input>cond", "input>relu", "input>tanh", "relu>cond", "tanh>cond",
                                 "cond>output"}));
  EXPECT_TRUE(has(dot, "cond, block 1"));
}

TEST_F(Picture, DrawsAroundAValue) {
  EXPECT_EQ(edgesOf(toDot(chain, {.around = "c", .depth = 1})),
            (Lines{"1 more>tanh", "tanh>mul", "mul>exp", "exp>1 more"}));
  EXPECT_EQ(edgesOf(toDot(chain, {.around = "a", .depth = 0})),
            (Lines{"1 more>relu", "relu>2 more"}));
  EXPECT_EQ(edgesOf(toDot(chain, {.around = "half", .depth = 0})),
            (Lines{"1 more>mul", "mul>1 more"}));
  EXPECT_EQ(edgesOf(toDot(chain, {.around = "x", .depth = 100})), edgesOf(toDot(chain)));
  EXPECT_TRUE(failsWith([&] { toDot(chain, {.around = "halff"}); }, "bad-option", "mean 'half'"));
  EXPECT_TRUE(failsWith([&] { toDot(chain, {.around = "a", .depth = -1}); }, "bad-option"));
}

TEST_F(Picture, AModelsStringsStayText) {
  const auto model =
      modelOf(R"(func main<ios18>(tensor<fp16, [2]> x) {
    tensor<fp16, [2]> node = novel(x = x, a = string("</font><a href=\"u\">&amp;"),
      b = string("\\N\\G\n>]; n9 -> n0 \\"), c = string(")" +
              std::string(20'000, 'w') + "\"), d = string(\"é\xEF\xBF\xBF\"));} -> (node);");
  const std::string dot = toDot(model);
  EXPECT_EQ(edgesOf(dot), (Lines{"input>novel", "novel>output"}));
  EXPECT_TRUE(has(dot, "&lt;/font&gt;&lt;a href=&quot;u&quot;&gt;&amp;amp;"));
  try {
    savePicture(model, scratch / "out.svg");
  } catch (const Error& error) {
    if (has(error.what(), "is not on the PATH")) GTEST_SKIP() << "Graphviz is not installed";
    throw;
  }
  const std::string svg = test::contentsOf(scratch / "out.svg");
  EXPECT_TRUE(has(svg, "&lt;/font&gt;&lt;a href=&quot;u&quot;&gt;&amp;amp;"));
  EXPECT_TRUE(has(svg, R"(\N\G&lt;U+000A&gt;&gt;]; n9 )"));
  EXPECT_TRUE(has(svg, "www…"));
  EXPECT_TRUE(has(svg, "é\xEF\xBF\xBD"));
  EXPECT_FALSE(has(svg, "<a "));
}

TEST_F(Picture, OnlyAnSvgNeedsGraphviz) {
  setenv("PATH", scratch.path().c_str(), 1);
  savePicture(chain, scratch / "out.dot");
  EXPECT_EQ(test::contentsOf(scratch / "out.dot"), toDot(chain));

  const auto svg = scratch.write("out.svg", "old");
  const auto save = [&] { savePicture(chain, svg); };
  EXPECT_TRUE(failsWith(save, "output-failed", "Graphviz's `dot`, which is not on the PATH"));
  std::filesystem::permissions(
      scratch.write("dot", "#!/bin/sh\necho half; echo no layout >&2; exit 4\n"),
      std::filesystem::perms::owner_all);
  EXPECT_TRUE(failsWith(save, "output-failed", "status 4: no layout"));
  EXPECT_EQ(test::contentsOf(svg), "old");
}

TEST_F(Picture, RefusesOtherFormatsAndItsOwnModel) {
  EXPECT_TRUE(failsWith([&] { savePicture(chain, scratch / "out.png"); }, "bad-option", ".svg"));
  std::filesystem::create_symlink(chain, scratch / "link.dot");
  EXPECT_TRUE(failsWith([&] { savePicture(chain, scratch / "link.dot"); }, "output-refused"));
}

}  // namespace
}  // namespace milane
