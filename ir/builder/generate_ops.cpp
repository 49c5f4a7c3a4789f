// A build step: writes milane/ops.h and its source file from the op declarations, so that declaring
// an op is all it takes to give it a C++ function.
//
//     generate_ops HEADER SOURCE
#include <algorithm>
#include <cstdio>
#include <fstream>

#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>

#include "ir/schema/op_functions.h"
#include "support/files/mapped_file.h"

namespace milane::ir {
namespace {

constexpr std::string_view headerOpening =
    R"(// One function for each MIL op, generated from its declaration.
//
// Ops and parameters keep MIL's spelling. Required parameters come by position and the others by
// name: `layer_norm(x, {.axes = {-1}, .epsilon = 1e-5})`.
#pragma once

#include <array>
#include <vector>

#include "milane/constant.h"
#include "milane/graph.h"

namespace milane {
)";

constexpr std::string_view sourceOpening = R"(// Generated from the op declarations.
#include "milane/ops.h"

#include "ir/builder/graph_builder.h"

namespace milane {
)";

constexpr std::string_view closing = "\n}  // namespace milane\n";

std::string resultType(const OpDef& op) {
  if (op.resultCount == OpDef::anyCount) return "std::vector<Value>";
  if (op.resultCount == 0) return "void";
  return op.resultCount == 1 ? "Value" : fmt::format("std::array<Value, {}>", op.resultCount);
}

std::string returned(const OpDef& op) {
  if (op.resultCount == OpDef::anyCount) return "results";
  if (op.resultCount == 0) return "";
  std::vector<std::string> each;
  each.reserve(op.resultCount);
  for (int i = 0; i < op.resultCount; ++i) each.push_back(fmt::format("results[{}]", i));
  return op.resultCount == 1 ? each[0] : fmt::format("{{{}}}", fmt::join(each, ", "));
}

/// A setting has a type of its own, and a tensor is an Argument.
std::string typeOf(const OpDef& op, const Param& param) {
  switch (takenBy(op, param)) {
    case Takes::choice: return fmt::format("Choice<\"{}\">", fmt::join(param.choices, "\", \""));
    case Takes::flag: return "Constant<bool>";
    case Takes::flags: return "Constant<std::vector<bool>>";
    case Takes::integer: return "Constant<std::int64_t>";
    case Takes::integers: return "Constant<Shape>";
    case Takes::real: return "Constant<double>";
    default: return "Argument";
  }
}

void addFunction(const OpDef& op, std::string& header, std::string& source) {
  const std::string options = llvm::convertToCamelFromSnakeCase(op.name, true) + "Options";
  std::string fields;
  std::string required;
  std::string remarks;
  std::vector<std::string> passed;
  for (const Param& param : op.params) {
    if (param.isRequired) {
      required += fmt::format("const {}& {}, ", typeOf(op, param), param.name);
      remarks += fmt::format("/// \\param {} {}\n", param.name, remarkOn(op, param));
    } else {
      fields += fmt::format("  {} {}{{}};  ///< {}\n", typeOf(op, param), param.name,
                            remarkOn(op, param));
    }
    passed.push_back(
        fmt::format("{{\"{0}\", {1}{0}}}", param.name, param.isRequired ? "" : "options."));
  }
  const std::string start = fmt::format("{} {}({}", resultType(op), op.name, required);
  const std::string optional = fields.empty() ? "" : fmt::format("const {}& options", options);

  if (!fields.empty()) header += fmt::format("\nstruct {} {{\n{}}};", options, fields);
  header += fmt::format("\n/// {}\n{}MILANE_API {}{}{}Where where = Where::current());\n", op.doc,
                        remarks, start, optional, fields.empty() ? "" : " = {}, ");
  source += fmt::format(
      "\n{}{}{}Where where) {{\n"
      "  auto results = ir::GraphBuilder::apply(\"{}\", {{{}}}, where);\n"
      "  return {};\n}}\n",
      start, optional, fields.empty() ? "" : ", ", op.name, fmt::join(passed, ", "), returned(op));
}

/// An unchanged file keeps its date, so that nothing which includes it is compiled again.
bool update(const char* path, const std::string& text) {
  std::error_code error;
  if (MappedFile::open(path, error).text() == text) return true;
  return static_cast<bool>(std::ofstream(path, std::ios::binary) << text << std::flush);
}

}  // namespace
}  // namespace milane::ir

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): that fails the build too.
  using namespace milane::ir;
  std::string header(headerOpening);
  std::string source(sourceOpening);
  for (const OpDef* op : opsWithFunctions()) addFunction(*op, header, source);
  header += closing;
  source += closing;
  if (argc == 3 && update(argv[1], header) && update(argv[2], source)) return 0;
  std::fputs("generate_ops: expected the paths of a header and a source file to write\n", stderr);
  return 1;
}
