#include "milane/package.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "codegen/package/program_encoder.h"
#include "formats/coreml/package_folder.h"
#include "harness/checks.h"
#include "harness/mil_files.h"
#include "harness/scratch.h"
#include "milane/compress.h"
#include "milane/optimize.h"
#include "milane/read.h"
#include "milane/write.h"

namespace milane {
namespace {

namespace fs = std::filesystem;
using test::areClose;
using test::contentsOf;
using test::failsWith;

constexpr std::string_view denseText = R"(program(1.3) {
  func main<ios18>(tensor<fp32, [1, 3, 4]> x) {
    tensor<fp32, [3, 4]> w = const()[val = tensor<fp32, [3, 4]>([[1, 2, 3, 4], [0.5, 0, -1, 2], [-2, 1, 0, 0.25]])];
    tensor<fp32, [1, 3, 3]> h = linear(x = x, weight = w);
    tensor<fp32, [1, 3, 3]> y = softmax(x = h);
  } -> (y);
})";

constexpr std::string_view flexibleText = R"(program(1.3)
{
    func listed<ios18>(tensor<fp32, [?]> input) [FlexibleShapeInformation = tuple<tuple<string, dict<string, tensor<int32, [?]>>>, tuple<string, dict<string, dict<string, tensor<int32, [?]>>>>>((("DefaultShapes", {{"input", [2]}}), ("EnumeratedShapes", {{"543d0f94", {{"input", [1]}}}, {"697b758f", {{"input", [2]}}}})))] {
            tensor<fp32, [?]> y = relu(x = input)[name = string("y")];
        } -> (y);
    func ranged<ios18>(tensor<fp16, [1, ?]> x) [FlexibleShapeInformation = tuple<tuple<string, dict<string, tensor<int32, [?]>>>, tuple<string, dict<string, list<tensor<int32, [2]>, ?>>>>((("DefaultShapes", {{"x", [1, 8]}}), ("RangeDims", {{"x", [[1, 1], [0, -1]]}})))] {
            tensor<fp16, [1, ?]> y = relu(x = x)[name = string("y")];
        } -> (y);
})";

/// A field of Apple's that the schema leaves out: number 100, the metadata, with an author.
constexpr std::string_view authorField =
    "\xA2\x06\x05\x1A\x03"
    "Ada";

Tensors outputsOf(const Program& program, const Tensors& inputs) {
  return Model(program, {.device = Device::cpu}).run(inputs);
}

Tensors inputsFor(const Program& program) {
  Tensors inputs;
  const Model model(program, {.device = Device::cpu});
  for (const Port& port : model.inputs()) {
    inputs[port.name] = test::seededTensor(port.dtype, port.shape, inputs.size() + 1);
  }
  return inputs;
}

proto::Block& firstBody(proto::Model& model) {
  return *model.mutable_program()
              ->mutable_functions(0)
              ->mutable_function()
              ->mutable_bodies(0)
              ->mutable_block();
}

class Package : public testing::Test {
 protected:
  using Edit = std::function<void(proto::Model&, proto::Description&)>;

  /// A package of `text`, changed as another tool might have written it.
  fs::path make(std::string_view text, const Edit& edit = {}) const {
    fs::remove_all(source);
    savePackage(parse(text), source);
    if (!edit) return source;
    auto [model, description, pipeline] = contents(source);
    edit(model, description);
    model.set_description(description.SerializeAsString());
    scratch.write(formats::findModelFile(source), model.SerializeAsString());
    return source;
  }

  static formats::ModelFile contents(const fs::path& package) {
    return formats::ModelFile::read(formats::findModelFile(package));
  }

  testing::AssertionResult refuses(const std::function<void(proto::Model&)>& damage,
                                   std::string_view code, std::string_view words) const {
    make(denseText, [&](proto::Model& model, proto::Description&) { damage(model); });
    return failsWith([&] { load(source); }, code, words);
  }

  test::Scratch scratch;
  fs::path source = scratch / "source.mlpackage";
  fs::path written = scratch / "written.mlpackage";
};

TEST_F(Package, HoldsEveryOpTestAsItsTextHasIt) {
  int count = 0;
  for (const std::string& file : test::milFilesIn("ir/ops")) {
    const Program program = load(test::projectRoot() / "tests" / file);
    const std::string text = toMil(program);
    if (text.find("_buffer<") != std::string::npos) continue;
    proto::Model model = codegen::encodeProgram(program.module());
    model.set_specification(program.module().version == ir::Version::v1_3 ? 9 : 8);
    EXPECT_EQ(toMil(load(scratch.write("m.mlmodel", model.SerializeAsString()))), text) << file;
    ++count;
  }
  EXPECT_GT(count, 10);
}

