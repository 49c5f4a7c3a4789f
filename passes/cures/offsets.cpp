// A softmax sees only the differences within a row. fp16 has steps of 16 at 18,000, so a large part
// that is common to the row rounds those differences away.
#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "ir/tensor/deferred.h"
#include "ir/tensor/kernels/map.h"
#include "ir/tensor/kernels/reduction.h"
#include "passes/analysis/scores.h"
#include "passes/cures/cures.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/expression.h"
#include "passes/rewrite/match.h"

namespace milane::passes {
namespace {

/// A smaller bias costs too few digits to be worth a line of the report.
constexpr double leastBias = 4;
/// Scores of this typical size are mostly a common part, or their softmax would pick one key.
constexpr double leastScore = 8;

/// The axis of `y` that runs over the keys, if `op` gives attention's scores.
std::optional<int64_t> keyAxisOf(const Operation& op) {
  if (!op.is(Op::matmul) || !hasAneOperands(op) || op.operand("y")->rank() < 2 ||
      !ignoresRowOffsets(*op.result())) {
    return std::nullopt;
  }
  return op.operand("y")->rank() - (StaticCall(op).flag("transpose_y") ? 2 : 1);
}

/// The values from the result of a `linear` to `keys`, if each has one use and only moves or scales
/// the one before it. Otherwise empty.
Values pathTo(Value* keys) {
  Values path;
  for (Value* value = keys; value->hasOneUse() && value->producer();
       value = value->producer()->operand("x")) {
    const Operation& op = *value->producer();
    path.insert(path.begin(), value);
    if (!op.def() || !hasAneOperands(op)) break;
    if (op.is(Op::linear)) return path;
    const bool scales = op.is(Op::mul) && uniformValue(*op.operand("y")) &&
                        op.operand("x")->shape() == value->shape();
    if (!op.operand("x") || !(scales || op.is(Op::cast) || op.def()->movesElements)) break;
  }
  return {};
}

/// Which channels of the layer give the keys, if each gives the same feature of every key and
/// nothing else. Otherwise empty.
std::vector<bool> channelsOfKeys(const Values& path, int64_t keyAxis) {
  const int64_t count = path[0]->shape().back();
  Tensor channels = broadcastTo(intsTensor(iota(count)), path[0]->shape());
  std::vector<bool> isKey(count), isOther(count);
  for (std::size_t i = 1; i < path.size(); ++i) {
    const Operation& op = *path[i]->producer();
    if (!op.def()->movesElements) continue;
    const Data parts = evaluateOn(op, *path[i - 1], channels);
    for (const auto& [result, part] : llvm::zip(op.results(), parts)) {
      if (&result == path[i]) {
        channels = std::get<Tensor>(part);
      } else {
        for (const int32_t channel : Elements<int32_t>(std::get<Tensor>(part)))
          isOther[channel] = true;
      }
    }
  }
  const Tensor first = extract(channels, Window::whole(channels.shape()).slice(keyAxis, 0, 1));
  if (broadcastTo(first, channels.shape()) != channels) return {};
  for (const int32_t channel : Elements<int32_t>(first)) {
    if (isOther[channel]) return {};
    isKey[channel] = true;
  }
  return isKey;
}

void dropKeyBias(const Patient& patient, const Operation& scores, int64_t keyAxis,
                 OpBuilder& builder) {
  const Values path = pathTo(scores.operand("y"));
  const Value* bias = path.empty() ? nullptr : path[0]->producer()->operand("bias");
  if (!bias || !bias->constant() || extentOf(*bias->constant()).largest < leastBias) return;
  const std::vector<bool> isKey = channelsOfKeys(path, keyAxis);
  std::vector<float> offsets = bias->constant()->values<float>();
  float largest = 0;
  for (std::size_t i = 0; i < isKey.size(); ++i) {
    if (isKey[i]) largest = std::max(largest, std::abs(std::exchange(offsets[i], 0)));
  }
  if (largest < leastBias) return;
  Operation& layer = *path[0]->producer();
  builder.moveBefore(layer);
  layer.setOperand("bias", builder.constant(Tensor(bias->shape(), offsets).to(bias->dtype())));
  patient.note(*path[0], "dropped the bias of the keys, which their softmax ignores");
}

void centreLogits(const Patient& patient, Operation& layer, OpBuilder& builder) {
  builder.moveBefore(layer);
  bool hasChanged = false;
  for (const std::string_view param : {"weight", "bias"}) {
    const Value* value = layer.operand(param);
    if (!value || !value->constant() || !isFloat(value->dtype())) continue;
    const Tensor old = evaluated(*value->constant());
    // A bias may hold a mask, whose mean would carry the logits that count far from zero.
    const bool isBias = param == "bias";
    const Tensor centre = isBias ? scalarTensor(fp32, std::ranges::max(old.values<float>()))
                                 : mean(old, Shape{0}).to(fp32);
    const double least = isBias ? leastBias : extentOf(old).typical * 0.7;
    if (!(extentOf(centre).typical > least)) continue;
    const Tensor centred = zipElements<float>(old, centre, old.shape(), std::minus());
    layer.setOperand(param, builder.constant(centred.to(old.dtype()), value->name));
    hasChanged = true;
  }
  if (hasChanged) patient.note(*layer.result(), "centred logits that only a softmax reads");
}

}  // namespace

void dropCommonOffsets(Patient& patient) {
  OpBuilder builder(patient.function.opset, patient.function.body.terminator());
  for (Operation& op : patient.function.body) {
    if (const auto keyAxis = keyAxisOf(op)) dropKeyBias(patient, op, *keyAxis, builder);
    if (op.is(Op::linear) && hasAneOperands(op) && ignoresRowOffsets(*op.result())) {
      centreLogits(patient, op, builder);
    }
  }
}

void centreKeys(Patient& patient) {
  OpBuilder builder(patient.function.opset, patient.function.body.terminator());
  for (Operation& op : patient.function.body) {
    const auto keyAxis = keyAxisOf(op);
    if (!keyAxis || patient.extents.lookup(op.result()).typical < leastScore) continue;
    builder.moveBefore(op);
    Value* keys = op.operand("y");
    const Expression centre = reduced(Op::reduce_mean, keys, {*keyAxis});
    op.setOperand("y", (keys - centre).build(builder));
    patient.note(*op.result(), "took their mean out of the keys, which the softmax ignores");
  }
}

}  // namespace milane::passes
