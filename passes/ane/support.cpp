// An op is listed here if people have recorded Apple's compiler taking it, and nobody has recorded
// it giving wrong numbers. Everything else runs on the CPU.
#include "passes/ane/support.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

#include "ir/op_def.h"

namespace milane::passes {
namespace {

using namespace ir;

/// The oldest chip that runs each op.
llvm::StringMap<Chip> listSupportedOps() {
  llvm::StringMap<Chip> ops;
  const auto since = [&](Chip chip, llvm::StringRef names) {
    llvm::SmallVector<llvm::StringRef> split;
    names.split(split, ' ');
    for (llvm::StringRef name : split) ops[name] = chip;
  };
  since(
      Chip::h13,
      "abs add atan avg_pool batch_norm batch_to_space cast ceil clamped_relu clip concat conv "
      "conv_transpose crop depth_to_space einsum elu equal erf exp exp2 expand_dims flatten2d "
      "floor "
      "floor_div gelu greater greater_equal instance_norm inverse l2_norm l2_pool layer_norm "
      "leaky_relu less less_equal linear linear_activation local_response_norm log logical_not "
      "matmul max_pool maximum minimum mul not_equal pad pixel_shuffle pixel_unshuffle pow prelu "
      "real_div reduce_l1_norm reduce_l2_norm reduce_log_sum reduce_max reduce_mean reduce_min "
      "reduce_sum reduce_sum_square relu relu6 reshape reverse round rsqrt scaled_tanh select "
      "sigmoid sigmoid_hard sign silu slice_by_index slice_by_size softmax softsign space_to_batch "
      "space_to_depth split sqrt square squeeze stack sub tanh threshold thresholded_relu tile "
      "transpose");
  since(Chip::h14,
        "affine resample resize resize_bilinear resize_nearest_neighbor upsample_bilinear "
        "upsample_nearest_neighbor");
  since(Chip::h15, "cos sin");
  return ops;
}

bool canLiveOnAne(const Value& value, DTypeSet dtypes) {
  constexpr int64_t highestRank = 5;
  return value.type.isTensor() && dtypes.contains(value.dtype()) && value.rank() <= highestRank &&
         elementCount(value.shape()) > 0;
}

bool isSupported(const Operation& op, Chip chip, DTypeSet dtypes) {
  static const llvm::StringMap<Chip> supported = listSupportedOps();
  const auto entry = supported.find(op.name());
  if (!op.def() || entry == supported.end() || chip < entry->second) return false;
  const auto isUsable = [&](const Operand& operand) {
    const Param& param = *op.def()->param(operand.param);
    // Axes, sizes and the like are read by Apple's compiler, and never reach the device.
    if (param.role != Role::data) return isStoredConstant(operand.value()->producer());
    return canLiveOnAne(*operand.value(), dtypes);
  };
  return llvm::all_of(op.operands(), isUsable) &&
         llvm::all_of(op.results(), [&](const Value& v) { return canLiveOnAne(v, dtypes); });
}

}  // namespace

bool isStoredConstant(const Operation* op) {
  return op && op->def() && (op->is("const") || op->def()->isCompressed);
}

bool suitsAneInHalf(const Operation& op, Chip chip) {
  return isSupported(op, chip, floats | boolean);
}

bool fitsAne(const Operation& op, Chip chip) { return isSupported(op, chip, {fp16, boolean}); }

}  // namespace milane::passes