TEST_F(Package, CanWriteOutTheDefaultsOfEveryOp) {
  for (const std::string& file : test::milFilesIn("ir/ops")) {
    const Program program = load(test::projectRoot() / "tests" / file);
    try {
      savePackage(program, written);
      load(written);
    } catch (const Error& error) {
      // Ports and buffers are looked at only after the program has been verified again.
      const std::string& message = error.diagnostics().front().message;
      EXPECT_NE(message.find("a package"), std::string::npos) << error.what();
    }
  }
}

TEST_F(Package, KeepsNumbersAndWeightsAndIsTheSameEachTime) {
  const Program program = parse(denseText);
  const Tensors inputs = inputsFor(program);
  const Program back = load(make(denseText));
  EXPECT_TRUE(areClose(outputsOf(back, inputs), outputsOf(program, inputs), 0));
  EXPECT_NE(toMil(back).find("BLOBFILE"), std::string::npos);
  EXPECT_NE(toMil(back).find("softmax(axis = y_axis"), std::string::npos);
  savePackage(program, written);
  EXPECT_EQ(contentsOf(formats::findModelFile(written)),
            contentsOf(formats::findModelFile(source)));
}

TEST_F(Package, KeepsFlexibleShapesAndFunctions) {
  EXPECT_EQ(toMil(load(make(flexibleText))), flexibleText);
  EXPECT_EQ(contents(source).description.default_function(), "listed");
  savePackage(compileForPackage(load(source)), written);
  EXPECT_EQ(contents(written).model.description(), contents(source).model.description());
}

TEST_F(Package, DescribesAShapeThatWasFixed) {
  const CompileOptions options{.function = "ranged", .shapes = {{"x", {1, 5}}}};
  savePackage(compileForPackage(load(make(flexibleText)), options), written);
  const proto::Description description = contents(written).description;
  ASSERT_EQ(description.functions_size(), 1);
  EXPECT_EQ(description.default_function(), "ranged");
  const proto::Array& array = description.functions(0).inputs(0).type().array();
  EXPECT_EQ(Shape(array.shape().begin(), array.shape().end()), Shape({1, 5}));
  EXPECT_FALSE(array.has_ranges());
}

TEST_F(Package, CompilesToOneProgramWithItsStatesAndCpuOps) {
  const Program program = parse(R"(program(1.3) {
    func main<ios18>(tensor<fp16, [1, 3, 4]> x, state<tensor<fp16, [1, 3, 3]>> total) {
      tensor<fp16, [3, 4]> w = const()[val = tensor<fp16, [3, 4]>([[1, 2, 3, 4], [0.5, 0, -1, 2], [-2, 1, 0, 0.25]])];
      tensor<fp16, [1, 3, 3]> before = read_state(input = total);
      tensor<fp16, [1, 3, 3]> h = linear(x = x, weight = w);
      tensor<fp16, [1, 3, 3]> sum = add(x = before, y = h);
      write_state(input = total, data = sum);
      tensor<fp16, [1, 3, 3]> after = read_state(input = total);
      tensor<fp16, [1, 3, 3]> y = sub(x = after, y = before);
      tensor<int32, [1, 3, 4]> order = argsort(x = x);
    } -> (y, order);
  })");
  savePackage(compileForPackage(program), written);
  const Program back = load(written);
  for (const char* piece : {"state<", "write_state(", "conv(", "argsort("}) {
    EXPECT_NE(toMil(back).find(piece), std::string::npos) << piece;
  }
  EXPECT_EQ(contents(written).description.states(0).name(), "total");
  const Tensors inputs = inputsFor(program);
  EXPECT_TRUE(areClose(outputsOf(back, inputs), outputsOf(program, inputs), 1e-2));
  EXPECT_THROW(compileForPackage(program, {.aneOnly = true}), Error);
}

