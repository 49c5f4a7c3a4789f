#include "milane/read.h"

#include <cmath>
#include <random>

#include <fmt/ranges.h>
#include <unistd.h>

#include "harness/checks.h"
#include "harness/mil_files.h"
#include "harness/scratch.h"
#include "ir/eval/interpreter.h"
#include "ir/module.h"
#include "ir/tensor/elements.h"
#include "support/limits.h"

namespace milane::test {
namespace {

using namespace std::string_literals;
using Strings = std::vector<std::string>;

Program parseSyntax(std::string_view text) { return parse(text, "t.mil", {Checks::syntax}); }

std::string withBody(std::string_view body) {
  return fmt::format("program(1.3) {{ func main<ios18>(fp16 a) {{ {} }} -> (a); }}", body);
}

ir::Literal literalOf(std::string_view constant) {
  const Program program = parseSyntax(withBody(fmt::format("op()[v = {}];", constant)));
  return program.module().function().body.begin()->attributes.at(0).value;
}

Tensor tensorOf(std::string_view constant) { return literalOf(constant).tensor.value(); }
double numberOf(std::string_view constant) { return tensorOf(constant).values<double>().at(0); }

/// Each op as "results = name(param:value ...)", with `_` for an inline constant.
Strings outline(const ir::Block& block) {
  Strings lines;
  for (const ir::Operation& op : block) {
    if (op.isInline) continue;
    Strings results;
    Strings operands;
    for (const ir::Value& result : op.results()) results.push_back(result.name);
    for (const ir::Operand& operand : op.operands()) {
      const std::string& name = operand.value()->name;
      operands.push_back(operand.param + ":" + (name.empty() ? "_" : name));
    }
    lines.push_back(
        fmt::format("{} = {}({})", fmt::join(results, ","), op.name(), fmt::join(operands, " ")));
  }
  return lines;
}

Strings outputsOf(const ir::Block& block) {
  Strings names;
  for (const ir::Operand& output : block.outputs()) names.push_back(output.param);
  return names;
}

std::string_view textAt(const Location& location) {
  return location.source->text().substr(location.offset, location.length);
}

/// Every diagnostic as "line:column code".
Strings errorsIn(std::string_view text) {
  Strings found;
  try {
    parse(text);
  } catch (const Error& error) {
    for (const Diagnostic& d : error.diagnostics()) {
      found.push_back(fmt::format("{}:{} {}", d.position.line, d.position.column, d.code));
    }
  }
  return found;
}

constexpr std::string_view everyConstruct = R"(program(1) [buildInfo = dict<string, string>({})] {
  func tensor<CoreML8>(fp16 a, tensor<bool, []> int4) [state = list<fp16, ?>([])] {
    fp16 b, fp16 c = pair<ios17>(list = (a, fp16(1), a), func/* odd */=int4)[dict = int8(1)]
      (fp16 i) { fp16 j = f(x = i, y = a); } -> (j, a)
      () { } -> ();
    effect(BLOBFILE = c);  // no result
  } -> (c, int4);
  func second<ios15>() { } -> ();
})";

TEST(Read, BuildsFunctionsStatementsAndBlocks) {
  const Program program = parseSyntax(everyConstruct);
  const ir::Module& module = program.module();
  EXPECT_EQ(module.version, ir::Version::v1_0);
  EXPECT_EQ(module.attributes.at(0).name, "buildInfo");
  EXPECT_EQ(module.origin.path, "t.mil");
  EXPECT_FALSE(module.origin.isShorthand);
  EXPECT_EQ(textAt(module.origin.comment), "/* odd */");
  EXPECT_EQ(module.function("second").opset, ir::Opset::ios15);

  const ir::Function& function = module.function("tensor");
  EXPECT_EQ(function.opset, ir::Opset::ios18);
  EXPECT_EQ(function.attributes.at(0).name, "state");
  EXPECT_EQ(outline(function.body),
            (Strings{"b,c = pair(list:a list:_ list:a func:int4)", " = effect(BLOBFILE:c)"}));
  EXPECT_EQ(outputsOf(function.body), (Strings{"c", "int4"}));

  const ir::Operation& pair = *std::next(function.body.begin());
  EXPECT_EQ(pair.opset, ir::Opset::ios17);
  EXPECT_EQ(outline(pair.block(0)), Strings{"j = f(x:i y:a)"});
  EXPECT_EQ(outputsOf(pair.block(0)), (Strings{"j", "a"}));
  EXPECT_EQ(outputsOf(pair.block(1)), Strings{});
  EXPECT_EQ(textAt(function.location), "tensor");
  EXPECT_EQ(textAt(pair.location), "pair");
  EXPECT_EQ(textAt(pair.result(1)->location), "c");
  EXPECT_EQ(textAt(pair.operands().begin()->location), "list = (a, fp16(1), a)");
  EXPECT_EQ(textAt(pair.attributes.at(0).value.location), "int8(1)");
}

