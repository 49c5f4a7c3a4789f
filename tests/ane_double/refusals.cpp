#include "refusals.h"

#include <algorithm>
#include <string_view>

#include <llvm/ADT/DenseSet.h>

#include "ir/op_def.h"

namespace milane::test {
namespace {

using ir::Operation;
using ir::Value;

// clang-format off
constexpr std::string_view refusedOps[] = {
    "tan", "asin", "acos", "sinh", "cosh", "atanh", "mod", "reduce_prod", "cumsum",
    "logical_and", "logical_or", "logical_xor",
    "lstm", "gru", "rnn", "cond", "while_loop",
    "make_list", "list_length", "list_read", "list_write", "list_gather", "list_scatter",
    "scatter", "scatter_nd", "scatter_along_axis",
    "one_hot", "non_zero", "band_part", "sliding_windows", "crop_resize", "random_normal",
};
// clang-format on

constexpr ir::DTypeSet refusedAtRunTime{fp32, DType::bf16, int32};
constexpr ir::DTypeSet outputTypes{fp16, boolean, DType::uint8};
constexpr ir::DTypeSet inputTypes = outputTypes | DType::int8;

void refuseIf(bool refused, const Value& value, std::string_view reason) {
  if (refused) throw Unsupported(fmt::format("'{}' is {}: {}", value.name, value.type, reason));
}

void checkRunTimeValue(const Value& value) {
  refuseIf(!ir::isStatic(value.shape()), value, "a size is unknown");
  refuseIf(value.rank() > 5, value, "its rank is above 5");
  refuseIf(refusedAtRunTime.contains(value.dtype()), value, "the device has no such elements");
}

void checkPort(const Value& value, ir::DTypeSet allowed) {
  checkRunTimeValue(value);
  refuseIf(!allowed.contains(value.dtype()), value, "a port has no such elements");
  refuseIf(ir::elementCount(value.shape()) == 0, value, "a port cannot be empty");
  refuseIf(!value.type.isTensor() && value.type.kind() != ir::TypeKind::buffer, value,
           "the double has only tensor and tensor_buffer ports");
}

void checkArguments(const Operation& op) {
  if (!op.def()) throw Invalid(fmt::format("the op '{}' is unknown", op.name()));
  for (const ir::Param& param : op.def()->params) {
    if (param.hasDefault() && !op.operand(param.name)) {
      throw Invalid(fmt::format("'{}' leaves out '{}'", op.name(), param.name));
    }
  }
}

void checkFunction(const ir::Function& function) {
  llvm::DenseSet<const Value*> runTime;
  for (const Value& input : function.body.params()) {
    checkPort(input, inputTypes);
    runTime.insert(&input);
  }
  const auto isRunTime = [&](const ir::Operand& use) { return runTime.contains(use.value()); };
  for (const Operation& op : function.body) {
    if (std::ranges::count(refusedOps, op.name()) != 0) {
      throw Unsupported(fmt::format("the device has no '{}'", op.name()));
    }
    if (op.name().starts_with("gather")) {
      const Value* indices = op.operand("indices");
      refuseIf(runTime.contains(indices) || indices->dtype() == int32, *indices,
               "indices must be constant, and not int32");
    }
    const auto operands = op.operands();
    if (std::none_of(operands.begin(), operands.end(), isRunTime)) continue;
    for (const Value& result : op.results()) {
      checkRunTimeValue(result);
      runTime.insert(&result);
    }
  }
  for (const ir::Operand& output : function.body.outputs()) checkPort(*output.value(), outputTypes);
}

}  // namespace

void refuseAsAppleDoes(const ir::Module& module) {
  if (module.origin.isShorthand) throw Invalid("the text is shorthand");
  for (const auto& function : module.functions) {
    std::as_const(function->body).walk([](const Operation& op) { checkArguments(op); });
    checkFunction(*function);
  }
}

}  // namespace milane::test
