// One model with several functions, several sets of shapes, or flexible ones.
#include <fmt/format.h>

#include "harness/checks.h"
#include "harness/scratch.h"
#include "milane/milane.h"

namespace milane::test {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view listed =
    R"(tuple<string, dict<string, dict<string, tensor<int32, [?]>>>>>((
    ("DefaultShapes", {{"x", [1, 6, 8]}, {"gain", [1, 6, 1]}}),
    ("EnumeratedShapes", {{"a", {{"x", [1, 3, 8]}, {"gain", [1, 3, 1]}}},
                          {"b", {{"x", [1, 6, 8]}, {"gain", [1, 6, 1]}}}}))))";
constexpr std::string_view ranged = R"(tuple<string, dict<string, list<tensor<int32, [2]>, ?>>>>((
    ("DefaultShapes", {{"x", [1, 6, 8]}, {"gain", [1, 6, 1]}}),
    ("RangeDims", {{"x", [[1, 1], [1, 64], [8, 8]]}, {"gain", [[1, 1], [1, 64], [1, 1]]}}))))";

/// Two products with one matrix, and then `last`, which gives `y` from `b`.
Program flexible(std::string_view shapes, std::string_view last = "relu(x = b)") {
  return parse(fmt::format(
      R"(program(1.3) {{ func main<ios18>(tensor<fp16, [1, ?, 1]> gain, tensor<fp16, [1, ?, 8]> x)
        [FlexibleShapeInformation = tuple<tuple<string, dict<string, tensor<int32, [?]>>>, {}] {{
      tensor<fp16, [8, 8]> w = const()[val = tensor<fp16, [8, 8]>({})];
      tensor<fp16, [1, ?, 8]> a = linear(x = x, weight = w);
      tensor<fp16, [1, ?, 8]> scaled = mul(x = a, y = gain);
      tensor<fp16, [1, ?, 8]> b = linear(x = scaled, weight = w);
      tensor<fp16, [1, ?, 8]> y = {};
    }} -> (y); }})",
      shapes,
      "[[1,0,0,0,0,0,0,2],[0,1,0,0,3,0,0,0],[0,0,1,0,0,0,0,0],[0,2,0,1,0,0,0,0],"
      "[0,0,0,0,1,0,1,0],[0,0,0,0,0,1,0,0],[1,0,0,0,0,0,1,0],[0,0,2,0,0,0,0,1]]",
      last));
}

Tensors inputsOf(std::int64_t length) {
  return {{"x", seededTensor(fp16, {1, length, 8}, 1)},
          {"gain", seededTensor(fp16, {1, length, 1}, 2)}};
}

testing::AssertionResult agree(const Model& model, const Program& source, std::int64_t length) {
  return areClose(model.run(inputsOf(length)),
                  Model(source, {.device = Device::cpu}).run(inputsOf(length)), 1e-2);
}

TEST(Shapes, AreAllCompiledAndPickedByTheInputs) {
  const Scratch scratch;
  compile(flexible(listed)).save(scratch / "out");
  const Model model = Model::open(scratch / "out", {.device = Device::sim});
  EXPECT_EQ(model.shapes().size(), 2);
  EXPECT_EQ(model.outputs()[0].shape, (Shape{1, 6, 8}));
  Session session(model);
  for (const int length : {3, 6, 3}) {
    EXPECT_TRUE(agree(model, flexible(listed), length));
    EXPECT_EQ(session.run(inputsOf(length)), model.run(inputsOf(length)));
  }
  EXPECT_TRUE(failsWith([&] { model.run(inputsOf(4)); }, "bad-input", "x=1x3x8"));
}

TEST(Shapes, FollowTheOneThatIsGiven) {
  const Model model =
      compile(flexible(listed), {.device = Device::cpu, .shapes = {{"x", {1, 3, 8}}}});
  EXPECT_EQ(model.shapes(), (std::vector<InputShapes>{{{"gain", {1, 3, 1}}, {"x", {1, 3, 8}}}}));
}

TEST(Shapes, StayFlexibleInAPackageWithTheAnesLayout) {
  for (const std::string_view shapes : {listed, ranged}) {
    const Scratch scratch;
    savePackage(compileForPackage(flexible(shapes)), scratch / "a.mlpackage");
    const Program written = load(scratch / "a.mlpackage");
    EXPECT_EQ(statistics(written).opsByKind["conv"], 2);
    const Model model(written, {.device = Device::cpu});
    EXPECT_EQ(model.inputs(), Model(flexible(shapes), {.device = Device::cpu}).inputs());
    for (const int length : {3, 6}) EXPECT_TRUE(agree(model, flexible(shapes), length));
    EXPECT_EQ(compile(written).shapes().size(), shapes == listed ? 2 : 1);
  }
}

