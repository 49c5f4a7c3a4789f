// Runs tests/passes/files/**/*.mil. A file names its passes in a first line, `// passes: a, b`, and
// ends with what they make of it, in a comment. The result must also verify, print the same after
// another round trip, and give the source's numbers, so updating an expectation cannot bless a
// miscompile.
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include "harness/checks.h"
#include "harness/mil_files.h"
#include "harness/scratch.h"
#include "ir/eval/interpreter.h"
#include "ir/ports.h"
#include "ir/schema/op_def.h"
#include "milane/read.h"
#include "milane/write.h"
#include "passes/pass_manager.h"

namespace milane::test {
namespace {

constexpr std::string_view expectationOpens = "\n/* becomes\n";

std::vector<std::string_view> passesNamedIn(llvm::StringRef text) {
  llvm::StringRef line = text.split('\n').first;
  EXPECT_TRUE(line.consume_front("// passes: "));
  llvm::SmallVector<llvm::StringRef> names;
  line.split(names, ", ");
  return {names.begin(), names.end()};
}

/// The functions, without the lines that every program shares.
std::string functionsOf(const std::string& text) {
  const std::size_t first = text.find("    func ");
  return text.substr(first, text.size() - 1 - first);
}

bool isRunnable(const ir::Function& function) {
  bool runnable = true;
  function.body.walk([&](const ir::Operation& op) {
    runnable &= op.def() && op.def()->effect != ir::Effect::random;
  });
  return runnable;
}

class Passes : public FileTest {};

TEST_P(Passes, RewriteAsExpected) {
  const std::string text = contentsOf(file());
  const std::vector<std::string_view> names = passesNamedIn(text);
  const Program source = load(file());

  std::unique_ptr<ir::Module> module = passes::workingCopy(source);
  passes::PassContext context{Chip::m4};
  passes::runPipeline({names}, *module, context);
  passes::finish(*module);
  const Scratch scratch;
  const Program result(std::move(module));
  save(result, scratch / "result");
  const Program reread = load(scratch / "result");
  EXPECT_EQ(toMil(reread), toMil(result));

  const bool isLowered =
      std::ranges::count(names, "fp16") > 0 || text.find("fp16") != std::string::npos;
  for (const auto& before : source.module().functions) {
    SCOPED_TRACE(before->name);
    const ir::Function& after = reread.module().function(before->name);
    EXPECT_EQ(ir::inputPorts(after), ir::inputPorts(*before));
    if (!isRunnable(*before)) continue;
    const Tensors inputs = seededInputs(ir::inputPorts(*before));
    EXPECT_TRUE(areClose(ir::Interpreter(after).run(inputs), ir::Interpreter(*before).run(inputs),
                         isLowered ? 5e-3 : 1e-5));
  }

  std::string warnings;
  context.diagnostics.flush([&](const Diagnostic& warning) {
    warnings += fmt::format("line {}: warning: {} [{}]\n", warning.position.line, warning.message,
                            warning.code);
  });
  expectFileHolds(file(), fmt::format("{}{}{}{}*/\n", text.substr(0, text.find(expectationOpens)),
                                      expectationOpens, warnings, functionsOf(toMil(result))));
}
MILANE_FILE_TESTS(Passes, "passes/files");

}  // namespace
}  // namespace milane::test