TEST_F(Package, KeepsAnImageClassifierWithItsMetadata) {
  make(R"(program(1.3) {
    func main<ios18>(tensor<fp32, [1, 3, ?, ?]> image) {
      tensor<fp32, [1, 3]> p = reduce_mean(x = image, axes = tensor<int32, [2]>([2, 3]));
    } -> (p);
  })",
       [](proto::Model& model, proto::Description& description) {
         const Program classifier = parse(R"(program(1.3) { func main<ios18>(fp32 p) {
           string label, dict<string, fp64> odds =
               classify(probabilities = p, classes = list<string, 3>(["r", "g", "b"]));
         } -> (label); })",
                                          "c.mil", {.checks = Checks::syntax});
         proto::Model encoded = codegen::encodeProgram(classifier.module());
         *firstBody(model).add_ops() = firstBody(encoded).ops(0);
         firstBody(model).set_outputs(0, "label");
         firstBody(model).add_outputs("odds");
         description.mutable_outputs(0)->set_name("odds");
         description.mutable_outputs(0)->clear_type();
         description.add_outputs()->set_name("label");
         description.set_predicted_label("label");
         proto::Image& image = *description.mutable_inputs(0)->mutable_type()->mutable_image();
         description.mutable_inputs(0)->mutable_type()->clear_array();
         image.set_height(4);
         image.set_width(6);
         image.mutable_ranges()->mutable_height()->set_most(8);
         image.mutable_ranges()->mutable_width()->set_most(9);
         ASSERT_TRUE(description.MergeFromString(std::string(authorField)));
       });
  scratch.write(source / "Data/com.apple.CoreML/Metadata.json", "{}");
  const Program program = load(source);
  const std::string text = toMil(program);
  EXPECT_EQ(text.find("classify"), std::string::npos);
  EXPECT_NE(text.find("-> (p)"), std::string::npos);
  EXPECT_NE(text.find("[[1, 1], [3, 3], [0, 8], [0, 9]]"), std::string::npos);

  savePackage(optimize(program), written);
  formats::ModelFile file = contents(written);
  EXPECT_EQ(file.model.description(), contents(source).model.description());
  const proto::Block& body = firstBody(file.model);
  EXPECT_EQ(body.outputs(0), "label");
  const proto::Operation& last = *body.ops().rbegin();
  EXPECT_EQ(last.type(), "classify");
  EXPECT_EQ(last.arguments(0).passed().items(0).literal().immediate().list().items_size(), 3);
  EXPECT_EQ(contentsOf(written / "Data/com.apple.CoreML/Metadata.json"), "{}");

  savePackage(compileForPackage(program, {.shapes = {{"image", {1, 3, 2, 5}}}}), written);
  file = contents(written);
  const proto::Image& image = file.description.inputs(0).type().image();
  EXPECT_EQ(image.height(), 2);
  EXPECT_EQ(image.width(), 5);
  EXPECT_FALSE(image.has_ranges());
  EXPECT_TRUE(file.model.description().ends_with(authorField));
}

TEST_F(Package, TakesTheDescriptionOfACompiledModel) {
  std::string header(83, '\0');
  header.replace(36, 7, "generic");
  header[75] = static_cast<char>(authorField.size());
  scratch.write("m.mlmodelc/coremldata.bin", header + std::string(authorField) + "trailer");
  savePackage(load(scratch.write("m.mlmodelc/model.mil", denseText)), written);
  EXPECT_TRUE(contents(written).model.description().ends_with(authorField));
}

std::string fieldOf(std::uint64_t number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}
std::string fieldOf(const std::string& text) { return fieldOf(text.size()) + text; }

TEST_F(Package, KeepsTheLabelsOfACompiledClassifier) {
  proto::Description description;
  description.add_outputs()->set_name("label");
  description.add_outputs()->set_name("odds");
  description.set_predicted_label("label");
  description.set_predicted_probabilities("odds");
  const auto compiledWith = [&](std::uint64_t kind) {
    scratch.write("m.mlmodelc/coremldata.bin", std::string(75, '\0').replace(36, 7, "generic") +
                                                   fieldOf(description.SerializeAsString()) +
                                                   fieldOf(403) + fieldOf(kind) + fieldOf(2) +
                                                   fieldOf("cat") + fieldOf("dog") + fieldOf("y") +
                                                   fieldOf(std::uint64_t{0}));
    return load(scratch.write("m.mlmodelc/model.mil", denseText));
  };
  savePackage(compiledWith(100), written);
  formats::ModelFile file = contents(written);
  EXPECT_EQ(file.description.predicted_label(), "label");
  EXPECT_EQ(file.description.outputs_size(), 2);
  const proto::Block& body = firstBody(file.model);
  EXPECT_EQ(body.outputs(1), "odds");
  const auto& labels = body.ops().rbegin()->arguments(0).passed().items(0).literal().immediate();
  EXPECT_EQ(labels.list().items(1).immediate().tensor().strings().items(0), "dog");
  EXPECT_TRUE(
      failsWith([&] { savePackage(compiledWith(101), written); }, "unreadable-file", "labels"));
}

