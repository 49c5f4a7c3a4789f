#include "tools/e5.h"

#include <gtest/gtest.h>

#include "formats/e5/recognition.h"
#include "harness/checks.h"
#include "harness/e5_files.h"
#include "harness/scratch.h"
#include "milane/read.h"
#include "tools/inspect.h"

namespace milane {
namespace {

using test::e5File;
using test::E5Recipe;
using test::failsWith;

class InspectE5 : public testing::Test {
 protected:
  std::string listing(const E5Recipe& recipe) const {
    return tools::inspect(scratch.write("any name", e5File(recipe)));
  }

  testing::AssertionResult shows(const E5Recipe& recipe, std::string_view words) const {
    const std::string text = listing(recipe);
    if (text.find(words) != std::string::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "no '" << words << "' in\n" << text;
  }

  testing::AssertionResult refuses(const E5Recipe& recipe, std::string_view words) const {
    return failsWith([&] { tools::inspect(scratch.write("a.e5", e5File(recipe))); }, "bad-e5",
                     words);
  }

  test::Scratch scratch;
};

TEST_F(InspectE5, ShowsFunctionsOperationsAndPortsWhereverBodiesStart) {
  for (const std::size_t padding : {0, 1, 4}) {
    EXPECT_EQ(listing({.padding = padding}), R"(Kind             E5 program (.e5)
Version          0.2
Target           0x8103
Functions        1
input-file-path  model.mil

Function main: 2 operations
Port    Name   Type     Shape   Byte strides  Bytes
input   x      fp32     [2, 3]  [12, 4]       24
output  y      int32    [5]     [4]           20
in-out  state  surface

Operation narrow: cast
Port    Name  Type  Shape   Byte strides  Bytes
input   x     fp32  [2, 3]  [12, 4]       24
output  half  fp16  [2, 3]  [64, 2]       128

Operation net: ANE, program main/net, entry go
Port    Name   Type     Shape   Byte strides  Bytes
input   half   fp16     [2, 3]  [64, 2]       128
output  y      int32    [5]     [4]           20
in-out  state  surface
)");
  }
}

TEST_F(InspectE5, NamesBackEndsAndShowsWhatIsUnknownAsANumber) {
  EXPECT_TRUE(shows({.opcode = 2}, "net: CPU (Espresso), program main/net, entry go\n"));
  EXPECT_TRUE(shows({.opcode = 12}, "net: CPU (BNNS), program main/net, entry go\n"));
  EXPECT_TRUE(shows({.opcode = 12, .bnnsForm = 1}, "net: CPU (BNNS)\n"));
  EXPECT_TRUE(shows({.opcode = 99}, "net: opcode 99\n"));
  EXPECT_TRUE(shows({.inputFamily = 9}, "type (9, 6)"));
  EXPECT_TRUE(shows({.stateKind = 7}, "kind 7\n"));
  EXPECT_TRUE(shows({.version = 3}, " 0.3\n"));
  EXPECT_TRUE(shows({.blocks = {{4}, {6}}}, "Operation net, in block 1: ANE"));
}

TEST_F(InspectE5, EscapesTheFilesStrings) {
  EXPECT_TRUE(shows({.input = "a\x1b\xff"}, "a<U+001B><FF>"));
  EXPECT_TRUE(refuses({.input = "a\x1b", .inputStrides = {}}, "'a<U+001B>'"));
}

TEST_F(InspectE5, ShowsEachFileOfABundle) {
  scratch.write("m.bundle/H14C.bundle/H14C.e5", e5File({.opcode = 2}));
  scratch.write("m.bundle/H13G.bundle/H13G.e5", e5File());
  scratch.write("m.bundle/H13G.bundle/._H13G.e5", "metadata");
  const std::string both = tools::inspect(scratch / "m.bundle");
  EXPECT_TRUE(both.starts_with("H13G.bundle/H13G.e5:\n" + listing({}))) << both;
  EXPECT_TRUE(both.ends_with("\nH14C.bundle/H14C.e5:\n" + listing({.opcode = 2}))) << both;
  EXPECT_EQ(tools::inspect(scratch / "m.bundle/H13G.bundle/"), "H13G.e5:\n" + listing({}));
  scratch.write("m.bundle/H14C.bundle/H14C.e5", "");
  EXPECT_TRUE(failsWith([&] { tools::inspect(scratch / "m.bundle"); }, "bad-e5", "H14C.e5"));
}

TEST_F(InspectE5, NamesTheDamage) {
  constexpr std::uint64_t far = ~std::uint64_t{0};
  EXPECT_TRUE(refuses({.magic = 1}, "but this has 0x1"));
  EXPECT_TRUE(refuses({.bodiesPayload = 2}, "section 1 is in payload 2, but the file has 2"));
  EXPECT_TRUE(refuses({.bodiesSize = 9}, "section 1 has 9 bytes, but its payload has"));
  EXPECT_TRUE(refuses({.descriptorSection = "other"}, "no section is '__sym_desc__'"));
  EXPECT_TRUE(refuses({.functionSection = 3}, "symbol 9, 'main', is in section 3"));
  EXPECT_TRUE(refuses({.functionSection = 0}, "section 0, which has no data"));
  EXPECT_TRUE(refuses({.functionOffset = far}, "is at offset 18446744073709551615"));
  EXPECT_TRUE(refuses({.inputDescriptorOffset = far}, "'x', has a descriptor of 4 bytes at"));
  EXPECT_TRUE(refuses({.sizePrefix = ~0U}, "has a body of 4294967299 bytes"));
  EXPECT_TRUE(refuses({.sizePrefix = 16}, "has a body that fails the FlatBuffers verifier"));
  EXPECT_TRUE(refuses({.rootOffset = 4000}, "has a body that fails the FlatBuffers verifier"));
  EXPECT_TRUE(refuses({.inputStrides = {4}}, "has rank 2, but 1 stride"));
  EXPECT_TRUE(refuses({.functionInputs = {10}}, "refers to symbol 10, but the file has 10"));
  EXPECT_TRUE(refuses({.blockInputs = {std::uint64_t{1} << 32}}, "refers to symbol 4294967296"));
  EXPECT_TRUE(refuses({.functionInputs = {9}}, "not of the kind 'operand'"));
  EXPECT_TRUE(refuses({.blocks = {{9}}}, "not of the kind 'operation'"));
  EXPECT_TRUE(refuses({.attributes = 6, .blocks = {}}, "not of the kind 'attributes'"));
  EXPECT_TRUE(refuses({.attributes = 5}, "'narrow__op_attrs', has a body that fails"));
  EXPECT_TRUE(refuses({.version = 3, .attributes = 6}, "version 0.3, and only 0.2 is on record"));
}

TEST_F(InspectE5, RefusesEveryFileThatIsCutShort) {
  const std::string good = e5File();
  for (std::size_t size = 0; size < good.size(); ++size) {
    EXPECT_TRUE(
        failsWith([&] { formats::readE5(good.substr(0, size), {}); }, "bad-e5", "cut short"))
        << size;
  }
}

TEST_F(InspectE5, ReadsOrRefusesAFileWithAnyByteChanged) {
  const std::string good = e5File();
  std::size_t refused = 0;
  for (std::size_t i = 0; i < good.size(); ++i) {
    std::string bytes = good;
    bytes[i] = static_cast<char>(~bytes[i]);
    const bool isRecognised = formats::hasE5Magic(bytes);
    try {
      tools::listingOf(formats::readE5(bytes, {}));
      EXPECT_TRUE(isRecognised) << i;
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, good.size() / 2);
}

TEST_F(InspectE5, TakesSharedBodiesUnlessTheWorkWouldBeQuadratic) {
  EXPECT_TRUE(shows({.functions = 100}, " 100\n"));
  const std::vector<std::uint64_t> many(1000, 0);
  for (const E5Recipe& recipe :
       {E5Recipe{.functionInputs = many, .functions = 1000},
        E5Recipe{.input = std::string(100'000, 'x'), .functionInputs = many}}) {
    EXPECT_TRUE(failsWith([&] { listing(recipe); }, "limit-exceeded", "its own parts"));
  }
}

TEST_F(InspectE5, IsWhereOtherCommandsPoint) {
  const std::string good = e5File();
  for (const auto& path :
       {scratch.write("any name", good), scratch.write("cut.e5", good.substr(0, 40)),
        scratch.write("m.bundle/H13G.bundle/H13G.e5", good), scratch / "m.bundle"}) {
    EXPECT_TRUE(failsWith([&] { load(path); }, "not-mil", "an E5 ")) << path;
    EXPECT_TRUE(failsWith([&] { load(path); }, "not-mil", "milane inspect")) << path;
  }
}

}  // namespace
}  // namespace milane
