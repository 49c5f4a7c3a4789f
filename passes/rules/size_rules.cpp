// Ranks, extents and kernels. The numbers are those of target/limits.h.
#include "ir/eval/known_values.h"
#include "passes/rules/rule.h"
#include "target/limits.h"

namespace milane::passes::rules {
namespace {

using namespace ir;

constexpr target::Limits newest = target::limitsOf(Chip::h18);
constexpr int64_t linearRank = 4;
constexpr int64_t argmaxLength = 2048;
/// The widest kernel that any report gives for h14 and h15.
constexpr int64_t disputedKernelWidth = 16;
/// Apple's message about pools allows this too, but it was the input's width in that test.
constexpr int64_t disputedPoolWidth = 32;

bool isBetweenRecords(Chip chip) { return chip == Chip::h14 || chip == Chip::h15; }

std::string adviceToSplit(int64_t size, int64_t limit) {
  return fmt::format("split it into at least {} parts", (size - 1) / limit + 1);
}

Answer hasHighRank(const Value& value, const Context&) {
  if (value.rank() <= target::Limits::rank) return {};
  return Problem{fmt::format("{} has rank {}", nameOf(value), value.rank()), target::Limits::rank};
}

Answer hasHighRankInput(const Operation& op, const Context&) {
  const int64_t rank = op.operand("x")->rank();
  if (rank <= linearRank) return {};
  return Problem{fmt::format("linear: 'x' has rank {}", rank), linearRank};
}

/// Names the longest axis that is too long, so that chips with different limits mostly agree.
Answer hasLongAxis(const Value& value, const Context& context) {
  const target::Limits limits = target::limitsOf(context.chip);
  const Shape& shape = value.shape();
  std::optional<int64_t> worst;
  for (int64_t axis = 0; axis < value.rank(); ++axis) {
    const bool isTooLong = shape[axis] > limits.ofAxis(axis, value.rank());
    if (isTooLong && (!worst || shape[axis] > shape[*worst])) worst = axis;
  }
  // A constant is stored in a form of the compiler's choosing.
  if (!worst || context.isConstant(value)) return {};
  const int64_t size = shape[*worst];
  const int64_t limit = limits.ofAxis(*worst, value.rank());
  return Problem{
      .message = fmt::format("{} has {} elements along axis {}", nameOf(value), size, *worst),
      .limit = limit,
      .isDoubtful = context.chip == Chip::h15 && size <= newest.extent,
      .advice = adviceToSplit(size, limit)};
}

Answer hasLongInnerAxis(const Operation& op, const Context& context) {
  const Value& x = *op.operand("x");
  const bool isTransposed = x.rank() > 1 && StaticCall(op).flag("transpose_x");
  const int64_t size = x.shape()[x.rank() - (isTransposed ? 2 : 1)];
  const int64_t limit = target::limitsOf(context.chip).innerSize;
  if (size <= limit || context.isConstant(x) || context.isConstant(*op.operand("y"))) return {};
  return Problem{.message = fmt::format("matmul: two run-time operands share an axis of {}", size),
                 .limit = limit,
                 .isDoubtful = context.chip == Chip::h15 && size <= newest.innerSize,
                 .advice = adviceToSplit(size, limit)};
}

Answer hasWideKernel(const Operation& op, const Context& context) {
  const int64_t width = op.operand("weight")->shape().back();
  const int64_t limit = target::limitsOf(context.chip).kernelWidth;
  if (width <= limit) return {};
  return Problem{.message = fmt::format("conv: the kernel is {} wide", width),
                 .limit = limit,
                 .isDoubtful = isBetweenRecords(context.chip) && width <= disputedKernelWidth};
}

Answer hasTallKernel(const Operation& op, const Context& context) {
  const Value& weight = *op.operand("weight");
  const int64_t height = weight.rank() > 3 ? weight.shape()[weight.rank() - 2] : 1;
  const int64_t limit = target::limitsOf(context.chip).kernelHeight;
  if (height <= limit) return {};
  return Problem{.message = fmt::format("conv: the kernel is {} high", height),
                 .limit = limit,
                 .isDoubtful = isBetweenRecords(context.chip) && height <= newest.kernelHeight};
}

Answer hasWideWindow(const Operation& op, const Context& context) {
  const int64_t width = StaticCall(op).integers("kernel_sizes").back();
  const int64_t limit = target::limitsOf(context.chip).poolWidth;
  if (width <= limit || width == op.operand("x")->shape().back()) return {};
  return Problem{.message = fmt::format("max_pool: the window is {} wide", width),
                 .limit = limit,
                 .isDoubtful = width == disputedPoolWidth};
}

Answer searchesLongAxis(const Operation& op, const Context&) {
  const Value& x = *op.operand("x");
  if (x.rank() == 0) return {};
  const int64_t size = x.shape()[StaticCall(op).axis("axis", x.rank())];
  if (size <= argmaxLength) return {};
  return Problem{fmt::format("{}: the axis has {} elements", op.name(), size), argmaxLength};
}

}  // namespace

Rules sizeRules() {
  return {
      {.code = "ane-rank",
       .topic = Topic::size,
       .severities = alwaysError,
       .meaning = "A tensor has more than five axes.",
       .condition = hasHighRank,
       .confidence = Confidence::independentSources,
       .evidence = "ane-guide, the M6 study and Apple's own guidance agree.",
       .cure = Cure::sometimes,
       .rewrite = "merges axes that the op treats alike"},
      {.code = "ane-linear-rank",
       .topic = Topic::size,
       .severities = alwaysError,
       .meaning = "The input of `linear` has more than four axes.",
       .ops = {Op::linear},
       .condition = hasHighRankInput,
       .confidence = Confidence::oneSource,
       .evidence = "Reported by ane-guide.",
       .cure = Cure::yes,
       .rewrite = "merges the leading axes"},
      {.code = "ane-axis-size",
       .topic = Topic::size,
       .severities = alwaysError,
       .meaning =
           "The depth, height or width of an input or a run-time value is beyond the limit, or its "
           "batch or channels beyond 65536. On h15, a size that h16 takes only warns.",
       .condition = hasLongAxis,
       .limit = &target::Limits::extent,
       .confidence = Confidence::independentSources,
       .evidence =
           "A width of 16385 fails on an M1 (ane-guide), and ane-train and others quote the "
           "same ranges from Apple's message. For h16 and h18, 65536 passes and 65537 "
           "fails (the M6 study). The limit of h15 is a prediction.",
       .cure = Cure::sometimes,
       .rewrite = "splits the ops along that axis"},
      {.code = "ane-inner-size",
       .topic = Topic::size,
       .severities = alwaysError,
       .meaning = "A product of two run-time operands sums over too long an axis. On h15, a size "
                  "that h16 takes only warns.",
       .ops = {Op::matmul},
       .condition = hasLongInnerAxis,
       .limit = &target::Limits::innerSize,
       .confidence = Confidence::independentSources,
       .evidence = "For h16 and h18, 32768 passes and 40000 fails, with a message that compares "
                   "twice the size with 65536 (the M6 study). Older chips stop at their longest "
                   "axis (ane-guide).",
       .cure = Cure::yes,
       .rewrite = "adds up the products of parts"},
      {.code = "ane-kernel-width",
       .topic = Topic::size,
       .severities = alwaysError,
       .meaning = "A convolution's kernel is too wide. On h14 and h15, 14 to 16 only warn.",
       .ops = {Op::conv},
       .condition = hasWideKernel,
       .limit = &target::Limits::kernelWidth,
       .confidence = Confidence::independentSources,
       .evidence =
           "14 fails on an M1 (ane-guide), and 16 for h16 and h18 (the M6 study), where a "
           "16x16 kernel passed validation and then took over 200 s and 11 GB. ane-guide "
           "gives both 13 and 16 for h14 and h15. Nothing is recorded for `conv_transpose`.",
       .cure = Cure::yes,
       .rewrite = "builds it from convolutions with smaller kernels"},
      {.code = "ane-kernel-height",
       .topic = Topic::size,
       .severities = alwaysError,
       .meaning = "A convolution's kernel is too high. On h14 and h15, 30 and 31 only warn.",
       .ops = {Op::conv},
       .condition = hasTallKernel,
       .limit = &target::Limits::kernelHeight,
       .confidence = Confidence::oneSource,
       .evidence = "ane-guide gives 29 for an M1. For h16 and h18, 31 passes and 32 fails (the M6 "
                   "study). Nothing is recorded between them.",
       .cure = Cure::yes,
       .rewrite = "builds it from convolutions with smaller kernels"},
      {.code = "ane-pool-width",
       .topic = Topic::size,
       .severities = errorOn(Chip::h16, Chip::h18) | alwaysWarning,
       .meaning = "The window of `max_pool` is too wide, and is not the input's whole width. A "
                  "width of 32 only warns.",
       .ops = {Op::max_pool},
       .condition = hasWideWindow,
       .limit = &target::Limits::poolWidth,
       .confidence = Confidence::oneSource,
       .evidence = "For h16 and h18, 9 and 13 fail, with a message that allows 1 to 8 or 32, the "
                   "input's width in that test; a height of 9 passes (the M6 study). ane-guide "
                   "reports much wider windows on an M1.",
       .cure = Cure::yes,
       .rewrite = "builds it from narrower pools"},
      {.code = "ane-argmax-size",
       .topic = Topic::size,
       .severities = alwaysError,
       .meaning = "The position of a maximum or minimum is sought among more than 2048 elements.",
       .ops = {Op::reduce_argmax, Op::reduce_argmin},
       .condition = searchesLongAxis,
       .confidence = Confidence::oneSource,
       .evidence = "Reported by ane-guide.",
       .advice = "search in two stages"},
  };
}

}  // namespace milane::passes::rules
