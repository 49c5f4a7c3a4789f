// The graph, its names and ports, the text of diagnostics, and weight files.
#include <fmt/ranges.h>

#include "harness/checks.h"
#include "harness/scratch.h"
#include "ir/clone.h"
#include "ir/eval/interpreter.h"
#include "ir/names.h"
#include "ir/op_builder.h"
#include "ir/ports.h"
#include "ir/tensor/elements.h"
#include "ir/verify/verifier.h"
#include "ir/weights/weight_file.h"

namespace milane::test {
namespace {

using namespace ir;

class Graphs : public testing::Test {
 protected:
  Value* relu(Value* of, std::string name = {}) {
    Value* result = make.create(Op::relu, {{"x", of}});
    result->name = std::move(name);
    return result;
  }

  /// "name=op" for each statement, once the names are settled and the module is verified.
  std::string settled() {
    settleNames(function);
    verify(module);
    std::vector<std::string> statements;
    for (const Operation& op : body) {
      if (!op.isInline) statements.push_back(op.result()->name + "=" + op.name());
    }
    return fmt::format("{}", fmt::join(statements, " "));
  }

  Module module;
  Function& function = module.addFunction("main", Opset::ios18);
  Block& body = function.body;
  Value* x = body.addParam("x", {fp32, {2}});
  OpBuilder make{Opset::ios18, body.terminator()};
};

TEST_F(Graphs, UseListsFollowEveryChange) {
  Value* a = relu(x);
  Operation& sum = *make.create(Op::add, {{"x", a}, {"y", a}})->producer();
  const Operand& output = body.addOutput("y", a);
  EXPECT_TRUE(x->hasOneUse());
  EXPECT_EQ(a->uses().size(), 3U);

  sum.setOperand("y", x);
  EXPECT_EQ(a->uses().size(), 2U);
  a->replaceAllUsesWith(a);
  a->replaceAllUsesWith(x);
  EXPECT_TRUE(a->isUnused());
  EXPECT_EQ(output.value(), x);
  EXPECT_EQ(x->uses().size(), 4U);

  body.remove(*a->producer());
  sum.removeOperand("x");
  EXPECT_EQ(x->uses().size(), 2U);
  EXPECT_EQ(&body.front(), &sum);
  EXPECT_TRUE(body.next(sum).isTerminator());
}

TEST_F(Graphs, TheVerifierFindsUsesOfRemovedAndLaterValues) {
  Value* first = relu(x);
  Value* second = relu(x);
  first->producer()->setOperand("x", second);
  EXPECT_TRUE(failsWith([&] { verify(module); }, "undefined-value"));
  body.remove(*second->producer());
  EXPECT_EQ(first->producer()->operand("x"), nullptr);
  EXPECT_TRUE(failsWith([&] { verify(module); }, "undefined-value"));
}

TEST_F(Graphs, ARefusedCallLeavesNothingBehind) {
  EXPECT_TRUE(failsWith([&] { make.reshape(x, {3}); }, "shape-mismatch"));
  EXPECT_TRUE(body.front().isTerminator());
  EXPECT_TRUE(x->isUnused());
}

TEST_F(Graphs, ACloneSharesNoValues) {
  body.addOutput("y", relu(x));
  const auto copy = clone(module);
  EXPECT_TRUE(x->hasOneUse());
  EXPECT_EQ(copy->function().body.front().operand("x"), copy->function().body.param(0));
}

TEST_F(Graphs, OldNamesStayAndOthersAreMended) {
  for (const char* name : {"", "relu", "x", "y", "state", "2 b", "relu_1"}) relu(x, name);
  body.addOutput("y", relu(x, "last"));
  EXPECT_EQ(settled(),
            "relu_2=relu relu=relu x_1=relu y_1=relu state_1=relu _2_b=relu relu_1=relu y=relu");
}

TEST_F(Graphs, AnOutputWhoseValueKeepsAnotherNameGetsAnIdentity) {
  Value* shared = relu(x);
  for (const char* name : {"a", "b", "b"}) body.addOutput(name, shared);
  body.addOutput("x", x);
  body.addOutput("c", x);
  EXPECT_EQ(settled(), "a=relu b=identity c=identity");
  EXPECT_EQ(outputPorts(function).size(), 4U);
  EXPECT_EQ(settled(), "a=relu b=identity c=identity");
}

TEST_F(Graphs, LongAndReturnedConstantsBecomeStatements) {
  body.addOutput("y", make.create(Op::add, {{"x", x}, {"y", Tensor::zeros(fp32, {6, 2})}}));
  body.addOutput("z", make.create(Op::mul, {{"x", x}, {"y", 2.0}}));
  body.addOutput("k", make.constant(scalarTensor(fp32, 1)));
  EXPECT_EQ(settled(), "y_y=const y=add z=mul k=const");
}

TEST_F(Graphs, SlicesTakeTheirBoundsAtRunTime) {
  Value* begin = body.addParam("begin", {int32, {1}});
  Value* rest = make.create(Op::slice_by_index, {{"x", x}, {"begin", begin}, {"end", Shape{2}}});
  Value* one = make.create(Op::slice_by_size, {{"x", x}, {"begin", begin}, {"size", Shape{1}}});
  EXPECT_EQ(rest->shape(), Shape{unknownSize});
  EXPECT_EQ(one->shape(), Shape{1});
  body.addOutput("y", make.create(Op::concat, {{"values", rest}, {"values", one}, {"axis", 0}}));
  const auto runFrom = [&](int64_t first) {
    const Tensors inputs{{"x", Tensor({2}, Shape{5, 6})}, {"begin", intsTensor(Shape{first})}};
    return Interpreter(function).run(inputs).at("y").values<int64_t>();
  };
  EXPECT_EQ(runFrom(0), (Shape{5, 6, 5}));
  EXPECT_EQ(runFrom(-1), (Shape{6, 6}));
  EXPECT_TRUE(failsWith([&] { runFrom(2); }, "argument-value", "1 element from index 2"));
}

TEST(Ports, InputsAreConvertedOnlyIfTheirValuesFit) {
  const std::vector<Port> ports{
      {"cache", fp16, {2}, true}, {"ids", int32, {unknownSize}}, {"x", fp16, {}}};
  const Tensors good{{"ids", Tensor({2}, Shape{7, -1})}, {"x", scalarTensor(DType::fp64, 0.1)}};
  EXPECT_EQ(conformInputs(ports, good, {}), (Tensors{{"cache", Tensor::zeros(fp16, {2})},
                                                     {"ids", intsTensor(Shape{7, -1})},
                                                     {"x", scalarTensor(fp16, 0.1)}}));

  const auto refuses = [&](const char* name, const Tensor& tensor, std::string_view words) {
    Tensors given = good;
    given[name] = tensor;
    return failsWith([&] { conformInputs(ports, given, {}); }, "bad-input", words);
  };
  EXPECT_TRUE(refuses("x", scalarTensor(fp32, 7e4), "fp16, which cannot hold its value 70000"));
  EXPECT_TRUE(refuses("ids", Tensor({1}, Shape{1LL << 31}), "cannot hold its value 2147483648"));
  EXPECT_TRUE(refuses("ids", Tensor({1}, std::vector{1.5}), "cannot hold its value 1.5"));
  EXPECT_TRUE(refuses("ids", scalarTensor(int32, 1), "has shape [], but must have shape [?]"));
  EXPECT_TRUE(refuses("x", stringTensor("1"), "is string, but must be fp16"));
  EXPECT_TRUE(refuses("z", Tensor(), "'z' is not one that the model has"));
  EXPECT_TRUE(
      failsWith([&] { conformInputs(ports, {}, {}); }, "bad-input",
                "'x' is missing [bad-input]\n  fix: the model takes cache: fp16 [2] (a st"));
}

/// An error under the first `word` in `text`.
Diagnostic errorAt(const std::string& text, std::string_view word) {
  const Location location{std::make_shared<Source>("a.mil", text),
                          static_cast<std::uint32_t>(text.find(word)),
                          static_cast<std::uint32_t>(word.size())};
  return makeError(location, Code::syntax, "wrong");
}

TEST(Rendering, ShowsThePlaceTheLineTheNotesAndTheFix) {
  Diagnostic error = errorAt("one\r\ntwo\r\t  a bad\nword", "bad\nword");
  error.notes.push_back({Location::inFile("b.cpp", 7).position(), "from here"});
  error.fix = "mend it";
  EXPECT_EQ(render(error),
            "a.mil:3:6: error: wrong [syntax]\n    a bad\n      ^~~\n"
            "b.cpp:7: note: from here\n  fix: mend it\n");
  EXPECT_EQ(render(makeError({}, Code::syntax, "wrong")), "milane: error: wrong [syntax]\n");
}

TEST(Rendering, CountsColumnsInCharactersAndPlacesTheCaretByWidth) {
  EXPECT_EQ(render(errorAt("é漢 字x", "字")),
            "a.mil:1:4: error: wrong [syntax]\n    é漢 字x\n        ^~\n");
}

TEST(Rendering, CutsLongLinesBetweenCharacters) {
  std::string side;
  for (int i = 0; i < 5000; ++i) side += "€";
  const Diagnostic error = errorAt(side + "bad" + side, "bad");
  const std::string shown = side.substr(0, 99) + "bad" + side.substr(0, 96);
  EXPECT_EQ(
      render(error),
      fmt::format("a.mil:1:5001: error: wrong [syntax]\n    ...{}...\n{:40}^~~\n", shown, ""));
}

TEST(Rendering, EscapesWhatATerminalWouldObey) {
  Diagnostic error = errorAt("\x1b[2J\xff bad", "bad");
  error.message = "a\nb\xc2\x9b";
  error.position.file = "\a";
  error.fix = "\xe2\x80\x8f";
  EXPECT_EQ(render(error),
            "<U+0007>:1:7: error: a<U+000A>b<U+009B> [syntax]\n"
            "    <U+001B>[2J<FF> bad\n"
            "                    ^~~\n"
            "  fix: <U+200F>\n");
}

/// A weight file with one record, of two fp32 values, and a constant that names it.
class WeightFiles : public testing::Test {
 protected:
  struct Contents {
    WeightFileHeader header{.blobCount = 1};
    BlobRecord record{.typeCode = 2, .byteCount = 8, .dataOffset = 128};
    float data[2] = {1.5, -2};
  };