TEST_F(Package, HasItsOwnDefaultFunctionInAFolderToo) {
  make(flexibleText, [](proto::Model&, proto::Description& description) {
    description.set_default_function("ranged");
  });
  save(optimize(load(source)), scratch / "folder");
  savePackage(load(scratch / "folder"), written);
  for (const fs::path& model : {source, scratch / "folder", written}) {
    EXPECT_EQ(Model::open(model, {.device = Device::cpu}).inputs().front().name, "x") << model;
  }
}

TEST_F(Package, RunsAndRewritesTheProgramsOfAPipeline) {
  constexpr std::string_view second =
      R"(program(1.0) { func main<ios16>(tensor<fp16, [1, 3, 3]> y) {
    tensor<fp16, [1, 3, 3]> h = add(x = y, y = y); } -> (h); })";
  const proto::Model last = contents(make(second)).model;
  make(denseText, [&](proto::Model& model, proto::Description&) {
    const proto::Model first = model;
    *model.mutable_pipeline()->add_stages() = first;
    proto::Pipeline& nested = *model.mutable_pipeline()->add_stages()->mutable_pipeline();
    *nested.add_stages() = last;
    nested.add_stages()->set_network("other");
  });
  std::vector<std::string> notes;
  const ReadOptions noting{
      .onWarning = [&](const Diagnostic& d) { notes.push_back(d.code + ": " + d.message); }};
  const Program program = load(source, noting);
  ASSERT_EQ(notes.size(), 1U);
  EXPECT_TRUE(
      notes[0].starts_with(std::string("other-stage") + ": the stage model1_1 is no ML Program"));
  const Tensors inputs = inputsFor(program);
  const Tensors expected = outputsOf(parse(second), outputsOf(parse(denseText), inputs));
  EXPECT_EQ(outputsOf(program, inputs).at("h"), expected.at("h"));
  EXPECT_TRUE(test::isClose(compile(program, {.device = Device::cpu}).run(inputs).at("h"),
                            expected.at("h"), 1e-2));

  const Program compressed = compress(program);
  EXPECT_TRUE(test::isClose(outputsOf(compressed, inputs).at("h"), expected.at("h"), 1e-2));
  savePackage(compileForPackage(compressed), written);

  for (int times = 0; times < 2; ++times) savePackage(compileForPackage(program), written);
  EXPECT_TRUE(
      test::isClose(outputsOf(load(written, noting), inputs).at("h"), expected.at("h"), 1e-2));
  const formats::ModelFile file = contents(written);
  EXPECT_EQ(file.pipeline.value().pipeline().stages(1).pipeline().stages(1).network(), "other");
}

/// The specification, and the opset of each function.
std::string versionsOf(const proto::Model& model) {
  std::string text = std::to_string(model.specification());
  for (const proto::NamedFunction& named : model.program().functions()) {
    EXPECT_NE(formats::bodyOf(named.function()), nullptr);
    text += " " + named.function().opset();
  }
  return text;
}

std::string lastOf(std::string_view name, std::string_view opset, std::string_view dtype) {
  return fmt::format(
      "func {0}<{1}>(tensor<{2}, [3]> x) {{ {2} y = gather(x = x, indices = int32(-1)); }} -> (y);",
      name, opset, dtype);
}

std::string programOf(const std::string& functions) { return "program(1.3) {" + functions + "}"; }

