// Runs tests/ir/ops/*.mil, where an op carries its expected results in an `expect` attribute, and
// tests/ir/errors/*.mil, where comments announce diagnostics.
#include <set>
#include <utility>

#include "harness/checks.h"
#include "harness/mil_files.h"
#include "ir/eval/interpreter.h"
#include "ir/schema/op_table.h"
#include "milane/read.h"

namespace milane::test {
namespace {

/// One literal for each result: the attribute itself, or the members of a tuple.
std::span<const ir::Literal> expectationsOf(const ir::Operation& op) {
  const ir::Literal* expected = ir::findAttribute(op.attributes, "expect");
  if (!expected) return {};
  return expected->tensor ? std::span(expected, 1) : expected->members;
}

void compare(const ir::Operation& op, const ir::Data& results) {
  const auto expected = expectationsOf(op);
  SCOPED_TRACE(fmt::format("{} on line {}", op.name(), op.location.position().line));
  ASSERT_EQ(results.size(), expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const Tensor& want = *expected[i].tensor;
    EXPECT_TRUE(isClose(std::get<Tensor>(results[i]), want, want.dtype() == fp16 ? 1e-3 : 1e-5));
  }
}

class OpNumbers : public FileTest {};

TEST_P(OpNumbers, AreAsExpected) {
  const Program program = load(file(), {.onWarning = [](const Diagnostic& warning) {
                                 if (warning.code != "nan-constant")
                                   ADD_FAILURE() << render(warning);
                               }});
  for (const auto& function : program.module().functions) {
    std::set<const ir::Operation*> unchecked;
    std::as_const(function->body).walk([&](const ir::Operation& op) {
      if (!expectationsOf(op).empty()) unchecked.insert(&op);
    });
    EXPECT_FALSE(unchecked.empty()) << function->name << " expects nothing";
    ir::Interpreter(*function).run({}, [&](const ir::Operation& op, const ir::Data& results) {
      if (unchecked.erase(&op) > 0) compare(op, results);
    });
    EXPECT_TRUE(unchecked.empty()) << function->name << " has an expectation that never ran";
  }
}
MILANE_FILE_TESTS(OpNumbers, "ir/ops");

/// An op counts as tested if it has an expectation. One with no tensor result, which can have none,
/// counts if a later op of its function has one.
TEST(OpNumbersCoverage, EveryOpHasATest) {
  std::set<std::string, std::less<>> tested{"const"};
  for (const std::string& file : milFilesIn("ir/ops")) {
    const Program program = load(projectRoot() / "tests" / file);
    for (const auto& function : program.module().functions) {
      std::set<std::string> waiting;
      std::as_const(function->body).walk([&](const ir::Operation& op) {
        const bool givesTensor = op.resultCount() > 0 && op.result()->type.isTensor();
        if (!givesTensor || !expectationsOf(op).empty()) waiting.insert(op.name());
        if (!expectationsOf(op).empty()) tested.insert(waiting.begin(), waiting.end());
      });
    }
  }
  for (std::string_view name : ir::OpTable::names()) {
    EXPECT_TRUE(tested.contains(name)) << name << " has no numerical test in tests/ir/ops";
  }
}

class OpErrors : public FileTest {};

TEST_P(OpErrors, AreAsAnnounced) { expectAnnouncedDiagnostics(file()); }
MILANE_FILE_TESTS(OpErrors, "ir/errors");

}  // namespace
}  // namespace milane::test
