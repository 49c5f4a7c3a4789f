#include "ir/schema/op_functions.h"

#include <fmt/ranges.h>

#include "ir/schema/describe.h"
#include "support/diagnostics.h"

namespace milane::ir {

std::vector<const OpDef*> opsWithFunctions() {
  std::vector<const OpDef*> all;
  for (const Op op : OpTable::ops()) {
    // A Graph is ios18, and a later opset must not change a function that users already call.
    const OpDef* def = OpTable::get().find(op, Opset::ios18);
    if (def && def->blockCount == 0 && !def->params.empty()) all.push_back(def);
  }
  return all;
}

Takes takenBy(const OpDef& op, const Param& param) {
  if (!param.choices.empty()) return Takes::choice;
  if (!param.isConstant || param.minRank != param.maxRank || param.maxRank > 1)
    return Takes::anything;
  const DTypeSet dtypes = op.dtypesOf(param);
  const bool isList = param.maxRank == 1;
  if (dtypes == DTypeSet{boolean}) return isList ? Takes::flags : Takes::flag;
  if (dtypes.contains(int32) && !dtypes.contains(fp32))
    return isList ? Takes::integers : Takes::integer;
  return !isList && dtypes.contains(fp32) && !dtypes.contains(boolean) ? Takes::real
                                                                       : Takes::anything;
}

std::string remarkOn(const OpDef& op, const Param& param) {
  const DTypeSet dtypes = op.dtypesOf(param);
  std::string text = dtypes == DTypeSet::all() ? "any type" : listOf(dtypes.names());
  if (!param.choices.empty()) {
    text = fmt::format("\"{}\"", fmt::join(param.choices, "\", \""));
  } else if (param.minRank == param.maxRank) {
    text += param.maxRank == 0 ? ", scalar" : fmt::format(", rank {}", param.minRank);
  } else if (param.maxRank < limits::rank) {
    text += fmt::format(", rank {} to {}", param.minRank, param.maxRank);
  } else if (param.minRank > 0) {
    text += fmt::format(", rank {} or more", param.minRank);
  }
  if (param.kind == TypeKind::state) text += ", a state";
  if (param.kind == TypeKind::list) text += ", a list";
  if (param.kind == TypeKind::buffer) text += ", a tensor_buffer";
  if (param.isVariadic) text += ", one or more";
  if (param.isConstant && param.choices.empty()) text += ", constant";
  return text +
         (param.hasDefault() ? fmt::format(". By default {}.", describeDefault(param)) : ".");
}

}  // namespace milane::ir