  void write(const Contents& contents, std::size_t size = sizeof(Contents)) {
    folder.write("model/w.bin", {reinterpret_cast<const char*>(&contents), size});
  }

  /// Attaches `copies` constants, and gives the last.
  Tensor read(int copies = 1) {
    Module module;
    Block& body = module.addFunction("main", Opset::ios18).body;
    const Operation* last = nullptr;
    while (copies-- > 0) last = &body.append(Operation::makeConstant({type, {}, blob}));
    Diagnostics diagnostics;
    attachWeights(module, folder / "model", diagnostics);
    diagnostics.flush({});
    return *last->result()->constant();
  }

  testing::AssertionResult isRefused(std::string_view code, std::string_view words) {
    return failsWith([&] { read(); }, code, words);
  }

  Scratch folder;
  Type type{fp32, {2}};
  BlobReference blob{"@model_path/w.bin", 64};
  const Tensor stored{{2}, std::vector{1.5F, -2.0F}};
};

TEST_F(WeightFiles, AreReadDirectlyOrThroughASymbolicLink) {
  write({});
  EXPECT_EQ(read(), stored);
  std::filesystem::rename(folder / "model/w.bin", folder / "cached");
  std::filesystem::create_symlink("../cached", folder / "model/w.bin");
  EXPECT_EQ(read(), stored);
}

TEST_F(WeightFiles, PathsStayInsideTheModel) {
  write({});
  const std::string absolute = folder / "model/w.bin";
  for (const std::string& path : std::vector<std::string>{
           absolute, "@model_path/" + absolute, "w.bin", "@model_path/", "@model_path",
           "@model_path/../model/w.bin", "@model_path/a/../../model/w.bin"}) {
    blob.path = path;
    EXPECT_TRUE(isRefused("weight-path", "outside the model's folder")) << path;
  }
}

TEST_F(WeightFiles, MustBeWeightFiles) {
  EXPECT_TRUE(isRefused("weight-file", "cannot be read"));
  write({}, 10);
  EXPECT_TRUE(isRefused("weight-file", "has 10 bytes, too few for its header"));
  write({.header = {.version = 1}});
  EXPECT_TRUE(isRefused("weight-file", "has version 1, not 2"));
  folder.write("model/w.bin", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_TRUE(isRefused("weight-file", "git lfs pull"));
  blob.path = "@model_path/.";
  EXPECT_TRUE(isRefused("weight-file", "is not a regular file"));
}

TEST_F(WeightFiles, OffsetsMustNameARecord) {
  write({});
  const std::pair<std::uint64_t, const char*> cases[] = {
      {0, "the first record is at offset 64"},
      {65, "no blob record at offset 65"},
      {128, "write the offset of its record, 64"},
      {4096, "the file has only 136 bytes"},
      {UINT64_MAX, "the file has only 136 bytes"}};
  for (const auto& [offset, words] : cases) {
    blob.offset = offset;
    EXPECT_TRUE(isRefused("weight-record", words));
  }
}

TEST_F(WeightFiles, RecordsMustMatchTheLiteralAndTheFile) {
  const std::pair<BlobRecord, const char*> cases[] = {
      {{.magic = 0}, "no blob record at offset 64"},
      {{.typeCode = 1}, "holds fp16, not fp32"},
      {{.typeCode = 0}, "unknown type code 0"},
      {{.typeCode = 99}, "unknown type code 99"},
      {{.typeCode = 2, .byteCount = 4}, "has 4 bytes, but tensor<fp32, [2]> takes 8"},
      {{.typeCode = 2, .byteCount = 8, .dataOffset = 64}, "data follows its record, at 128"},
      {{.typeCode = 2, .byteCount = 8, .dataOffset = 129}, "cut short at 136"},
      {{.typeCode = 2, .byteCount = 8, .dataOffset = UINT64_MAX - 3}, "cut short at 136"}};
  for (const auto& [record, words] : cases) {
    write({.record = record});
    EXPECT_TRUE(isRefused("weight-record", words));
  }
  write({});
  type.shape = {unknownSize};
  EXPECT_TRUE(isRefused("weight-record", "its sizes must be known"));
}

TEST_F(WeightFiles, AFileCutShortIsOneMistake) {
  for (std::size_t size : {10, 100, 130}) {
    write({}, size);
    try {
      read(3);
      ADD_FAILURE() << size << " bytes were enough";
    } catch (const Error& error) {
      EXPECT_EQ(error.diagnostics().size(), 1U) << error.what();
    }
  }
}

}  // namespace
}  // namespace milane::test
