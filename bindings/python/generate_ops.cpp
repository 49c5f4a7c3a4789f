// A build step: prints the module milane.ops, from the op declarations.
#include <fmt/ranges.h>

#include "ir/schema/op_functions.h"

namespace milane::ir {
namespace {

constexpr std::string_view opening =
    R"("""One function for each MIL op, generated from its declaration.

Ops and parameters keep MIL's spelling. Required parameters come by position, and the others by name:
`layer_norm(x, axes=[-1], epsilon=1e-5)`.
"""

from collections.abc import Sequence
from typing import Literal

from milane._native import Value, apply
from milane.types import Argument, DType
)";

std::string annotationOf(const OpDef& op, const Param& param) {
  if (param.name == "dtype" || param.name == "output_dtype") return "DType";
  switch (takenBy(op, param)) {
    case Takes::choice: return fmt::format("Literal[\"{}\"]", fmt::join(param.choices, "\", \""));
    case Takes::flag: return "bool";
    case Takes::flags: return "Sequence[bool]";
    case Takes::integer: return "int";
    case Takes::integers: return "Sequence[int]";
    case Takes::real: return "float";
    default: return "Argument";
  }
}

std::string docstringOf(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return fmt::format("\"\"\"{}\n    \"\"\"", escaped);
}

void printFunction(const OpDef& op) {
  std::vector<std::string> required, optional, passed;
  std::string doc = fmt::format("{}\n\n    Args:", op.doc);
  for (const Param& param : op.params) {
    (param.isRequired ? required : optional)
        .push_back(fmt::format("{}: {}{}", param.name, annotationOf(op, param),
                               param.isRequired ? "" : " | None = None"));
    passed.push_back(fmt::format("{0}={0}", param.name));
    doc += fmt::format("\n        {}: {}", param.name, remarkOn(op, param));
  }
  if (!optional.empty()) required.push_back(fmt::format("*, {}", fmt::join(optional, ", ")));
  const auto [type, start, end] = op.resultCount == 0   ? std::tuple("None", "", "")
                                  : op.resultCount == 1 ? std::tuple("Value", "return ", "[0]")
                                                        : std::tuple("list[Value]", "return ", "");
  fmt::print("\n\ndef {}({}) -> {}:\n    {}\n    {}apply(\"{}\", {}){}\n", op.name,
             fmt::join(required, ", "), type, docstringOf(doc), start, op.name,
             fmt::join(passed, ", "), end);
}

}  // namespace
}  // namespace milane::ir

int main() {  // NOLINT(bugprone-exception-escape): that fails the build too.
  using namespace milane::ir;
  fmt::print("{}", opening);
  for (const OpDef* op : opsWithFunctions()) printFunction(*op);
  return std::fflush(stdout);
}
