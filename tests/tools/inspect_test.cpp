#include "tools/inspect.h"

#include <cstring>
#include <regex>

#include "harness/checks.h"
#include "harness/hwx_files.h"
#include "harness/scratch.h"
#include "ir/weights/weight_file.h"
#include "milane/model.h"
#include "milane/read.h"
#include "tools/listing.h"

namespace milane {
namespace {

using namespace tools;
using test::hwxFile;

class Inspect : public testing::Test {
 protected:
  /// The listing has each of `lines`, whatever the widths of its columns.
  static testing::AssertionResult shows(const std::filesystem::path& path,
                                        const std::vector<std::string>& lines) {
    const std::string text = std::regex_replace(inspect(path), std::regex(" +"), " ");
    for (const std::string& line : lines) {
      if (text.find(line + "\n") == std::string::npos) {
        return testing::AssertionFailure() << "no line '" << line << "' in\n" << text;
      }
    }
    return testing::AssertionSuccess();
  }

  testing::AssertionResult refuses(const std::string& name, std::string_view bytes,
                                   std::string_view code, std::string_view words) const {
    return test::failsWith([&] { inspect(scratch.write(name, bytes)); }, code, words);
  }

  static std::string withWord(std::string bytes, std::size_t offset, std::uint32_t word) {
    std::memcpy(&bytes.at(offset), &word, sizeof word);
    return bytes;
  }

  template <class Struct>
  static std::string bytesOf(const Struct& fields) {
    return {reinterpret_cast<const char*>(&fields), sizeof fields};
  }

