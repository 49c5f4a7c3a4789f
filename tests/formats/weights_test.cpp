#include "milane/weights.h"

#include <csignal>

#include <fmt/format.h>
#include <sys/resource.h>

#include "harness/checks.h"
#include "harness/scratch.h"
#include "milane/npz.h"

namespace milane {
namespace {

using namespace std::string_literals;
using test::failsWith;

class Safetensors : public testing::Test {
 protected:
  static std::string bytesOf(const std::string& header, const std::string& data = "") {
    const std::uint64_t size = header.size();
    return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data;
  }
  /// A header with the one tensor `x`.
  static std::string only(std::string_view dtype, std::string_view shape,
                          std::string_view offsets) {
    return fmt::format(R"({{"x":{{"dtype":{},"shape":{},"data_offsets":{}}}}})", dtype, shape,
                       offsets);
  }
  Weights read(const std::string& bytes) const {
    return Weights::open(scratch.write("a.safetensors", bytes));
  }
  testing::AssertionResult isRefused(const std::string& bytes, std::string_view words) const {
    return failsWith([&] { read(bytes); }, "bad-safetensors", words);
  }
  Weights saved(const Tensors& tensors, const Metadata& metadata = {}) const {
    saveSafetensors(tensors, file, metadata);
    return Weights::open(file);
  }
  Weights indexed(std::string_view map) const {
    scratch.write("hub/model.safetensors.index.json", fmt::format(R"({{"weight_map":{}}})", map));
    return Weights::open(scratch / "hub");
  }

  test::Scratch scratch;
  std::filesystem::path file = scratch / "model.safetensors";
  Tensor one{{1}, std::vector{1.0F}};
  Tensor two{{2}, std::vector{2, 2}};
};

TEST_F(Safetensors, ReadsEachTypeUnderTheFormatsName) {
  const std::tuple<std::string, DType, std::string, double> cases[] = {
      {"F32", fp32, "\0\0\xC0\x3F"s, 1.5},
      {"F16", fp16, "\0\x3E"s, 1.5},
      {"BF16", DType::bf16, "\xC0\x3F", 1.5},
      {"F64", DType::fp64, "\0\0\0\0\0\0\xF8\x3F"s, 1.5},
      {"F8_E4M3", DType::fp8e4m3fn, "<", 1.5},
      {"F8_E5M2", DType::fp8e5m2, ">", 1.5},
      {"I8", DType::int8, "\xFE", -2},
      {"I16", DType::int16, "\xFE\xFF", -2},
      {"I32", int32, "\xFE\xFF\xFF\xFF", -2},
      {"I64", DType::int64, "\xFE" + std::string(7, '\xFF'), -2},
      {"U8", DType::uint8, "\xFE", 254},
      {"U16", DType::uint16, "\1\2", 513},
      {"U32", DType::uint32, "\1\2\0\0"s, 513},
      {"U64", DType::uint64, "\1\2\0\0\0\0\0\0"s, 513},
      {"BOOL", boolean, "\7", 1}};
  for (const auto& [name, dtype, data, value] : cases) {
    const std::string header =
        only(fmt::format(R"("{}")", name), "[]", fmt::format("[0,{}]", data.size()));
    for (int padding = 0; padding < 8; ++padding) {
      const Tensor x = read(bytesOf(header + std::string(padding, ' '), data))["x"];
      EXPECT_EQ(x, Tensor({}, std::vector{value}).to(dtype)) << name;
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(x.bytes().data()) % data.size(), 0U);
    }
  }
}

TEST_F(Safetensors, RefusesEveryKindOfDamage) {
  EXPECT_TRUE(isRefused("", "0 bytes, too few"));
  EXPECT_TRUE(isRefused("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"));
  EXPECT_TRUE(isRefused("PK\3\4\0\0\x08\x08 and so on"s, "zip archive"));
  EXPECT_TRUE(isRefused(std::string(9, '\xFF'), "not a .safetensors file"));
  EXPECT_TRUE(isRefused(bytesOf("{}  ").substr(0, 10), "takes 4 bytes, but only 2 follow"));
  EXPECT_TRUE(isRefused(bytesOf("{"), "not JSON"));
  EXPECT_TRUE(isRefused(bytesOf("{\"\xFF\":1}"), "not JSON"));
  EXPECT_TRUE(isRefused(bytesOf(std::string(100000, '[')), "nest"));
  EXPECT_TRUE(isRefused(bytesOf("[]"), "must be an object"));
  EXPECT_TRUE(isRefused(bytesOf(R"({"x":3})"), "x must be an object"));
  EXPECT_TRUE(isRefused(bytesOf(R"({"x":{}})"), "x.dtype must be a string, but is missing"));
  EXPECT_TRUE(isRefused(bytesOf(R"({"__metadata__":{"a":1}})"), "a must be a string"));

  const std::array<std::string, 4> cases[] = {
      {R"("U8")", "8", "[0,8]", "shape must be an array"},
      {R"("U8")", "[-1]", "[0,8]", "shape[0] must be 0 or more"},
      {R"("U8")", "[1.5]", "[0,8]", "must be an integer"},
      {R"("U8")", "[9.223372036854775808e18]", "[0,8]", "must be an integer"},
      {R"("U8")", "[4294967296,4294967296]", "[0,0]", "too large"},
      {R"("U8")", "[2147483647,2147483647,2147483647,0]", "[0,0]", "too large"},
      {R"("U8")", "[8]", "[8]", "a start and an end"},
      {R"("U8")", "[8]", "[8,0]", "a start and an end"},
      {R"("U8")", "[8]", "[-8,0]", "must be 0 or more"},
      {R"("F32")", "[3]", "[0,8]", "has 8 bytes of data, but"},
      {R"("U8")", "[8]", "[1,9]", "ends at byte 9 of the data, but there are only 8"},
      {R"("U8")", "[0]", "[9,9]", "ends at byte 9"},
      {R"("U8")", "[7]", "[1,8]", "bytes 0 to 1 of the data belong to no tensor"},
      {R"("U8")", "[7]", "[0,7]", "bytes 7 to 8 of the data belong to no tensor"}};
  for (const auto& [dtype, shape, offsets, words] : cases) {
    EXPECT_TRUE(isRefused(bytesOf(only(dtype, shape, offsets), "12345678"), words));
  }
  EXPECT_TRUE(isRefused(bytesOf(R"({"a":{"dtype":"U8","shape":[2],"data_offsets":[1,3]},)"
                                R"("b":{"dtype":"U8","shape":[2],"data_offsets":[0,2]}})",
                                "123"),
                        "'b' and 'a' overlap"));
}

TEST_F(Safetensors, ANewerTypeIsRefusedOnlyWhenItIsAskedFor) {
  const Weights weights = Weights::open(scratch.write(
      "newer.safetensors", bytesOf(R"({"a":{"dtype":"U8","shape":[2],"data_offsets":[0,2]},)"
                                   R"("b":{"dtype":"F4","shape":[2],"data_offsets":[2,3]}})",
                                   "123")));
  EXPECT_EQ(weights["a"].size(), 2);
  EXPECT_TRUE(failsWith([&] { weights["b"]; }, "bad-safetensors", "'F4', which MIL lacks"));
}

TEST_F(Safetensors, NoShorterPartOfAFileIsAccepted) {
  saveSafetensors({{"one", one}, {"two", two}}, file);
  const std::string whole = test::contentsOf(file);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(isRefused(whole.substr(0, size), "")) << size;
  }
}

