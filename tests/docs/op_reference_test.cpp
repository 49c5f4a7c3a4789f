// docs/ops.md is generated from the op declarations, and must not go stale.
#include <fmt/ranges.h>

#include "harness/mil_files.h"
#include "ir/schema/describe.h"
#include "ir/schema/op_table.h"
#include "support/diagnostics.h"

namespace milane::test {
namespace {

using namespace ir;

constexpr std::string_view opening = R"(# Op reference

Generated from the declarations in `ir/ops/`. Each op is listed as the opset that introduced it has it, and then with what later
opsets change. ios19 and later change nothing. Parameters that share a letter, such as T, must have one element type. A parameter
with a default, or marked optional, may be left out, although Apple's own compiler wants defaults written; `compile` writes them.

)";

std::string dtypesText(DTypeSet dtypes) {
  return dtypes == DTypeSet::all() ? "any" : fmt::format("{}", fmt::join(dtypes.names(), ", "));
}

std::string rowOf(const OpDef& op, const Param& param) {
  constexpr std::string_view kinds[] = {"", "state", "tensor_buffer", "pixel_buffer", "list"};
  std::vector<std::string> notes;
  if (param.isVariadic) notes.emplace_back("one or more");
  if (param.isConstant) notes.emplace_back("constant");
  if (param.kind && param.kind != TypeKind::tensor)
    notes.emplace_back(kinds[static_cast<int>(*param.kind)]);
  if (param.maxRank == 0) {
    notes.emplace_back("scalar");
  } else if (param.minRank == param.maxRank) {
    notes.push_back(fmt::format("rank {}", param.minRank));
  } else if (param.maxRank < limits::rank) {
    notes.push_back(fmt::format("rank {} to {}", param.minRank, param.maxRank));
  } else if (param.minRank > 0) {
    notes.push_back(fmt::format("rank {} or more", param.minRank));
  }
  std::string type = dtypesText(op.dtypesOf(param));
  if (param.domain.variable) type = fmt::format("{}: {}", "TUVW"[*param.domain.variable], type);
  if (!param.choices.empty()) type = fmt::format("`{}`", fmt::join(param.choices, "`, `"));
  return fmt::format("| `{}` | {} | {} | {} |\n", param.name, type, fmt::join(notes, ", "),
                     param.hasDefault() ? describeDefault(param)
                     : param.isRequired ? ""
                                        : "optional");
}

std::string sectionOf(const OpDef& op, const OpDef* earlier) {
  std::string rows;
  for (const Param& param : op.params) {
    const Param* before = earlier ? earlier->param(param.name) : nullptr;
    if (!before || rowOf(*earlier, *before) != rowOf(op, param)) rows += rowOf(op, param);
  }
  std::string text;
  if (earlier) {
    text = fmt::format("From {}:", nameOf(op.since));
    if (op.doc != earlier->doc) text += fmt::format(" {}", op.doc);
    for (const Param& param : earlier->params) {
      if (!op.param(param.name)) text += fmt::format(" No `{}`.", param.name);
    }
    if (rows.empty() && text.ends_with(':')) return {};
  } else {
    text = fmt::format("## {}\n\n{}", op.name, op.doc);
    if (op.since > Opset::ios15) text += fmt::format(" Since {}.", nameOf(op.since));
  }
  if (!rows.empty())
    text += "\n\n| Parameter | Type | Form | Default |\n|---|---|---|---|\n" + rows;
  return "\n" + text + (rows.empty() ? "\n" : "");
}

TEST(Docs, DescribeEveryOp) {
  std::vector<std::string> links;
  std::string sections;
  for (const Op kind : OpTable::ops()) {
    const std::string_view name = toString(kind);
    links.push_back(fmt::format("[{0}](#{0})", name));
    const OpDef* earlier = nullptr;
    for (const OpDef* op : OpTable::get().versions(kind)) {
      EXPECT_FALSE(op->doc.empty()) << name;
      sections += sectionOf(*op, std::exchange(earlier, op));
    }
  }
  expectFileHolds(projectRoot() / "docs/ops.md",
                  fmt::format("{}{}\n{}", opening, fmt::join(links, "\n"), sections));
}

}  // namespace
}  // namespace milane::test