  test::Scratch scratch;
  /// Three fp16 elements, then three of int4.
  const std::string weights =
      bytesOf(ir::WeightFileHeader{.blobCount = 2}) +
      bytesOf(ir::BlobRecord{.typeCode = 1, .byteCount = 6, .dataOffset = 128}) +
      std::string(64, '\0') +
      bytesOf(ir::BlobRecord{.typeCode = 8, .byteCount = 2, .dataOffset = 256, .unusedBits = 4}) +
      "ab";
};

TEST_F(Inspect, ShowsAnHwxOfEachForm) {
  for (const bool wide : {false, true}) {
    for (const bool symbols : {false, true}) {
      const auto file =
          scratch.write("any name", hwxFile({.hasWideBindings = wide, .hasShapeSymbols = symbols}));
      EXPECT_TRUE(
          shows(file, {"Target h13", "Compiler zin_ane_compiler v1.2.3", "Constants 96 bytes",
                       "Tasks 3 in 192 bytes, at 0x0, 0x40, 0x80",
                       "net input x float16 NCHW [2, 3, 5, 7] [960, 320, 64, 2] 1 960",
                       "output y@output float16 NCHW [1, 4, 1, 40] [512, 128, 128, 2] 1 512"}));
      EXPECT_EQ(inspect(file).find("someone"), std::string::npos);
    }
  }
  EXPECT_TRUE(shows(scratch.write("a.hwx", hwxFile({.subtype = 7})),
                    {"Target h16", "Tasks 3 in 192 bytes, at 0x10, 0x50, 0x80"}));
  EXPECT_TRUE(shows(scratch.write("a.hwx", hwxFile({.subtype = 99})),
                    {"Target subtype 99", "Tasks 192 bytes, in a form that is not known"}));
}

TEST_F(Inspect, PrefersAPortsShapeSymbolToItsRecord) {
  std::string bytes = hwxFile();
  bytes.replace(bytes.find("s320c"), 5, "s384d");
  EXPECT_TRUE(shows(scratch.write("a.hwx", bytes), {"NDHW [2, 3, 5, 7] [960, 384, 64, 2] 1 960"}));
}

TEST_F(Inspect, KeepsAFilesStringsAsText) {
  const std::string text = inspect(
      scratch.write("a.hwx", hwxFile({.compiler = "compiler \x1b]0;t\a", .input = "a\n\xff"})));
  EXPECT_NE(text.find("compiler <U+001B>]0;t<U+0007>\n"), std::string::npos) << text;
  EXPECT_NE(text.find("a<U+000A><FF>"), std::string::npos) << text;
}

TEST_F(Inspect, NamesTheDamageInAnHwx) {
  const std::string good = hwxFile();
  const std::size_t tasks = good.size() - test::hwxTaskBytes;
  const std::size_t binding = 32 + 152;
  const std::pair<std::string, std::string_view> cases[] = {
      {"", "does not start with CE FA EF BE"},
      {good.substr(0, 20), "has 20 bytes, but the header takes 32"},
      {good.substr(0, good.size() - 1), "segment __TEXT takes 192"},
      {withWord(good, 16, 11), "command 10 takes 8"},
      {withWord(good, 16, 9), "has no section __TEXT,__text"},
      {withWord(good, 36, 0), "command 0 has 0 bytes"},
      {withWord(good, 32 + 64, 2), "its section 1 takes 80"},
      {withWord(good, binding + 8, 4000), "command 1 has 24 bytes, but a name"},
      {withWord(good, binding + 20, 0x41414141), "does not end"},
      {withWord(good, binding + 16, 0x1234), "binds the port 'x' to 0x1234"},
      {withWord(good, tasks + 128 + 0x1c, 64), "loops back to offset 64"},
      {withWord(good, tasks + 0x1c, 190), "the header of task 1"},
      {withWord(hwxFile({.subtype = 5}), tasks + 16, 100 << 16), "task 0 takes 400"},
  };
  for (const auto& [bytes, words] : cases) {
    EXPECT_TRUE(refuses("a.hwx", bytes, "bad-hwx", words));
  }
}

TEST_F(Inspect, RefusesEveryHwxThatIsCutShort) {
  const std::string good = hwxFile();
  for (std::size_t size = 0; size < good.size(); ++size) {
    EXPECT_THROW(formats::readHwx(good.substr(0, size), {}), Error) << size;
  }
}

TEST_F(Inspect, ShowsAWeightFile) {
  EXPECT_TRUE(shows(scratch.write("any name", weights),
                    {"Blobs 2", "Data 8 of 258 bytes", "64 fp16 3 6 128", "192 int4 3 2 256"}));
  EXPECT_TRUE(shows(scratch.write("weight.bin", withWord(withWord(weights, 0, 1), 68, 77)),
                    {"Blobs 2, though the header counts 1", "64 type 77 ? 6 128"}));
}

TEST_F(Inspect, NamesTheDamageInAWeightFile) {
  EXPECT_TRUE(refuses("w.bin", weights.substr(0, 9), "weight-file", "has 9 bytes"));
  EXPECT_TRUE(refuses("w.bin", withWord(weights, 4, 3), "weight-file", "this has 3"));
  EXPECT_TRUE(refuses("w.bin", weights.substr(0, 200), "weight-record", "cut short after 1"));
  EXPECT_TRUE(refuses("w.bin", weights.substr(0, 257), "weight-record", "cut short at 257"));
  EXPECT_TRUE(refuses("w.bin", withWord(weights, 192, 0), "weight-record", "at offset 192"));
  EXPECT_TRUE(refuses("w.bin", withWord(weights, 80, 0), "weight-record", "is at offset 0"));
  EXPECT_TRUE(refuses("w.bin", withWord(weights, 76, ~0U), "weight-record", "cut short at 258"));
}

TEST_F(Inspect, ShowsACompiledFolder) {
  const Program program = parse(R"(program(1.3) {
    func main<ios18>(tensor<fp32, [1, 6, 2, 3]> x) {
      tensor<fp32, [1, 6, 2, 2]> y = matmul(x = x, y = x, transpose_y = bool(true));
    } -> (y); })");
  compile(program, {.target = Chip::m4, .device = Device::cpu, .interleave = 4})
      .save(scratch / "out");
  EXPECT_TRUE(shows(scratch / "out/",
                    {"Target h16", "Steps 1", "input x fp32 [1, 6, 2, 3]",
                     "x fp16 [1, 6, 2, 3] NCDHW [1, 6, 1, 2, 3] [256, 128, 128, 64, 8] 4 256"}));
  EXPECT_NE(inspect(scratch / "out/").find("Step 0 on ane, in step0-ane: "), std::string::npos);
  scratch.write("out/manifest.json", "{");
  EXPECT_TRUE(test::failsWith([&] { inspect(scratch / "out"); }, "bad-manifest"));
}

TEST_F(Inspect, RefusesOtherKinds) {
  EXPECT_TRUE(refuses("model.mil", "program(1.3) {}", "unreadable-file", "neither"));
  EXPECT_TRUE(refuses("w.bin", "version https://git-lfs", "unreadable-file", "git lfs pull"));
  EXPECT_TRUE(test::failsWith([&] { inspect(scratch.path()); }, "unreadable-file", "folder"));
  EXPECT_TRUE(test::failsWith([&] { inspect(scratch / "absent"); }, "unreadable-file"));
}

}  // namespace
}  // namespace milane
