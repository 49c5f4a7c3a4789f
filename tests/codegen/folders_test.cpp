// What is written to disk: files, model folders and compiled folders.
#include <set>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "codegen/folder/manifest.h"
#include "harness/checks.h"
#include "harness/scratch.h"
#include "ir/clone.h"
#include "ir/weights/weight_file.h"
#include "milane/model.h"
#include "milane/optimize.h"
#include "milane/read.h"
#include "milane/write.h"
#include "support/files/atomic_output.h"
#include "support/files/staging.h"
#include "support/on_exit.h"

namespace milane::codegen {
namespace {

namespace fs = std::filesystem;
using test::contentsOf;
using test::failsWith;
using Names = std::set<std::string>;

Program tiny(const fs::path& origin = "<text>") {
  return parse(R"(program(1.3) { func main<ios18>(tensor<fp16, [1, 3, 2, 40]> x) {
    tensor<fp16, [1, 3, 2, 40]> y = add(x = x, y = x); } -> (y); })",
               origin);
}

Program weighty() {
  return parse(R"(program(1.3) { func main<ios18>() {
    tensor<fp16, [10]> y = const()[val = tensor<fp16, [10]>([0, 1, 2, 3, 4, 5, 6, 7, 8, 9])];
  } -> (y); })");
}

class Folders : public testing::Test {
 protected:
  /// Everything under the scratch folder, hidden or not.
  Names everything() const {
    Names names;
    for (const fs::path& path : fs::recursive_directory_iterator(scratch.path())) {
      names.insert(path.lexically_relative(scratch.path()));
    }
    return names;
  }

  static void put(const fs::path& file, std::string_view text) {
    replaceFile(file, [&](OutputFile& output) { output.write(text); });
  }

  test::Scratch scratch;
};

TEST_F(Folders, WeightsComeBackFromAlignedRecords) {
  const Tensor small = test::seededTensor(DType::uint3, {5}, 1);
  const Tensor large = test::seededTensor(fp32, {101, 333}, 2);
  const std::vector<Tensor> constants{small, large, large, test::seededTensor(fp16, {11}, 3)};
  auto module = std::make_shared<ir::Module>();
  ir::Block& body = module->addFunction("main", ir::Opset::ios18).body;
  for (const Tensor& tensor : constants) {
    const std::string name = fmt::format("c{}", &tensor - constants.data());
    body.addOutput(
        name, body.append(ir::Operation::makeConstant(ir::Literal::of(tensor), name)).result());
  }
  save(Program(module), scratch / "m");
  EXPECT_FALSE(body.front().literal()->blob) << "saving changed the program";

  std::vector<Tensor> read;
  const Program saved = load(scratch / "m");
  for (const ir::Operation& op : saved.module().function().body) {
    read.push_back(*op.result()->constant());
    EXPECT_EQ(op.literal()->blob.value().offset % 64, 0U);
  }
  EXPECT_EQ(read, constants);
  const std::string bytes = contentsOf(scratch / "m/weights/weight.bin");
  EXPECT_EQ(bytes[0], 3) << "equal constants share a blob";
  EXPECT_EQ(bytes[64 + offsetof(ir::BlobRecord, unusedBits)], 1);
  EXPECT_EQ(bytes.size(), 64 + (64 + 64) + (64 + 134592) + (64 + 22));

  const Program bare = load(scratch / "m", {.checks = Checks::types});
  EXPECT_TRUE(failsWith([&] { save(bare, scratch / "a/b"); }, "weights-not-loaded"));
  EXPECT_FALSE(fs::exists(scratch / "a"));
}

TEST_F(Folders, AFailureLeavesWhatWasThere) {
  scratch.write("file", "old");
  scratch.write("folder/old", "old");
  const Names before = everything();
  const auto halfway = [](OutputFile& output) {
    output.write(std::string(100000, 'x'));
    throw std::system_error(ENOSPC, std::generic_category());
  };
  const auto clash = [](const fs::path& staged) {
    writeNewFile(staged / "a", "1");
    writeNewFile(staged / "a", "2");
  };
  for (const char* name : {"file", "new/parents/file", "folder", "file/below", "fresh/"}) {
    EXPECT_TRUE(failsWith([&] { replaceFile(scratch / name, halfway); }, "output-failed", name));
  }
  for (const char* name : {"folder", "new/parents/folder", "file/below"}) {
    EXPECT_TRUE(failsWith([&] { replaceFolder(scratch / name, [](const auto&) {}, clash); },
                          "output-failed", name));
  }
  EXPECT_TRUE(failsWith([&] { save(tiny(), scratch / "file"); }, "output-refused"));
  EXPECT_TRUE(failsWith([&] { save(tiny(), ""); }, "output-failed", "empty"));
  EXPECT_EQ(everything(), before);
  EXPECT_EQ(contentsOf(scratch / "file"), "old");
}