TEST(Read, TakesEveryType) {
  Strings types = {"tensor<fp16, [1, ?, 0]>",
                   "state<tensor<fp16, [4]>>",
                   "list<tensor<int32, [2]>, ?>",
                   "tuple<string, dict<string, list<tuple<bool>, 3>>>",
                   "tensor_buffer<fp16, shape=[2, 4], strides=[32, 1], interleave_factors=[1, 2]>",
                   "pixel_buffer<FMT_32BGRA, shape=[8, 6]>"};
  for (std::string_view name : ir::DTypeSet::all().names()) types.emplace_back(name);
  for (const std::string& type : types) {
    const Program program = parseSyntax(withBody(type + " b = op();"));
    EXPECT_EQ(program.module().function().body.begin()->result()->type.text(), type);
  }
}

TEST(Read, TakesEveryLiteral) {
  EXPECT_EQ(tensorOf("tensor<int32, [?, 2]>([[1, -2], [+3, 4]])"),
            Tensor({2, 2}, std::vector{1, -2, 3, 4}));
  EXPECT_EQ(tensorOf("tensor<int4, [3]>([-8, 7, 1])"),
            Tensor({3}, std::vector{-8, 7, 1}).to(DType::int4));
  EXPECT_EQ(tensorOf("tensor<bool, [2]>([true, false])"), Tensor({2}, std::vector{true, false}));
  EXPECT_EQ(tensorOf("uint64(18446744073709551615)").values<std::uint64_t>()[0], UINT64_MAX);
  EXPECT_EQ(tensorOf("int64(-9223372036854775808)").values<std::int64_t>()[0], INT64_MIN);
  EXPECT_EQ(tensorOf("tensor<fp16, [2, 0]>([[], []])"), Tensor::zeros(fp16, {2, 0}));
  EXPECT_EQ(tensorOf("tensor<fp16, [2, 0]>([])"), Tensor::zeros(fp16, {2, 0}));
  EXPECT_EQ(tensorOf("tensor<fp16, [?, 3, ?]>([])"), Tensor::zeros(fp16, {0, 3, 0}));
  EXPECT_EQ(tensorOf(R"(tensor<string, [3]>(["", "é // ;", "\"\n\r\t\\"]))"),
            ir::stringTensor({3}, Strings{"", "é // ;", "\"\n\r\t\\"}));

  const ir::Literal pair = literalOf(
      R"(tuple<fp32, dict<string, list<tensor<int32, [?]>, ?>>>((1, {{"k", [[], [7]]}})))");
  const ir::Literal& dict = pair.members.at(1);
  EXPECT_EQ(dict.members.at(0).tensor, ir::stringTensor("k"));
  EXPECT_EQ(dict.members.at(1).members.at(1).tensor, Tensor({1}, std::vector{7}));

  const ir::Literal stored =
      literalOf(R"(fp16(BLOBFILE(path = tensor<string, []>("w"), offset = uint64(128))))");
  EXPECT_EQ(stored.blob.value().path, "w");
  EXPECT_EQ(stored.blob.value().offset, 128);
  EXPECT_FALSE(stored.tensor);
}

TEST(Read, RoundsFloatsOnce) {
  EXPECT_EQ(numberOf("fp16(-0x1.4p-3)"), -0.15625);
  EXPECT_EQ(numberOf("fp16(0x1p-24)"), 0x1p-24);
  EXPECT_EQ(numberOf("fp32(.5E+1)"), 5);
  EXPECT_EQ(numberOf("fp64(0x1p-1074)"), 0x1p-1074);
  EXPECT_EQ(numberOf("fp32(1e-99999999999)"), 0);
  EXPECT_EQ(numberOf("fp16(-inf)"), -INFINITY);
  EXPECT_TRUE(std::isnan(numberOf("fp16(nan)")));
  EXPECT_TRUE(std::signbit(numberOf("fp16(-0x0p+0)")));
  // A tie goes to the even neighbour. The nearest double to each of the others is that tie too.
  EXPECT_EQ(numberOf("fp16(2049)"), 2048);
  EXPECT_EQ(numberOf("fp16(2049.00000000000000000001)"), 2050);
  EXPECT_EQ(numberOf("fp16(2050.99999999999999999999)"), 2050);
  EXPECT_EQ(numberOf("fp32(0x1.00000100000000001p+0)"), 0x1.000002p+0);
  EXPECT_EQ(numberOf("fp32(7.038531e-26)"), 7.038531e-26F);
}

TEST(Read, ConvertsDecimalsAsTheCLibraryDoes) {
  std::mt19937_64 random(1);
  Strings numbers;
  std::vector<float> floats;
  std::vector<double> doubles;
  for (int i = 0; i < 5000; ++i) {
    const std::uint64_t digits = random() >> i % 64;
    numbers.push_back(fmt::format("{}e{}", digits, static_cast<int>(random() % 70) - 52));
    floats.push_back(std::strtof(numbers.back().c_str(), nullptr));
    doubles.push_back(std::strtod(numbers.back().c_str(), nullptr));
  }
  const std::string list = fmt::format("[{}]", fmt::join(numbers, ", "));
  EXPECT_EQ(tensorOf("tensor<fp32, [?]>(" + list + ")").values<float>(), floats);
  EXPECT_EQ(tensorOf("tensor<fp64, [?]>(" + list + ")").values<double>(), doubles);
}

TEST(Read, ChecksAsMuchAsItIsAsked) {
  const auto read = [](std::string_view body, Checks checks) {
    return [=] { parse(withBody(body), "/nowhere/t.mil", {checks}); };
  };
  constexpr std::string_view stored =
      R"(fp16 b = const()[val = fp16(BLOBFILE(path = string("@model_path/w"), offset = uint64(64)))];)";
  constexpr std::string_view outside =
      R"(fp16 b = const()[val = fp16(BLOBFILE(path = string("/w"), offset = uint64(64)))];)";
  EXPECT_TRUE(failsWith(read("fp16 b = relu(x = c);", Checks::syntax), "undefined-value"));
  EXPECT_NO_THROW(read("fp32 b = relu(x = a);", Checks::syntax)());
  EXPECT_TRUE(failsWith(read("fp32 b = relu(x = a);", Checks::types), "result-type"));
  EXPECT_TRUE(failsWith(read(outside, Checks::types), "weight-path"));
  EXPECT_NO_THROW(read(stored, Checks::types)());
  EXPECT_TRUE(failsWith(read(stored, Checks::weights), "weight-file"));
}

std::string utf16(std::u16string_view text, bool isBigEndian) {
  std::string bytes;
  for (char16_t unit : text) {
    bytes += static_cast<char>(isBigEndian ? unit >> 8 : unit);
    bytes += static_cast<char>(isBigEndian ? unit : unit >> 8);
  }
  return bytes;
}

TEST(Read, DecodesWhatEditorsSave) {
  const std::string text = "func f<ios18>() {\r\n\tstring s = const()[val = string(\"é😀\")];\r\n}";
  const std::u16string wide =
      u"func f<ios18>() { // c\r string s = const()[val = string(\"é😀\")]; }";
  for (const std::string& bytes : {text, "\xEF\xBB\xBF" + text, utf16(u"\uFEFF" + wide, false),
                                   utf16(u"\uFEFF" + wide, true)}) {
    EXPECT_EQ(*parse(bytes).module().function().body.begin()->result()->constant(),
              ir::stringTensor("é😀"));
  }
  EXPECT_EQ(errorsIn("// é\n// é\xFF"), Strings{"2:5 bad-encoding"});
  for (const std::string& half :
       {utf16(u"\uFEFFa\xD800z", false), utf16(u"\uFEFFa", false) + "x"}) {
    EXPECT_TRUE(failsWith([&] { parse(half); }, "bad-encoding", "is not UTF-16"));
  }
  EXPECT_TRUE(failsWith([&] { parse(utf16(wide, true)); }, "not-mil", "no byte order mark"));
  EXPECT_EQ(errorsIn(withBody("\0"s)), Strings{"1:43 stray-character"});
  EXPECT_EQ(errorsIn(withBody("op(x = string(\"\0\"));"s)), Strings{"1:58 bad-literal"});
}

TEST(Read, ReportsACutOffFileOnce) {
  EXPECT_EQ(errorsIn(""), Strings{"1:1 syntax"});
  EXPECT_EQ(errorsIn("program(1.3) {\n  /* ..."), Strings{"2:3 syntax"});
  for (std::size_t size = 0; size < everyConstruct.size(); ++size) {
    const std::string_view text = everyConstruct.substr(0, size);
    try {
      parseSyntax(text);
      ADD_FAILURE() << text;
    } catch (const Error& error) {
      // An opset that is cut in two is also unknown.
      const auto isCause = [](const Diagnostic& d) {
        return d.code != "unknown-opset" && d.code != "bad-literal";
      };
      EXPECT_LE(std::ranges::count_if(error.diagnostics(), isCause), 1) << error.what();
      if (size > everyConstruct.find('(')) {
        EXPECT_NE(std::string_view(error.what()).find("cut short"), text.npos) << error.what();
      }
    }
  }
}

TEST(Read, SurvivesAnyOneSlip) {
  int refused = 0;
  for (std::size_t at = 0; at < everyConstruct.size(); ++at) {
    for (const char* slip : {"", "{", "}", ")", ";", "\"", " func "}) {
      const Strings errors = errorsIn(std::string(everyConstruct).replace(at, 1, slip));
      refused += errors.empty() ? 0 : 1;
      EXPECT_LE(errors.size(), 12) << at << slip;
    }
  }
  EXPECT_GT(refused, 6 * everyConstruct.size());
}

std::string repeated(std::string_view piece, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += piece;
  return text;
}

TEST(Read, StopsAtItsLimits) {
  const auto exceeds = [](const std::string& body, std::string_view words) {
    return failsWith([&] { parseSyntax(withBody(body)); }, "limit-exceeded", words);
  };
  const auto nestedLists = [](int depth) {
    return repeated("list<", depth) + "fp16" + repeated(", 1>", depth) + " b = op();";
  };
  EXPECT_NO_THROW(parseSyntax(withBody(nestedLists(limits::nesting - 2))));
  EXPECT_TRUE(exceeds(nestedLists(limits::nesting - 1), "nested"));
  EXPECT_TRUE(exceeds("op(x = tensor<fp16, [1]>(" + repeated("[", 1'000'000), "nested"));
  EXPECT_TRUE(exceeds(repeated("op() () {", 100'000), "nested"));
  EXPECT_TRUE(exceeds("tensor<fp16, [1" + repeated(", 1", 32) + "]> b = op();", "rank 33"));
  EXPECT_TRUE(exceeds("op(x = fp32(" + repeated("1", 100'000) + "));", "characters"));
  EXPECT_EQ(errorsIn(withBody(repeated("#;\n", 5000))).size(), 1001);
  // Brackets that a broken statement leaves open do not count against the next.
  EXPECT_EQ(errorsIn(withBody(repeated("op(x = ([;\n", 200))).size(), 200);
}

TEST(Load, FindsTheTextOrSaysWhatItFound) {
  const Scratch scratch;
  const auto file = scratch.write("modèle/model.mil", withBody(""));
  EXPECT_EQ(load(scratch / "modèle").module().origin.path, file);
  EXPECT_TRUE(failsWith([&] { load(scratch / "absent.mil"); }, "unreadable-file"));

  const auto isNotMil = [&](const char* name, std::string_view bytes, std::string_view words) {
    const auto folder = scratch.write(name, bytes).parent_path();
    return failsWith([&] { load(folder); }, "not-mil", words);
  };
  EXPECT_TRUE(isNotMil("a/notes.txt", "", "no model.mil"));
  EXPECT_TRUE(isNotMil("b/model0", "", "pipeline"));
  EXPECT_TRUE(isNotMil("c/model.espresso.net", "", "older"));
  EXPECT_TRUE(isNotMil("d/model.mil", "version https://git-lfs.github.com/spec/v1", "LFS"));
  EXPECT_TRUE(isNotMil("e/model.mil", "\nmain[CoreML8](%x: (1, fp32)(Tensor)) {", "printout"));
  EXPECT_TRUE(isNotMil("f/model.mil", "\1\0\0\0\2\0\0\0"s, "binary"));
  EXPECT_TRUE(isNotMil("g/model.mil", "encode(%x: (1, fp32)(Tensor)) {", "printout"));
  EXPECT_TRUE(isNotMil("h/model.mil", "\n<!DOCTYPE html>", "web page"));
  EXPECT_TRUE(isNotMil("i/model.mil", "PK\3\4", "zip"));
  EXPECT_TRUE(isNotMil("j/model.mil", "\0\5\26\7"s, "macOS"));
  EXPECT_TRUE(
      isNotMil("k/model.mil", "\1" + std::string(63, '\0') + "\xEF\xBE\xAD\xDE", "weight file"));
  scratch.write("l/Data/com.apple.CoreML/model.mlmodel", "");
  EXPECT_TRUE(isNotMil("l/notes.txt", "", "lost its Manifest.json"));
  scratch.write("m/step0-ane/model.mil", "");
  EXPECT_TRUE(isNotMil("m/manifest.json", "", "milane compiled"));
  EXPECT_TRUE(
      failsWith([] { parse("\10\7\22\x80 a protobuf", "n.mlmodel"); }, "not-mil", "an .mlmodel"));
  EXPECT_TRUE(failsWith([] { parse("\xFF\xFE\0\0p\0\0\0"s); }, "bad-encoding", "is not UTF-16"));
}

TEST(Load, ReadsAPipe) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const std::string text = withBody("fp16 b = relu(x = a);");
  ASSERT_EQ(write(ends[1], text.data(), text.size()), text.size());
  close(ends[1]);
  const Program program = load(fmt::format("/dev/fd/{}", ends[0]));
  close(ends[0]);
  EXPECT_EQ(outline(program.module().function().body), Strings{"b = relu(x:a)"});
}

constexpr std::string_view shortProduct = R"(func main<ios18>() {
  tensor<fp32, [1, 2, 1, 3]> a = const()[val = tensor<fp32, [1, 2, 1, 3]>([[[[1, 2, 3]], [[4, 5, 6]]]])];
  tensor<fp32, [1, 3, 1, 1]> c_x = const()[val = tensor<fp32, [1, 3, 1, 1]>([[[[1]], [[10]], [[100]]]])];
  tensor<fp32, [1, 2, 1, 1]> c = matmul(x = a, y = c_x);
  tensor<fp32, [1, 2, 1, 2]> gram = matmul(x = a, y = a, transpose_y = bool(true));
  tensor<fp32, [1, 2, 1, 1]> plain = matmul(x = a, y = a, transpose_y = bool(true));
})";

TEST(Shorthand, SpellsOutOnlyIllTypedProducts) {
  Strings warnings;
  const auto note = [&](const Diagnostic& d) {
    warnings.push_back(fmt::format("{} {}", d.position.line, d.code));
  };
  const Program program = parse(shortProduct, "t.mil", {Checks::syntax, note});
  EXPECT_EQ(warnings, Strings{"4 shorthand"});
  EXPECT_TRUE(program.module().origin.isShorthand);
  const ir::Block& body = program.module().function().body;
  EXPECT_EQ(outputsOf(body), (Strings{"c", "gram", "plain"}));
  const Strings lines = outline(body);
  EXPECT_EQ(Strings(lines.begin() + 2, lines.begin() + 6),
            (Strings{"c_x_1 = reshape(x:a shape:_)", "c_y = reshape(x:c_x shape:_)",
                     "c_product = matmul(x:c_x_1 y:c_y transpose_x:_ transpose_y:_)",
                     "c = reshape(x:c_product shape:_)"}));
  EXPECT_EQ(lines.back(), "plain = matmul(x:a y:a transpose_y:_)");
}

TEST(Shorthand, MultipliesMatrices) {
  const Program program = parse(shortProduct);
  const Tensors expected = {{"c", Tensor({1, 2, 1, 1}, std::vector{321.F, 654.F})},
                            {"gram", Tensor({1, 2, 1, 2}, std::vector{14.F, 32.F, 32.F, 77.F})},
                            {"plain", Tensor({1, 2, 1, 1}, std::vector{14.F, 77.F})}};
  EXPECT_TRUE(areClose(ir::Interpreter(program.module().function()).run({}), expected, 0));
}

TEST(Shorthand, IsNotForAFileWithAHeader) {
  const std::string text = fmt::format("program(1.3) {{ {} -> (c); }}", shortProduct);
  EXPECT_TRUE(failsWith([&] { parse(text); }, "shape-mismatch"));
  EXPECT_TRUE(failsWith([] { parse("program(1.3) { func f<ios18>() { } }"); }, "syntax", "'->'"));
}

class ReadErrors : public FileTest {};

TEST_P(ReadErrors, AreAsAnnounced) { expectAnnouncedDiagnostics(file()); }
MILANE_FILE_TESTS(ReadErrors, "grammar/errors");

}  // namespace
}  // namespace milane::test
