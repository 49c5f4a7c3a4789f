// Which ops go to the ANE, as that derives from the rules.
#include <gtest/gtest.h>

#include "passes/ane/support.h"
#include "passes/rule_cases.h"
#include "passes/rules/rule.h"
#include "support/diagnostics.h"

namespace milane::passes {
namespace {

using namespace rules;
using namespace rule_programs;

const ir::Operation& lastOp(const Program& program) {
  return *program.module().function().body.rbegin();
}

/// Otherwise `compile` would write a step that `check` refuses.
TEST(Support, RefusesWhateverIsAnErrorOfTheOp) {
  for (const auto& [code, expected, text] : allCases()) {
    if (code == missingDefaultCode || code == "ane-shorthand") continue;
    const Program program = read(text);
    const ir::Block& body = program.module().function().body;
    if (body.begin() == body.end()) continue;
    for (const Chip chip : allChips) {
      const bool fits = fitsAne(lastOp(program), chip);
      EXPECT_FALSE(fits && expected[static_cast<int>(chip)] == 'E') << text;
      EXPECT_NE(fits, whyNotOnAne(lastOp(program), chip).has_value()) << text;
    }
  }
}

TEST(Support, OverlooksWhatLaterPassesMend) {
  const struct {
    Text text;
    Chip chip;
    bool suits, fitsButForSize;
    std::string_view reason;
  } cases[] = {
      {keepsType("log(x = x)"), Chip::m1, true, true, ""},
      {conv({1, 1, 1}), Chip::m1, true, true, ""},
      {relu({2}, fp32), Chip::m1, true, false, "ane-fp32"},
      {relu({20000}), Chip::m1, true, true, "ane-axis-size"},
      {relu({20000}), Chip::m4, true, true, ""},
      {relu(Shape(6, 2), fp32), Chip::m4, true, false, "ane-rank"},
      {conv({1, 14}), Chip::m2, true, true, "ane-kernel-width"},
      {relu({unknownSize}), Chip::m4, false, false, "ane-unknown-size"},
      {keepsType("sin(x = x)", {2}, fp32), Chip::m1, false, false, "ane-sine"},
      {keepsType("sin(x = x)"), Chip::m3, true, true, ""},
      {keepsType("softplus(x = x)"), Chip::m4, false, false, "ane-exponential-overflow"},
      {keepsType("neg(x = x)"), Chip::m4, false, false, "ane-unknown-op"},
      {attention(""), Chip::m4, false, false, "ane-left-to-cpu"},
      {oneOp("tensor<uint8, [2]>", tensor({2}), R"(cast(x = x, dtype = string("fp16")))"), Chip::m4,
       false, false, "ane-left-to-cpu"},
  };
  for (const auto& [text, chip, suits, fitsButForSize, reason] : cases) {
    SCOPED_TRACE(text);
    const Program program = read(text);
    EXPECT_EQ(suitsAneInHalf(lastOp(program), chip), suits);
    EXPECT_EQ(fitsAneButForSize(lastOp(program), chip), fitsButForSize);
    const std::optional<Diagnostic> why = whyNotOnAne(lastOp(program), chip);
    EXPECT_EQ(why ? why->code : "", reason);
    EXPECT_EQ(why ? why->position.line : 2, 2);
  }
}

TEST(Support, TakesAWeightAsConstantOnlyIfItJoinsTheStep) {
  const auto fitsWith = [](std::string_view op) {
    const Program built =
        read(program(tensor({2, 2, 4}) + " x",
                     fmt::format("{} w = {}(x = {}); {} y = {};", tensor({2, 2, 1}), op,
                                 blob({2, 2, 1}), tensor({2, 2, 4}), convOf("w", 1))));
    return fitsAne(lastOp(built), Chip::m1);
  };
  EXPECT_TRUE(fitsWith("relu"));
  EXPECT_FALSE(fitsWith("tan"));
}

}  // namespace
}  // namespace milane::passes