TEST_F(Folders, LinksAndPermissionsSurvive) {
  fs::permissions(scratch.write("real", "old"), fs::perms(0640));
  fs::create_symlink("real", scratch / "link");
  fs::create_symlink("later", scratch / "dangling");
  fs::create_symlink("loop", scratch / "loop");
  put(scratch / "link", "new");
  EXPECT_EQ(contentsOf(scratch / "real"), "new");
  EXPECT_EQ(fs::status(scratch / "real").permissions(), fs::perms(0640));
  EXPECT_TRUE(failsWith([&] { put(scratch / "loop", ""); }, "output-failed"));

  save(tiny(), scratch / "dangling/");
  const auto mask = fs::perms(::umask(0));
  ::umask(static_cast<mode_t>(mask));
  EXPECT_EQ(fs::status(scratch / "later").permissions(), fs::perms(0777) & ~mask);
  EXPECT_EQ(fs::status(scratch / "later/model.mil").permissions(), fs::perms(0666) & ~mask);
  save(tiny(), scratch / "dangling/.");
  EXPECT_TRUE(fs::is_symlink(scratch / "link") && fs::is_symlink(scratch / "dangling"));
  EXPECT_EQ(everything(), (Names{"real", "link", "dangling", "loop", "later", "later/model.mil"}));
}

TEST_F(Folders, PipesAndDescriptorsAreWrittenDirectly) {
  const int log = ::open(scratch.write("log", "old ").c_str(), O_WRONLY | O_APPEND);
  put(fmt::format("/dev/fd/{}", log), "new");
  ::close(log);
  EXPECT_EQ(contentsOf(scratch / "log"), "old new");

  ASSERT_EQ(::mkfifo((scratch / "pipe").c_str(), 0600), 0);
  const int reader = ::open((scratch / "pipe").c_str(), O_RDONLY | O_NONBLOCK);
  put(scratch / "pipe", "abc");
  char received[8] = {};
  EXPECT_EQ(::read(reader, received, sizeof received), 3);
  EXPECT_STREQ(received, "abc");
  ::close(reader);
}

TEST_F(Folders, TheWorkingFolderIsRefilledInPlace) {
  save(weighty(), scratch.path());
  const OnExit back([home = fs::current_path()] { fs::current_path(home); });
  fs::current_path(scratch.path());
  save(tiny(), ".");
  EXPECT_EQ(contentsOf("model.mil"), toMil(tiny()));
  EXPECT_EQ(everything(), Names{"model.mil"});
}

TEST_F(Folders, OnlyWhatMilaneWroteIsReplaced) {
  enum class Kind { none, plain, compiled };
  const auto isReplaced = [&](Kind kind, const Names& added) {
    fs::remove_all(scratch / "out");
    if (kind == Kind::plain) save(weighty(), scratch / "out");
    if (kind == Kind::compiled) compile(weighty(), {.device = Device::cpu}).save(scratch / "out");
    for (const std::string& file : added)
      scratch.write("out/" + file, R"({"version": 1, "steps": []})");
    const Names before = everything();
    const bool isRefused = failsWith([&] { save(tiny(), scratch / "out"); }, "output-refused");
    EXPECT_EQ(everything(), isRefused ? before : (Names{"out", "out/model.mil"}));
    return !isRefused;
  };
  EXPECT_TRUE(isReplaced(Kind::none, {".DS_Store"}));
  EXPECT_TRUE(isReplaced(Kind::plain, {"weights/.DS_Store"}));
  EXPECT_TRUE(isReplaced(Kind::compiled, {}));
  for (const char* file :
       {"notes.txt", "weights/trained.bin", "coremldata.bin", "metadata.json", "model.mil"}) {
    EXPECT_FALSE(isReplaced(Kind::plain, {file})) << file;
  }
  for (const char* file : {"manifest.json", "step7-cpu/model.mil"}) {
    EXPECT_FALSE(isReplaced(Kind::compiled, {file})) << file;
  }
  for (const char* file : {"model.mil/inside", "weights/weight.bin", "manifest.json"}) {
    EXPECT_FALSE(isReplaced(Kind::none, {file})) << file;
  }
  scratch.write("mine/model.mil", "// mine\n" + toMil(tiny()));
  EXPECT_TRUE(failsWith([&] { save(tiny(), scratch / "mine"); }, "output-refused", "model.mil"));
}