TEST_F(Package, PairsItsSpecificationWithItsOpset) {
  const std::pair<std::string, const char*> cases[] = {
      {lastOf("main", "ios15", "fp32"), "6 CoreML5"},
      {lastOf("main", "ios15", "fp16"), "7 CoreML6"},
      {lastOf("last", "ios15", "fp32"), "9 CoreML8"},
      {lastOf("main", "ios15", "fp32") + lastOf("other", "ios16", "fp16"), "9 CoreML8 CoreML8"},
      {lastOf("main", "ios16", "fp32") +
           "func other<ios26>(fp32 x) { fp32 y = relu(x = x); } -> (y);",
       "10 CoreML9 CoreML9"},
      {"func main<ios17>(tensor<int8, [2]> x) { tensor<int8, [2]> y = reverse<ios17>(x = x); } -> "
       "(y);",
       "10 CoreML9"}};
  for (const auto& [functions, versions] : cases) {
    const Program program = parse(programOf(functions));
    EXPECT_EQ(versionsOf(contents(make(programOf(functions))).model), versions) << functions;
    const Tensors inputs = inputsFor(program);
    EXPECT_EQ(outputsOf(load(source), inputs), outputsOf(program, inputs)) << functions;
  }
}

TEST_F(Package, TakesTheOpsetOfItsSourcesSpecification) {
  const auto sourceWith = [&](int specification) {
    return load(make(programOf(lastOf("main", "ios15", "fp32")),
                     [&](proto::Model& model, auto&) { model.set_specification(specification); }));
  };
  savePackage(sourceWith(8), written);
  EXPECT_EQ(versionsOf(contents(written).model), "8 CoreML7");
  EXPECT_TRUE(failsWith([&] { savePackage(sourceWith(11), written); }, "unknown-opset",
                        "no opset for specification 11"));
}

TEST_F(Package, PairsEachStageOfAPipelineApart) {
  const proto::Model last = contents(make("program(1.0) { func main<ios15>(fp32 y) { "
                                          "fp32 z = relu(x = y); } -> (z); }"))
                                .model;
  make(programOf(lastOf("main", "ios15", "fp32")), [&](proto::Model& model, proto::Description&) {
    proto::Model first = model;
    first.set_specification(8);
    *model.mutable_pipeline()->add_stages() = first;
    *model.mutable_pipeline()->add_stages() = last;
  });
  savePackage(load(source), written);
  proto::Model model;
  ASSERT_TRUE(model.ParseFromString(contentsOf(formats::findModelFile(written))));
  EXPECT_EQ(model.specification(), 8);
  EXPECT_EQ(versionsOf(model.pipeline().stages(0)), "8 CoreML7");
  EXPECT_EQ(versionsOf(model.pipeline().stages(1)), "6 CoreML5");
}

TEST_F(Package, SaysWhyItNeedsAnOpsetThatAnOpCannotHave) {
  const Program program = parse(programOf(
      "func main<ios15>(tensor<fp16, [2]> x) { tensor<fp16, [2]> y = novel(x = x); } -> (y);"));
  EXPECT_TRUE(failsWith([&] { savePackage(program, written); }, "unknown-opset",
                        "the model needs ios16, because 'x' is tensor<fp16, [2]>"));
  EXPECT_FALSE(fs::exists(written));
}

TEST_F(Package, ReplacesOnlyAModelThatIsNotItsInput) {
  const Program program = load(make(denseText));
  EXPECT_TRUE(failsWith([&] { savePackage(program, source); }, "output-refused", "the input"));
  savePackage(program, written);
  savePackage(program, written);
  scratch.write(written / "Data/notes.txt", "");
  EXPECT_TRUE(failsWith([&] { savePackage(program, written); }, "output-refused", "notes.txt"));
}

TEST_F(Package, WritesNothingForAPortThatCoreMlLacks) {
  const Program program =
      parse("program(1.3) { func main<ios18>(bool x) { bool y = logical_not(x = x); } -> (y); }");
  EXPECT_TRUE(failsWith([&] { savePackage(program, written); }, "bad-type", "'x' is bool"));
  EXPECT_FALSE(fs::exists(written));
}

TEST_F(Package, NamesTheOpTheFunctionAndTheLineOfItsText) {
  make(denseText, [](proto::Model& model, proto::Description&) {
    proto::Operation& softmax = *firstBody(model).mutable_ops()->rbegin();
    softmax.mutable_results(0)->mutable_type()->mutable_tensor()->set_dtype(10);
  });
  const std::string text = toMil(load(source, {.checks = Checks::syntax}));
  const std::string before = text.substr(0, text.find("softmax("));
  const std::string place =
      fmt::format("source.mlpackage:{}:", std::ranges::count(before, '\n') + 1);
  EXPECT_TRUE(failsWith([&] { load(source); }, "result-type", place));
  EXPECT_TRUE(failsWith([&] { load(source); }, "result-type",
                        "the op 'softmax' that gives 'y', in function 'main'"));
}