TEST_F(Safetensors, WhatIsSavedComesBackExactly) {
  using enum DType;
  const std::map<DType, DType> widened{{int4, int8},   {uint1, uint8}, {uint2, uint8},
                                       {uint3, uint8}, {uint4, uint8}, {uint6, uint8}};
  Tensors tensors{{"é\"\\\n\0"s, Tensor({}, std::vector{2.5})}, {"", Tensor()}};
  Tensors expected = tensors;
  for (int i = 0; i < static_cast<int>(string); ++i) {
    const auto dtype = static_cast<DType>(i);
    const std::string name(toString(dtype));
    tensors[name] = test::seededTensor(dtype, {3, 5}, i);
    expected[name] = tensors[name].to(widened.contains(dtype) ? widened.at(dtype) : dtype);
  }
  const Metadata metadata{{"step", "12"}, {"\"", "\n"}};
  const Weights weights = saved(tensors, metadata);
  EXPECT_EQ(weights.tensors(), expected);
  EXPECT_EQ(weights.scope("any").metadata(), metadata);
  // A misaligned tensor would be a new copy each time.
  for (const std::string& name : weights.names()) {
    EXPECT_EQ(weights[name].bytes().data(), weights[name].bytes().data()) << name;
  }

  EXPECT_TRUE(saved({}).names().empty());
  saveSafetensors({{"x", one}}, file);
  EXPECT_EQ(
      test::contentsOf(file),
      bytesOf(R"({"x":{"data_offsets":[0,4],"dtype":"F32","shape":[1]}}  )", "\0\0\x80\x3F"s));
}

TEST_F(Safetensors, ARefusedSaveLeavesTheOldFile) {
  saveSafetensors({{"x", one}}, file);
  const auto refuses = [&](const Tensors& tensors, const Metadata& metadata, const char* words) {
    return failsWith([&] { saved(tensors, metadata); }, "bad-safetensors", words);
  };
  EXPECT_TRUE(refuses({{"s", Tensor::zeros(DType::string, {})}}, {}, "strings"));
  EXPECT_TRUE(refuses({{"__metadata__", one}}, {}, "reserves"));
  EXPECT_TRUE(refuses({{"\xFF", one}}, {}, "UTF-8"));
  EXPECT_TRUE(refuses({}, {{"key", "\xFF"}}, "UTF-8"));
  EXPECT_EQ(Weights::open(file)["x"], one);
}