TEST_F(Folders, NoFileOfTheInputIsReplacedUnderAnyName) {
  save(weighty(), scratch / "m");
  fs::create_symlink("m/weights/weight.bin", scratch / "soft");
  fs::create_hard_link(scratch / "m/weights/weight.bin", scratch / "hard");
  const Program program = load(scratch / "m", {.checks = Checks::syntax});
  for (const char* name : {"m/weights/../weights/weight.bin", "soft", "hard"}) {
    EXPECT_TRUE(failsWith([&] { saveMil(program, scratch / name); }, "output-refused")) << name;
  }
  EXPECT_NO_THROW(saveMil(program, scratch / "m/model.mil"));
  const Program changed = optimize(load(scratch.write("sum.mil", R"(program(1.3) {
    func main<ios18>() { fp32 y = add(x = fp32(1), y = fp32(2)); } -> (y); })")));
  EXPECT_TRUE(failsWith([&] { saveMil(changed, scratch / "sum.mil"); }, "output-refused"));
}

TEST_F(Folders, TwoFirstWritesBothSucceed) {
  const auto any = [](const fs::path&) {};
  replaceFolder(scratch / "out", any, [&](const fs::path& staged) {
    writeNewFile(staged / "slow", "");
    replaceFolder(scratch / "out", any,
                  [](const fs::path& other) { writeNewFile(other / "quick", ""); });
  });
  EXPECT_EQ(everything(), (Names{"out", "out/slow"}));
}

TEST_F(Folders, WhatAKillStrandsIsPutBack) {
  const auto strand = [&](const fs::path& home, const Names& files) {
    const fs::path hidden = Staging(home, scratch / "out").fresh().parent_path();
    for (const std::string& file : files) scratch.write(hidden / file, "");
    const auto giveUp = [](const fs::path&) { checkedCall(-1); };
    EXPECT_THROW(replaceFolder(scratch / "out", [](const auto&) {}, giveUp), Error);
  };
  strand(scratch.path(), {"old/a", "old/b", "new/c"});
  EXPECT_EQ(everything(), (Names{"out", "out/a", "out/b"}));
  fs::remove(scratch / "out/a");
  strand(scratch / "out", {"old/a", "new/c"});
  EXPECT_EQ(everything(), (Names{"out", "out/a", "out/b"}));
  fs::remove(scratch / "out/a");
  strand(scratch / "out", {"old/a", "ready/c"});
  EXPECT_EQ(everything(), (Names{"out", "out/b", "out/c"}));
}

TEST_F(Folders, TheInputIsNeverReplaced) {
  save(weighty(), scratch / "in");
  fs::create_symlink("in", scratch / "alias");
  fs::create_directory(scratch / "links");
  fs::create_symlink("../in/model.mil", scratch / "links/model.mil");
  fs::create_symlink("../in/weights", scratch / "links/weights");
  saveMil(load(scratch / "in"), scratch / "borrower/model.mil");
  fs::create_symlink("../in/weights", scratch / "borrower/weights");
  for (const auto& [from, to] :
       std::vector<std::pair<std::string, std::string>>{{"in", "in"},
                                                        {"in", "alias/"},
                                                        {"alias", "in"},
                                                        {"in", "."},
                                                        {"links", "in"},
                                                        {"links", "links"},
                                                        {"borrower", "in"}}) {
    const Program program = load(scratch / from);
    const fs::path output = scratch / to;
    EXPECT_TRUE(failsWith([&] { save(program, output); }, "output-refused", "the input"))
        << from << to;
  }
}

TEST_F(Folders, ACompiledFolderDescribesItsStepsAndReadsBack) {
  const std::shared_ptr<const ir::Module> step = ir::clone(tiny().module());
  const ManifestFunction function{.inputs = {{"s", fp16, {}, true}, {"x", fp32, {unknownSize, 3}}},
                                  .outputs = {{"y", int32, {2}}},
                                  .steps = {{false, step.get()}, {true, step.get()}}};
  saveCompiled({"h16", {function}}, {}, scratch / "out");
  saveCompiled({"h16", {function}}, {}, scratch / "out");
  EXPECT_TRUE(isCompiledFolder(scratch / "out"));
  EXPECT_FALSE(isCompiledFolder(scratch / "out/step1-ane"));
  const Manifest manifest = readManifest(scratch / "out");
  EXPECT_EQ(manifest.target, "h16");
  const ManifestFunction& read = manifest.functions.at(0);
  EXPECT_EQ(read.inputs, function.inputs);
  EXPECT_EQ(read.outputs, function.outputs);
  ASSERT_EQ(read.steps.size(), 2U);
  EXPECT_TRUE(!read.steps[0].onAne && read.steps[1].onAne);
  EXPECT_EQ(contentsOf(read.steps[1].path / "model.mil"), toMil(tiny()));

  std::string json = contentsOf(scratch / "out/manifest.json");
  std::erase_if(json, [](char c) { return c == ' ' || c == '\n' || c == '"'; });
  const std::string port = "dtype:fp16,shape:[1,3,2,40]";
  const std::string layout =
      ",layout:{batches:1,channels:3,depth:1,height:2,width:40,batchStride:768,planeStride:256,"
      "depthStride:768,rowStride:128,interleave:1,bytes:768}";
  EXPECT_EQ(
      json,
      fmt::format(
          "{{version:2,target:h16,function:main,inputs:[{{name:s,dtype:fp16,shape:[],state:true}},"
          "{{name:x,dtype:fp32,shape:[null,3]}}],outputs:[{{name:y,dtype:int32,shape:[2]}}],"
          "steps:[{{device:cpu,path:step0-cpu,inputs:[{{name:x,{0}}}],outputs:[{{name:y,{0}}}]}},"
          "{{device:ane,path:step1-ane,inputs:[{{name:x,{0}{1}}}],outputs:[{{name:y,{0}{1}}}]}}]}}",
          port, layout));
}

TEST_F(Folders, ADamagedManifestNamesItsFault) {
  const std::string good = R"({"version": 1, "target": "h13", "outputs": [],
      "inputs": [{"name": "x", "dtype": "fp16", "shape": [7]}],
      "steps": [{"device": "ane", "path": "a"}]})";
  const auto expectRefused = [&](std::string_view from, std::string_view to, const char* words) {
    scratch.write("manifest.json", std::string(good).replace(good.find(from), from.size(), to));
    EXPECT_TRUE(failsWith([&] { readManifest(scratch.path()); }, "bad-manifest", words));
  };
  expectRefused("}]}", "", "not JSON");
  expectRefused(good, "[]", "the document must be an object");
  expectRefused("[]", std::string(100000, '['), "nest");
  expectRefused("1, \"target\"", "3, \"chip\"", "version 3, from a later release");
  expectRefused("1,", "0,", "version must be at least 1");
  expectRefused("target", "chip", "target must be a string, but is missing");
  expectRefused("[]", "3", "outputs must be an array, but is 3");
  expectRefused("\"x\"", R"("\u001b")", "inputs[0].name must be printable");
  expectRefused("[7]}", R"([7]}, {"name": "x"})", "inputs[1].name must be unique");
  expectRefused("fp16", "half", "inputs[0].dtype");
  expectRefused("[7]", "[-1]", "inputs[0].shape[0] must be a size or null");
  expectRefused("[7]", "[1.5]", "must be an integer");
  expectRefused("[7]", "[99999999999]", "limits");
  expectRefused("[7]", R"([7], "state": 1)", "true or false");
  expectRefused("ane", "gpu", "steps[0].device");
  for (const char* path : {R"("")", R"("/a")", R"("a/../../b")", R"("..\u0000")"}) {
    expectRefused("\"a\"", path, "inside the compiled folder");
  }
}

}  // namespace
}  // namespace milane::codegen