TEST_F(Package, SaysWhatOtherModelsAre) {
  EXPECT_TRUE(refuses([](auto& m) { m.set_network(""); }, "not-mil", "older neural network"));
  EXPECT_TRUE(refuses([](auto& m) { m.mutable_pipeline(); }, "not-mil", "a pipeline"));
  EXPECT_TRUE(refuses([](auto& m) { m.clear_kind(); }, "not-mil", "another kind"));
  const fs::path file = formats::findModelFile(make(denseText));
  scratch.write(file, contentsOf(file).substr(0, 100));
  EXPECT_TRUE(failsWith([&] { load(source); }, "bad-package", "cut short"));
  scratch.write(file, "version https://git-lfs.github.com/spec/v1");
  EXPECT_TRUE(failsWith([&] { load(source); }, "not-mil", "git lfs pull"));
}

TEST_F(Package, RefusesAMalformedProgram) {
  const auto last = [](proto::Model& m) -> auto& { return *firstBody(m).mutable_ops()->rbegin(); };
  const auto weight = [](proto::Model& m) -> auto& {
    return *firstBody(m).mutable_ops(0)->mutable_attributes(0)->mutable_literal();
  };
  const auto type = [&](proto::Model& m) -> auto& {
    return *weight(m).mutable_type()->mutable_tensor();
  };
  const auto elements = [&](proto::Model& m) -> auto& {
    return *weight(m).mutable_immediate()->mutable_tensor();
  };
  EXPECT_TRUE(refuses([&](auto& m) { last(m).set_type("a\nb"); }, "bad-package", "'a?b'"));
  EXPECT_TRUE(
      refuses([&](auto& m) { firstBody(m).set_outputs(0, "z"); }, "undefined-value", "'z'"));
  EXPECT_TRUE(
      refuses([&](auto& m) { last(m).add_arguments()->set_param("x"); }, "redefinition", "'x'"));
  EXPECT_TRUE(refuses([&](auto& m) { type(m).set_dtype(99); }, "bad-type", "99"));
  EXPECT_TRUE(refuses([&](auto& m) { type(m).set_rank(-1); }, "bad-type", "rank"));
  EXPECT_TRUE(refuses([&](auto& m) { type(m).mutable_sizes(0)->mutable_known()->set_value(-1); },
                      "limit-exceeded", "size"));
  EXPECT_TRUE(refuses([&](auto& m) { elements(m).mutable_floats()->add_items(1); }, "bad-literal",
                      "12 elements"));
  EXPECT_TRUE(refuses([&](auto& m) { elements(m).mutable_raw()->set_data("abc"); }, "bad-literal",
                      "48 bytes"));
  EXPECT_TRUE(refuses([&](auto& m) { weight(m).mutable_blob()->set_path("@model_path/../w"); },
                      "weight-path", "outside"));
  EXPECT_TRUE(refuses(
      [&](auto& m) {
        proto::Operation* op = &last(m);
        for (int depth = 0; depth < 200; ++depth) op = op->add_blocks()->add_ops();
      },
      "bad-package", "nests"));
}

TEST_F(Package, RefusesAStateThatCoreMlWould) {
  for (const std::string type : {"tensor<fp32, [2]>", "tensor<fp16, [?]>"}) {
    const Program program =
        parse(fmt::format("program(1.3) {{ func main<ios18>(state<{0}> s) {{ {0} y = "
                          "read_state(input = s); }} -> (y); }}",
                          type));
    EXPECT_TRUE(failsWith([&] { savePackage(program, scratch / "state.mlpackage"); }, "bad-type",
                          "only states of fp16"));
  }
}

TEST_F(Package, RefusesAManifestThatLeadsOutside) {
  const fs::path inner = formats::findModelFile(make(denseText));
  for (const std::string& path :
       {inner.string(), std::string("../Data/com.apple.CoreML/model.mlmodel")}) {
    scratch.write(
        source / "Manifest.json",
        fmt::format(
            R"({{"itemInfoEntries": {{"a": {{"path": "{}"}}}}, "rootModelIdentifier": "a"}})",
            path));
    EXPECT_TRUE(failsWith([&] { load(source); }, "bad-package", "inside the package"));
  }
  scratch.write(source / "Manifest.json", "{}");
  EXPECT_TRUE(failsWith([&] { load(source); }, "bad-package", "itemInfoEntries"));
}

}  // namespace
}  // namespace milane