TEST_F(Safetensors, BeingKilledWhileSavingLeavesTheOldFile) {
  saveSafetensors({{"x", one}}, file);
  const auto saveUntilKilled = [&] {
    const rlimit partWay{100000, 100000};
    ::setrlimit(RLIMIT_FSIZE, &partWay);
    std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
    saveSafetensors({{"x", Tensor::zeros(fp32, {100000})}}, file);
  };
  EXPECT_EXIT(saveUntilKilled(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(Weights::open(file)["x"], one);
}

TEST_F(Safetensors, ATensorOutlivesItsWeightsAndItsFile) {
  const Tensor large = test::seededTensor(fp32, {100000}, 1);
  const Tensor mapped = saved({{"x", large}})["x"];
  EXPECT_EQ(saved({{"x", one}})["x"], one);
  std::filesystem::remove(file);
  EXPECT_EQ(mapped, large);
}

TEST_F(Safetensors, AScopeHoldsWholePartsOfNames) {
  const Weights all = saved({{"h.1.a.w", one}, {"h.1.b", two}, {"h.10.b", one}, {"h.1", one}});
  const Weights layer = all.scope("h").scope("1");
  EXPECT_EQ(layer.names(), (std::vector{"a.w"s, "b"s}));
  EXPECT_EQ(layer.tensors(), (Tensors{{"a.w", one}, {"b", two}}));
  EXPECT_EQ(all.scope("").scope("h.1.")["b"], two);
  EXPECT_TRUE(layer.contains("a.w"));
  EXPECT_FALSE(layer.contains("a"));
  EXPECT_TRUE(all.scope("h.2").names().empty());
}

TEST_F(Safetensors, AMissingNameSuggestsTheNearest) {
  const Weights all = saved({{"model.norm.weight", one}, {"model.up.bias", one}, {"head", one}});
  const auto says = [&](const char* scope, const char* name, const char* words) {
    return failsWith([&] { all.scope(scope)[name]; }, "unknown-weight", words);
  };
  EXPECT_TRUE(says("model", "up.bais", "no tensor called 'model.up.bais'"));
  EXPECT_TRUE(says("model", "up.bais", "did you mean 'model.up.bias'?"));
  EXPECT_TRUE(says("model", "norm", "did you mean 'model.norm.weight'?"));
  EXPECT_TRUE(says("", "norm.weight", "did you mean 'model.norm.weight'?"));
  EXPECT_TRUE(says("model", "head", "did you mean 'head'?"));
  EXPECT_TRUE(says("", "zzz", "3 tensors, such as 'head'"));
  const std::string here = fmt::format("weights_test.cpp:{}:", __LINE__ + 1);
  EXPECT_TRUE(failsWith([&] { all["x"]; }, "unknown-weight", here));
}

TEST_F(Safetensors, OpensFoldersAndNumpyArchives) {
  const auto openFolder = [&] { return Weights::open(scratch.path()); };
  EXPECT_TRUE(failsWith(openFolder, "unreadable-file", "neither model.safetensors"));
  scratch.write("pytorch_model.bin", "");
  EXPECT_TRUE(failsWith(openFolder, "unreadable-file", "convert pytorch_model.bin"));
  EXPECT_TRUE(failsWith([&] { Weights::open(file); }, "unreadable-file"));
  saveSafetensors({{"x", one}}, file);
  EXPECT_EQ(openFolder()["x"], one);

  saveNpz({{"a.b", two}}, scratch / "w.npz");
  EXPECT_EQ(Weights::open(scratch / "w.npz").scope("a")["b"], two);
}

TEST_F(Safetensors, AnIndexJoinsShardsInItsFolder) {
  saveSafetensors({{"a", one}, {"b", one}, {"c", one}}, scratch / "hub/1", {{"k", "first"}});
  saveSafetensors({{"b", two}}, scratch / "blob", {{"k", "second"}, {"l", "more"}});
  std::filesystem::create_symlink("../blob", scratch / "hub/2");
  const Weights weights = indexed(R"({"a":"1","b":"2"})");
  EXPECT_EQ(weights.tensors(), (Tensors{{"a", one}, {"b", two}}));
  EXPECT_EQ(weights.metadata(), (Metadata{{"k", "first"}, {"l", "more"}}));

  const auto refuses = [&](const std::string& map, const char* words) {
    return failsWith([&] { indexed(map); }, "bad-safetensors", words);
  };
  for (const std::string& path :
       {"../blob"s, "x/../../blob"s, (scratch / "blob").string(), ""s, R"(2\u0000)"s}) {
    EXPECT_TRUE(refuses(fmt::format(R"({{"b":"{}"}})", path), "inside the index's folder")) << path;
  }
  EXPECT_TRUE(refuses(R"({"a":"3"})", "shard '3' is missing"));
  EXPECT_TRUE(refuses(R"({"a":"."})", "is not a file"));
  EXPECT_TRUE(refuses(R"({"a":"2"})", "puts 'a' in '2', which has no such tensor"));
  EXPECT_TRUE(refuses(R"({"a":1})", "weight_map.a must be a string"));
  EXPECT_TRUE(refuses("[]", "weight_map must be an object"));
  scratch.write("hub/3", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_TRUE(refuses(R"({"a":"3"})", "Git LFS pointer"));
}

}  // namespace
}  // namespace milane
