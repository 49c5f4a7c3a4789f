#include <bit>
#include <cmath>
#include <cstdio>
#include <random>

#include "codegen/text/literal_text.h"
#include "harness/mil_files.h"
#include "ir/tensor/elements.h"
#include "milane/read.h"
#include "milane/write.h"

namespace milane::codegen {
namespace {

/// Each file under codegen/texts has its canonical form beside it, as NAME.txt.
using CanonicalText = test::FileTest;

TEST_P(CanonicalText, IsAsExpectedAndSettled) {
  const std::string text = toMil(load(file(), {.checks = Checks::syntax}));
  test::expectFileHolds(file().replace_extension(".txt"), text + "\n");
  EXPECT_EQ(toMil(parse(text, "again.mil", {.checks = Checks::syntax})), text);
}

MILANE_FILE_TESTS(CanonicalText, "codegen/texts");

std::string textOf(const ir::Literal& literal) {
  std::string text;
  printLiteral(text, literal, ir::Version::v1_3);
  return text;
}

std::string printed(const char* format, double value) {
  char text[64];
  std::snprintf(text, sizeof text, format, value);
  return text;
}

TEST(LiteralText, FloatsAreAsPrintfHasThem) {
  const ir::Literal key = ir::Literal::of(ir::stringTensor("k"));
  std::mt19937_64 random(1);
  for (int i = 0; i < 4000; ++i) {
    const double anything = std::bit_cast<double>(random() & (~0ULL << random() % 52));
    const double value = i % 2 ? anything : std::ldexp(random() % 4096, i % 140 - 70);
    if (!std::isnormal(value)) continue;
    const ir::Literal number = ir::Literal::of(ir::scalarTensor(DType::fp64, value));
    ASSERT_EQ(textOf(number), printed("fp64(%a)", value));
    ASSERT_EQ(textOf({.type = ir::Type::dict(key.type, number.type), .members = {key, number}}),
              printed("dict<string, fp64>({{\"k\", %.17g}})", value));
  }
}

}  // namespace
}  // namespace milane::codegen
