// The MIL reader. Text that it accepts must print as text that it accepts and prints the same, and
// must run or be refused with an Error.
#include <algorithm>
#include <set>

#include "codegen/text/printer.h"
#include "fuzz/harness/mil_mutation.h"
#include "fuzz/harness/rehearsal.h"
#include "harness/mil_files.h"
#include "harness/scratch.h"
#include "ir/clone.h"
#include "ir/eval/interpreter.h"
#include "ir/names.h"
#include "ir/schema/op_def.h"
#include "milane/read.h"
#include "milane/write.h"

namespace milane::fuzz {
namespace {

using namespace ir;

std::optional<Program> tryToParse(std::string_view text, Checks checks) try {
  const auto show = [](const Diagnostic& warning) { render(warning, /*colour=*/true); };
  return parse(text, "<text>", {.checks = checks, .onWarning = show, .warnsOfDefaults = true});
} catch (const Error&) {
  return std::nullopt;
}

void requireRoundTrip(const Program& program, Checks checks) {
  const std::string first = toMil(program);
  const std::string second = toMil(parse(first, "<printed>", {.checks = checks}));
  require(first == second, "printed as\n{}\nand then as\n{}", first, second);
}

void runIfCheap(const Function& function) try {
  const Interpreter interpreter(function);
  if (const auto inputs = cheapInputs(function)) interpreter.run(*inputs);
} catch (const Error&) {
  return;
}

bool readText(std::string_view text) {
  const auto unchecked = tryToParse(text, Checks::syntax);
  if (!unchecked) return false;
  const auto program = tryToParse(text, Checks::types);
  requireRoundTrip(program ? *program : *unchecked, program ? Checks::types : Checks::syntax);
  if (!program) return false;
  for (const auto& function : program->module().functions) runIfCheap(*function);
  return true;
}

/// A program of `op` alone. Its results have unknown sizes, and with `withInputs` its data comes in
/// as inputs, so that one changed number seldom contradicts another.
std::string isolated(const Operation& op, Opset opset, bool withInputs) {
  Module module;
  Function& function = module.addFunction("main", opset);
  ValueMap map;
  for (const Operand& operand : op.operands()) {
    const Value& value = *operand.value();
    if (map.count(&value) > 0) continue;
    const Param* param = op.def()->param(operand.param);
    const bool isData =
        param && !param->isConstant && !operand.asAttribute && isFloat(value.dtype());
    if (value.producer(Op::const_) && !(withInputs && isData)) {
      function.body.append(clone(*value.producer(), map));
    } else {
      map[&value] =
          function.body.addParam(fmt::format("in{}", function.body.paramCount()), value.type);
    }
  }
  Operation& copy = function.body.append(clone(op, map));
  copy.attributes.clear();
  for (Value& result : copy.results()) {
    if (result.type.isTensor()) std::ranges::fill(result.type.shape, unknownSize);
    function.body.addOutput(result.name, &result);
  }
  settleNames(function);
  return codegen::print(module);
}

/// Each `.mil` file of the tests, and each function and each op of the valid ones.
std::vector<std::string> seeds() {
  std::set<std::string> texts;
  for (const std::string& file : test::milFilesIn(".")) {
    const std::string text = test::contentsOf(test::projectRoot() / "tests" / file);
    texts.insert(text);
    const auto program = tryToParse(text, Checks::types);
    if (!program) continue;
    for (const auto& function : program->module().functions) {
      texts.insert(codegen::print(*clone(program->module(), function.get())));
      for (const Operation& op : function->body) {
        if (!op.def() || op.is(Op::const_) || op.blockCount() > 0 || op.resultCount() == 0)
          continue;
        for (const bool withInputs : {false, true}) {
          texts.insert(isolated(op, function->opset, withInputs));
        }
      }
    }
  }
  return {texts.begin(), texts.end()};
}

}  // namespace

const Target target{.seeds = seeds, .run = readText, .mutate = mutateMil};

}  // namespace milane::fuzz
