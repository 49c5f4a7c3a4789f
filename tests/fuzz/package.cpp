// The package reader. An input is the protobuf, or the manifest if it starts with a brace. A
// program that it accepts must print, and must come back the same from the protobuf that we write.
#include "codegen/package/description.h"
#include "codegen/package/program_encoder.h"
#include "fuzz/harness/target.h"
#include "harness/mil_files.h"
#include "harness/scratch.h"
#include "milane/read.h"
#include "milane/write.h"

namespace milane::fuzz {
namespace {

constexpr std::string_view soundManifest =
    R"({"itemInfoEntries": {"a": {"path": "model.mlmodel"}}, "rootModelIdentifier": "a"})";

/// What the files under tests/ lack: flexible shapes, containers and several functions.
constexpr std::string_view flexibleProgram = R"(program(1.3)
[info = dict<string, list<tuple<int32, fp16>, ?>>({{"a", [(1, 0.5)]}})] {
  func ranged<ios18>(tensor<fp16, [1, ?]> x, state<tensor<fp16, [2]>> s) {
    tensor<fp16, [1, ?]> y = relu(x = x);
  } -> (y);
  func listed<ios18>(tensor<fp32, [?]> x) [FlexibleShapeInformation = tuple<tuple<string,
      dict<string, dict<string, tensor<int32, [?]>>>>>((("EnumeratedShapes",
      {{"a", {{"x", [1]}}}, {"b", {{"x", [2]}}}})))] {
    tensor<fp32, [?]> y = relu(x = x);
  } -> (y);
})";

constexpr std::string_view classifierProgram = R"(program(1.3) {
  func main<ios18>(tensor<fp32, [2]> p) {
    int64 label, dict<int64, fp64> odds = classify(probabilities = p, classes = list<int64, 2>([4, 7]));
  } -> (label, odds);
})";

/// A tensor such as [2000000000, 0] is valid, and takes gigabytes to print.
bool printsBriefly(const Program& program) {
  bool isBrief = true;
  forEachLiteral(const_cast<ir::Module&>(program.module()), [&](const ir::Literal& literal) {
    if (!literal.tensor || literal.tensor->size() > 0) return;
    Shape shape = literal.tensor->shape();
    std::erase(shape, 0);
    isBrief &= ir::elementCount(shape) <= 1000;
  });
  return isBrief;
}

bool readPackageFiles(std::string_view input) {
  static const test::Scratch scratch;
  const auto package = scratch / "p.mlpackage";
  const bool isManifest = input.starts_with('{');
  scratch.write("p.mlpackage/Manifest.json", isManifest ? input : soundManifest);
  scratch.write("p.mlpackage/Data/model.mlmodel", input);
  std::optional<Program> program;
  try {
    program = load(package, {.checks = Checks::syntax});
  } catch (const Error&) {
    return false;
  }
  if (!printsBriefly(*program)) return true;
  // Each reading takes one such op out.
  if (toMil(*program).find("classify(") != std::string::npos) return true;

  proto::Model model = codegen::encodeProgram(program->module());
  const std::string written = model.SerializeAsString();
  const Program again = load(scratch.write("again.mlmodel", written), {.checks = Checks::syntax});
  require(codegen::encodeProgram(again.module()).SerializeAsString() == written,
          "the program changed on its way through a package");
  try {
    load(package, {.checks = Checks::types});
    codegen::describeModel(program->module(), model);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it was read, which is what counts.
  }
  return true;
}

std::vector<std::string> packageSeeds() {
  std::vector<std::string> inputs{std::string(soundManifest)};
  const auto add = [&](const std::string& text) {
    proto::Model model;
    try {
      const Program program = parse(text, "seed.mil", {.checks = Checks::syntax});
      model = codegen::encodeProgram(program.module());
      codegen::describeModel(program.module(), model);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a program alone will do.
    }
    if (model.has_program()) inputs.push_back(model.SerializeAsString());
  };
  add(std::string(flexibleProgram));
  add(std::string(classifierProgram));
  for (const char* folder : {"ir/ops", "codegen/texts"}) {
    for (const std::string& file : test::milFilesIn(folder)) {
      add(test::contentsOf(test::projectRoot() / "tests" / file));
    }
  }
  return inputs;
}

}  // namespace

const Target target{.seeds = packageSeeds, .run = readPackageFiles};

}  // namespace milane::fuzz
