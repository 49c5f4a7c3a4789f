#include "refusals.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include <llvm/ADT/DenseSet.h>

#include "faults.h"
#include "ir/eval/known_values.h"
#include "ir/schema/op_def.h"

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

/// Where nothing is recorded for a generation, the double takes what the next recorded one takes.
void checkExtents(const Value& value) {
  const Shape& shape = value.shape();
  const std::size_t spatialAxes = shape.size() == 5 ? 3 : 2;
  for (std::size_t fromLast = 0; fromLast < shape.size(); ++fromLast) {
    const bool isNarrow = fromLast < spatialAxes && playedGeneration() <= 14;
    refuseIf(shape[shape.size() - 1 - fromLast] > (isNarrow ? 16384 : 65536), value,
             "its dimensions are not within the supported range");
  }
}

void checkKernel(const Value& weight) {
  const Shape& shape = weight.shape();
  const int generation = playedGeneration();
  const int widest = generation == 13 ? 13 : generation <= 15 ? 16 : 15;
  refuseIf(shape.back() > widest, weight, "the kernel is too wide");
  refuseIf(shape.size() > 3 && shape[shape.size() - 2] > (generation == 13 ? 29 : 31), weight,
           "the kernel is too high");
}

void checkSizes(const Operation& op, const llvm::DenseSet<const Value*>& runTime) {
  const Value* x = op.operand("x");
  if (op.is(ir::Op::conv)) {
    checkKernel(*op.operand("weight"));
  } else if (op.is(ir::Op::linear)) {
    refuseIf(x->rank() > 4, *x, "the rank is too high for linear");
  } else if (op.is(ir::Op::max_pool) && playedGeneration() >= 16) {
    const std::int64_t width = ir::StaticCall(op).integers("kernel_sizes").back();
    refuseIf(width > 8 && width != x->shape().back(), *x, "the pool's kernel is too wide");
  } else if (op.is(ir::Op::matmul) && runTime.contains(x) && runTime.contains(op.operand("y"))) {
    const bool isTransposed = x->rank() > 1 && ir::StaticCall(op).flag("transpose_x");
    const std::int64_t bytes = 2 * x->shape().rbegin()[isTransposed ? 1 : 0];
    refuseIf(bytes > 65536, *x, "the inner axis does not fit the kernel memory");
  }
}

/// An input of one int32, or what `add` and `concat` make of such, that only places slices.
bool placesSlices(const Value& value) {
  const Operation* source = value.producer();
  const bool isMadeSo =
      source ? source->isAmong({ir::Op::add, ir::Op::concat}) : value.type == ir::Type(int32, {1});
  return isMadeSo && value.dtype() == int32 && !value.isUnused() &&
         !faultIs("refuse", "positions") && llvm::all_of(value.uses(), [](const ir::Operand& use) {
           const Operation& user = use.user();
           if (user.isAmong({ir::Op::slice_update, ir::Op::slice_by_size}))
             return use.param == "begin" || use.param == "end";
           return user.resultCount() == 1 && placesSlices(*user.result());
         });
}

void checkState(const Value& state) {
  refuseIf(playedGeneration() == 13 || faultIs("refuse", "states"), state, "it takes no state");
  refuseIf(state.dtype() != fp16 && state.dtype() != DType::int8, state,
           "a state has no such elements");
}

void checkRunTimeValue(const Value& value) {
  if (placesSlices(value)) return;
  refuseIf(!ir::isStatic(value.shape()), value, "a size is unknown");
  refuseIf(value.rank() > 5, value, "its rank is above 5");
  checkExtents(value);
  refuseIf(refusedAtRunTime.contains(value.dtype()), value, "the device has no such elements");
}

void checkPort(const Value& value, ir::DTypeSet allowed) {
  checkRunTimeValue(value);
  if (value.type.kind() == ir::TypeKind::state) return checkState(value);
  if (placesSlices(value)) return;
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

/// The request has room for 255 surfaces each way. Where the compiler dies of depth is in dispute,
/// so that is a fault to ask for.
void checkWhole(const ir::Function& function) {
  if (function.body.paramCount() > 255 || llvm::size(function.body.outputs()) > 255) {
    throw Unsupported("there are too many ports");
  }
  const long ops =
      llvm::count_if(function.body, [](const Operation& op) { return !op.is(ir::Op::const_); });
  if (ops > faultNumber("most-ops", ops)) throw Unsupported("there are too many layers");
}

void checkFunction(const ir::Function& function) {
  checkWhole(function);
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
    checkSizes(op, runTime);
    for (const Value& result : op.results()) {
      checkRunTimeValue(result);
      runTime.insert(&result);
    }
  }
  for (const ir::Operand& output : function.body.outputs()) checkPort(*output.value(), outputTypes);
}

}  // namespace

int playedGeneration() {
  const char* chip = std::getenv("MILANE_ANE_DOUBLE_CHIP");
  if (!chip) return 16;
  for (int generation = 13; generation <= 18; ++generation) {
    if (chip == fmt::format("h{}", generation)) return generation;
  }
  throw Invalid(fmt::format("MILANE_ANE_DOUBLE_CHIP is '{}', not one of h13 to h18", chip));
}

void refuseAsAppleDoes(const ir::Module& module) {
  if (module.origin.isShorthand) throw Invalid("the text is shorthand");
  if (module.functions.size() > 1 && faultIs("refuse", "procedures"))
    throw Unsupported("it takes one function");
  for (const auto& function : module.functions) {
    std::as_const(function->body).walk([](const Operation& op) { checkArguments(op); });
    checkFunction(*function);
  }
}

}  // namespace milane::test