TEST(Shapes, StayRightWhereAFormWouldDependOnThem) {
  for (const char* last : {"cumsum(x = b, axis = int32(1))", "softmax(x = b, axis = int32(1))",
                           "layer_norm(x = b, axes = tensor<int32, [1]>([1]))",
                           "reverse(x = b, axes = tensor<int32, [1]>([1]))"}) {
    const Model model(compileForPackage(flexible(ranged, last)), {.device = Device::cpu});
    for (const int length : {1, 7, 64})
      EXPECT_TRUE(agree(model, flexible(ranged, last), length)) << last;
  }
}

TEST(Shapes, AreMeasuredInAPackageAtTheirDefaultIfThatIsLarge) {
  const Program source = parse(R"(program(1.3) { func main<ios18>(tensor<fp32, [1, ?]> x)
      [FlexibleShapeInformation = tuple<tuple<string, dict<string, tensor<int32, [?]>>>,
       tuple<string, dict<string, list<tensor<int32, [2]>, ?>>>>((("DefaultShapes", {{"x", [1, 8192]}}),
       ("RangeDims", {{"x", [[1, 1], [1, 8192]]}})))] {
      tensor<fp32, [1, ?]> a = mul(x = x, y = fp32(3));
      tensor<fp32, [1, 1]> sum = matmul(x = a, y = a, transpose_y = bool(true));
      tensor<fp32, [1, 1]> y = mul(x = sum, y = fp32(0.001));
    } -> (y); })");
  const Tensors inputs{{"x", Tensor({1, 8192}, std::vector(8192, 1.0F))}};
  const Model model(compileForPackage(source), {.device = Device::sim});
  EXPECT_NEAR(model.run(inputs).at("y").values<float>()[0], 73.7, 0.5);
}

/// Each makes its own fp32 copy of one matrix, and adds to one state.
Graph twoFunctions() {
  Graph g;
  for (const auto& [name, rows] : {std::pair{"many", 4}, {"one", 1}}) {
    Graph f = g.function(name);
    const Value total = f.state("total", fp16, {1, 256});
    const Value y = linear(f.input("x", fp32, {rows, 256}) / 64, seededTensor(fp32, {256, 256}, 1));
    const Value sum =
        cast(read_state(total), fp32) + reduce_sum(y, {.axes = {0}, .keep_dims = true});
    write_state(total, cast(sum, fp16));
    f.output("sum", sum);
  }
  return g;
}

std::uintmax_t weightBytes(const fs::path& folder) {
  std::uintmax_t bytes = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_symlink() && entry.path().extension() == ".bin") bytes += entry.file_size();
  }
  return bytes;
}

TEST(Functions, StoreAWeightOnceAndShareStates) {
  const Scratch scratch;
  for (int twice = 0; twice < 2; ++twice) compile(twoFunctions()).save(scratch / "first");
  savePackage(compileForPackage(twoFunctions()), scratch / "a.mlpackage");
  fs::rename(scratch / "first", scratch / "moved");
  fs::copy(scratch / "moved", scratch / "copied", fs::copy_options::recursive);
  for (const char* name : {"moved", "a.mlpackage"})
    EXPECT_LT(weightBytes(scratch / name), 256 * 256 * 2 + 2048);
  for (const char* name : {"moved", "copied", "a.mlpackage"}) {
    Session session(Model::open(scratch / name, {.device = Device::cpu}));
    Session source(Model(twoFunctions(), {.device = Device::cpu}));
    for (const int rows : {4, 1, 1, 4}) {
      const char* function = rows == 1 ? "one" : "many";
      const Tensors inputs{{"x", seededTensor(fp32, {rows, 256}, 2)}};
      EXPECT_TRUE(areClose(session.select(function).run(inputs),
                           source.select(function).run(inputs), 1e-2));
    }
  }
}

TEST(Functions, MustBeChosenWhereNoneIsTheDefault) {
  const Model model =
      compile(twoFunctions(), {.device = Device::cpu, .metadata = {{"a\"", "b\n"}}});
  EXPECT_EQ(model.functions(), (std::vector<std::string>{"many", "one"}));
  EXPECT_TRUE(failsWith([&] { model.run({}); }, "unknown-function", "many"));
  EXPECT_TRUE(failsWith([&] { model.select("none"); }, "unknown-function", "one"));
  EXPECT_EQ(compile(twoFunctions(), {.function = "one"}).functions(),
            std::vector<std::string>{"one"});
  const Scratch scratch;
  model.save(scratch / "out");
  EXPECT_EQ(Model::open(scratch / "out").metadata(), (Metadata{{"a\"", "b\n"}}));
}

}  // namespace
}  // namespace milane::test
