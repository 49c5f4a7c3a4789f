#include "ir/verify/foreign_ops.h"

#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>

namespace milane::ir {
namespace {

struct ForeignOp {
  /// In lower case and without underscores.
  std::string_view names;
  std::string_view spelling;
};

constexpr ForeignOp foreignOps[] = {
    {"rmsnorm rmsnormalization",
     "x * rsqrt(reduce_mean(x * x)) * weight, in five statements, with mul for each product"},
    {"neg negate negative", "mul(x = a, y = fp16(-1)), with a constant of the operand's type"},
    {"where", "select(cond = c, a = x, b = y)"},
    {"maskedfill", "select(cond = mask, a = value, b = x)"},
    {"div divide truedivide", "real_div(x = a, y = b)"},
    {"floordivide", "floor_div(x = a, y = b)"},
    {"subtract", "sub(x = a, y = b)"},
    {"multiply", "mul(x = a, y = b)"},
    {"power", "pow(x = a, y = b)"},
    {"remainder", "mod(x = a, y = b)"},
    {"reciprocal", "inverse(x = a, epsilon = fp16(0))"},
    {"clamp hardtanh", "clip(x = a, alpha = least, beta = greatest)"},
    {"max amax", "maximum(x = a, y = b) for two tensors, and as reduce_max over axes"},
    {"min amin", "minimum(x = a, y = b) for two tensors, and as reduce_min over axes"},
    {"sum", "reduce_sum(x = a, axes = ..., keep_dims = ...)"},
    {"mean globalaveragepool", "reduce_mean(x = a, axes = ..., keep_dims = ...)"},
    {"prod", "reduce_prod(x = a, axes = ..., keep_dims = ...)"},
    {"logsumexp", "reduce_log_sum_exp(x = a, axes = ..., keep_dims = ...)"},
    {"argmax", "reduce_argmax(x = a, axis = ...)"},
    {"argmin", "reduce_argmin(x = a, axis = ...)"},
    {"eq", "equal(x = a, y = b)"},
    {"ne", "not_equal(x = a, y = b)"},
    {"lt", "less(x = a, y = b)"},
    {"le lessorequal", "less_equal(x = a, y = b)"},
    {"gt", "greater(x = a, y = b)"},
    {"ge greaterorequal", "greater_equal(x = a, y = b)"},
    {"and", "logical_and(x = a, y = b)"},
    {"or", "logical_or(x = a, y = b)"},
    {"xor", "logical_xor(x = a, y = b)"},
    {"not", "logical_not(x = a)"},
    {"swish", "silu(x = a)"},
    {"hardsigmoid", "sigmoid_hard(x = a, alpha = slope, beta = offset)"},
    {"hardswish", "x * sigmoid_hard(x), with alpha 1/6 and beta 1/2"},
    {"mish", "x * tanh(softplus(x)), in three statements"},
    {"logsoftmax", "x - reduce_log_sum_exp(x), in two statements, with keep_dims"},
    {"layernormalization", "layer_norm(x = a, axes = ..., gamma = ..., beta = ...)"},
    {"batchnormalization", "batch_norm(x = a, mean = ..., variance = ...)"},
    {"groupnorm groupnormalization", "a reshape into groups, layer_norm, and a reshape back"},
    {"mm bmm dot", "matmul(x = a, y = b)"},
    {"gemm addmm dense fullyconnected", "linear(x = a, weight = w, bias = b)"},
    {"conv1d conv2d conv3d convolution", "conv(x = a, weight = w, ...), whatever the rank"},
    {"convtranspose1d convtranspose2d deconv", "conv_transpose(x = a, weight = w, ...)"},
    {"maxpool1d maxpool2d", "max_pool(x = a, kernel_sizes = ..., ...)"},
    {"avgpool1d avgpool2d averagepool", "avg_pool(x = a, kernel_sizes = ..., ...)"},
    {"attention sdpa", "scaled_dot_product_attention(query = q, key = k, value = v), from ios18"},
    {"embedding indexselect take", "gather(x = table, indices = i, axis = int32(0))"},
    {"view flatten", "reshape(x = a, shape = ...)"},
    {"permute swapaxes", "transpose(x = a, perm = ...)"},
    {"unsqueeze", "expand_dims(x = a, axes = ...)"},
    {"cat concatenate", "concat(values = (a, b), axis = ...)"},
    {"chunk", "split(x = a, num_splits = ..., axis = ...)"},
    {"slice narrow stridedslice", "slice_by_index(x = a, begin = ..., end = ...) or slice_by_size"},
    {"expand broadcastto", "tile(x = a, reps = ...); elementwise ops broadcast without it"},
    {"flip", "reverse(x = a, axes = ...)"},
    {"tril triu trilu", "band_part(x = a, lower = ..., upper = ...)"},
    {"arange range", "range_1d(start = ..., end = ..., step = ...)"},
    {"zeros ones full constantofshape", "fill(shape = ..., value = ...)"},
    {"constant", "const()[val = fp16(1)]"},
    {"to astype convert", "cast(x = a, dtype = string(\"fp16\"))"},
    {"dropout contiguous clone copy", "identity(x = a)"},
    {"interpolate upsample", "upsample_nearest_neighbor or upsample_bilinear"},
    {"gridsample", "resample(x = a, coordinates = ..., ...)"},
};

}  // namespace

std::string spellingOfForeignOp(std::string_view name) {
  std::string key = llvm::StringRef(name).lower();
  std::erase(key, '_');
  for (const auto& [names, spelling] : foreignOps) {
    for (llvm::StringRef rest = names; !rest.empty(); rest = rest.split(' ').second) {
      if (rest.split(' ').first == key) return fmt::format("MIL writes this as {}", spelling);
    }
  }
  return {};
}

}  // namespace milane::ir
