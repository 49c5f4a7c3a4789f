#include "milane/npz.h"

#include "harness/checks.h"
#include "harness/numpy_files.h"
#include "harness/scratch.h"
#include "milane/weights.h"

namespace milane {
namespace {

using namespace std::string_literals;
using test::failsWith;
using test::npy;
using test::zip;

class Npz : public testing::Test {
 protected:
  Tensors read(const std::string& archive) const {
    return loadNpz(scratch.write("a.npz", archive));
  }
  Tensor array(const std::string& member) const { return read(zip(member)).at("x"); }
  testing::AssertionResult isRefused(const std::string& archive, std::string_view words) const {
    return failsWith([&] { read(archive); }, "bad-npz", words);
  }
  std::string saved(const Tensors& tensors) const {
    saveNpz(tensors, scratch / "saved.npz");
    return test::contentsOf(scratch / "saved.npz");
  }

  test::Scratch scratch;
};

TEST_F(Npz, ReadsEveryFormThatNumpyWrites) {
  using Bytes = std::vector<std::uint8_t>;
  const Tensor pair({2}, std::vector<std::int16_t>{0x0102, -2});
  for (const int version : {1, 2, 3}) {
    EXPECT_EQ(array(npy("'<i2'", "(2,)", "\2\1\xFE\xFF", "False", version)), pair);
  }
  EXPECT_EQ(array(npy("\">i2\"", "(2L,)", "\1\2\xFF\xFE")), pair);
  EXPECT_EQ(array(npy("'>f4'", "()", "\x3F\xC0\0\0"s)), Tensor({}, std::vector{1.5F}));
  EXPECT_EQ(array(npy("'<f2'", "(3, 0)", "", "True")), Tensor::zeros(fp16, {3, 0}));
  EXPECT_EQ(array(npy("'|b1'", "(3,)", "\0\1\7"s)), Tensor({3}, std::vector{false, true, true}));
  EXPECT_EQ(array(npy("'|u1'", "(2, 1, 3)", "\1\4\2\5\3\6", "True")),
            Tensor({2, 1, 3}, Bytes{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(read(zip(npy("'|u1'", "(900000,)", std::string(900000, '\7')), 8)).at("x"),
            Tensor({900000}, Bytes(900000, 7)));
}

TEST_F(Npz, WhatIsSavedComesBackExactly) {
  using enum DType;
  const std::map<DType, DType> widened{
      {int4, int8},        {uint1, uint8},           {uint2, uint8},
      {uint3, uint8},      {uint4, uint8},           {uint6, uint8},
      {bf16, DType::fp32}, {fp8e4m3fn, DType::fp16}, {fp8e5m2, DType::fp16}};
  Tensors tensors{{"é/0.npy", Tensor({}, std::vector{2.5})}, {"", Tensor()}};
  Tensors expected = tensors;
  for (int i = 0; i < static_cast<int>(string); ++i) {
    const auto dtype = static_cast<DType>(i);
    const std::string name(toString(dtype));
    tensors[name] = test::seededTensor(dtype, {3, 5}, i);
    expected[name] = tensors[name].to(widened.contains(dtype) ? widened.at(dtype) : dtype);
  }
  EXPECT_EQ(read(saved(tensors)), expected);
  EXPECT_EQ(saved({}), "PK\5\6" + std::string(18, '\0'));
  EXPECT_EQ(read(saved({})), Tensors{});

  EXPECT_TRUE(failsWith([&] { saved({{"s", Tensor::zeros(string, {})}}); }, "bad-npz", "strings"));
  for (const std::string& name : {"\xFF"s, "a\0b"s, std::string(70000, 'n')}) {
    EXPECT_TRUE(failsWith([&] { saved({{name, Tensor()}}); }, "bad-npz", "cannot name an array"));
  }
}

TEST_F(Npz, SaysWhatIsWrong) {
  const std::string good = npy("'|u1'", "(2,)", "ab");
  EXPECT_TRUE(isRefused("", "not an .npz archive"));
  EXPECT_TRUE(isRefused(good, "one .npy array"));
  EXPECT_TRUE(isRefused(zip(good).substr(0, 60), "is damaged"));
  EXPECT_TRUE(isRefused(zip(good, 12), "method 12"));
  EXPECT_TRUE(isRefused(zip(good, 0, 2), "two members have one name"));
  EXPECT_TRUE(isRefused(zip("text"), "not a numpy array"));
  EXPECT_TRUE(isRefused(zip(good.substr(0, 20)), "cut short in its header"));
  EXPECT_TRUE(isRefused(zip(npy("'|u1'", "()", "a", "False", 4)), "version 4"));
  EXPECT_TRUE(isRefused(zip(npy("'|O'", "(1,)", "a")), "pickled"));
  EXPECT_TRUE(isRefused(zip(npy("'<U1'", "(1,)", "abcd")), "strings"));
  EXPECT_TRUE(isRefused(zip(npy("[('a', '|u1')]", "(1,)", "a")), "named fields"));
  EXPECT_TRUE(isRefused(zip(npy("'<f4'", "(2,)", "abcd")), "has 4 bytes of data, but"));
  EXPECT_TRUE(isRefused(zip(npy("'<f4'", "(-1,)", "")), "expected a size"));
  EXPECT_TRUE(isRefused(zip(npy("'<f4'", "(4294967296, 4294967296)", "")), "too large"));
  EXPECT_TRUE(failsWith([&] { loadNpz(scratch / "absent.npz"); }, "unreadable-file"));
}

TEST_F(Npz, AnArrayThatNobodyAsksForMayHoldAnything) {
  const auto archive = scratch.write("words.npz", zip(npy("'<U1'", "(1,)", "abcd")));
  EXPECT_TRUE(loadNpz(archive, [](std::string_view name) { return name != "x"; }).empty());
  const Weights weights = Weights::open(archive);
  EXPECT_TRUE(failsWith([&] { weights["x"]; }, "bad-npz", "strings"));
}

TEST_F(Npz, AMemberInsideAnotherIsRefused) {
  constexpr std::size_t header = 35, listing = 51, size = 999;
  std::string inner = zip(std::string(size, 'z'));
  inner[header - 5] = inner[header + size + listing - 5] = 'y';
  inner[header + size + listing - 9] = header;  // Its offset.
  std::string outer = zip(inner.substr(0, header + size), 0, 2);
  outer.replace(2 * header + size + listing, listing, inner.substr(header + size, listing));
  EXPECT_TRUE(isRefused(outer, "overlap"));
}

TEST_F(Npz, HoldsArraysBeyondFourGibibytes) {
  constexpr std::int64_t row = (1 << 30) + 8;
  const Tensor after({2}, std::vector{1.5F, 2.5F});
  {
    // Pages that are only read take no memory.
    const std::shared_ptr<std::byte> memory(static_cast<std::byte*>(std::calloc(4, row)),
                                            std::free);
    memory.get()[4 * row - 1] = std::byte{7};
    saveNpz({{"large", Tensor::view(DType::uint8, {4, row}, {memory.get(), 4 * row}, memory)},
             {"small", after}},
            scratch / "large.npz");
  }
  const Tensors loaded = loadNpz(scratch / "large.npz");
  EXPECT_EQ(loaded.at("large").shape(), (Shape{4, row}));
  EXPECT_EQ(loaded.at("large").bytes().back(), std::byte{7});
  EXPECT_EQ(loaded.at("small"), after);
}

TEST_F(Npz, ADamagedByteIsRefusedOrChangesNothing) {
  const std::string member = npy("'|u1'", "(4,)", "abcd");
  const Tensors original = read(zip(member));
  for (const std::string& archive : {zip(member), zip(member, 8), saved(original)}) {
    for (std::size_t i = 0; i < archive.size(); ++i) {
      EXPECT_TRUE(isRefused(archive.substr(0, i), "")) << "cut at " << i;
      for (const char mask : {'\1', '\xFF'}) {
        std::string damaged = archive;
        damaged[i] ^= mask;
        if (!isRefused(damaged, "")) {
          EXPECT_EQ(read(damaged), original) << "byte " << i;
        }
      }
    }
  }
}

}  // namespace
}  // namespace milane
