#include "passes/compress/weight_table.h"

#include "ir/eval/known_values.h"
#include "ir/tensor/deferred.h"
#include "ir/tensor/elements.h"
#include "passes/analysis/ranges/extent.h"
#include "passes/rewrite/weights.h"

namespace milane::passes {
namespace {

using namespace ir;

/// As in coremltools. Below it, there is next to nothing to save.
constexpr int64_t fewestElements = 2048;

Shape outputsFirst(int64_t rank, int64_t outputAxis) {
  Shape order = iota(rank);
  std::swap(order[0], order[outputAxis]);
  return order;
}

/// A matrix that a formula made has to be exact: a mask, a choice of rows, an interpolation, a bank
/// of filters, or a table of sines or cosines. A few of its rows tell.
bool isLearned(const Tensor& tensor, const Extent& extent) {
  constexpr double maskSize = 1e4;
  if (extent.hasInfinity || extent.hasNan || extent.largest >= maskSize) return false;
  constexpr int64_t sampledRows = 16;
  const int64_t rows = tensor.shape()[0], count = std::min(rows, sampledRows);
  Window sample = Window::whole(tensor.shape());
  sample.shape[0] = count;
  sample.strides[0] *= rows / count;
  std::vector<float> values = extract(tensor, sample).values<float>();
  const bool startsAsWaves =
      extent.largest > 0.99 && extent.largest <= 1 &&
      std::all_of(values.begin(), values.begin() + std::ssize(values) / count,
                  [](float v) { return v == 0 || v == 1; });
  // The first row of a windowed Fourier basis is its window.
  const std::size_t length = values.size() / count;
  bool isWindowed = true;
  for (std::size_t i = 0; i < values.size(); ++i)
    isWindowed &= std::abs(values[i]) <= 1.01F * values[i % length] + 1e-7F;
  const bool isNearlyEmpty = std::ranges::count(values, 0.0F) * 10 > std::ssize(values) * 9;
  std::set<float> distinct;
  for (std::size_t i = 0; i < values.size() && distinct.size() < 4; ++i) distinct.insert(values[i]);
  return !startsAsWaves && !isWindowed && !isNearlyEmpty && distinct.size() == 4;
}

}  // namespace

std::vector<WeightUse> weightUsesOf(Operation& op) try {
  std::vector<WeightUse> uses;
  if (!op.def() || op.opset || op.pin) return uses;
  for (Operand& operand : op.operands()) {
    const Tensor* tensor = operand.value()->constant();
    if (!tensor || !floats.contains(tensor->dtype()) || tensor->size() < fewestElements ||
        operand.value()->rank() < 2)
      continue;
    const StaticCall call(op);
    const bool isMatrix = operand.value()->rank() == 2;
    if (op.is(Op::linear)) {
      if (operand.param == "weight")
        uses.push_back({&operand, 0, op.operand("x"), op.operand("x")->rank() - 1});
    } else if (op.isAmong({Op::conv, Op::conv_transpose}) && operand.param == "weight") {
      const bool isWhole = call.integer("groups") == 1;
      if (isWhole || op.is(Op::conv))
        uses.push_back({&operand, op.is(Op::conv) ? 0 : 1, isWhole ? op.operand("x") : nullptr, 1});
    } else if (op.is(Op::matmul) && isMatrix) {
      const bool isLeft = operand.param == "x";
      const bool sumsOverLast[] = {!call.flag("transpose_x"), call.flag("transpose_y")};
      const Value* other = op.operand(isLeft ? "y" : "x");
      uses.push_back(
          {&operand, sumsOverLast[isLeft ? 0 : 1] ? 0 : 1, other,
           std::max<int64_t>(other->rank() - (sumsOverLast[isLeft ? 1 : 0] ? 1 : 2), 0)});
    } else if (op.is(Op::gather) && isMatrix) {
      if (operand.param == "x" && call.axis("axis", 2) == 0) uses.push_back({&operand});
    } else if (op.isAmong({Op::rnn, Op::gru, Op::lstm}) && operand.param.starts_with("weight")) {
      uses.push_back({&operand});
    }
  }
  return uses;
} catch (const NotKnown&) {
  return {};
}

Weight* WeightTable::find(const WeightUse& use, bool adds) {
  const Tensor& stored = *use.operand->value()->constant();
  const auto [known, isNew] = byIdentity_.try_emplace(
      {identityOf(stored), stored.dtype(), stored.shape(), use.outputAxis}, stored, nullptr);
  Weight*& weight = known->second.second;
  if (!isNew) return weight;
  Tensor tensor = defer(stored);
  if (use.outputAxis != 0)
    tensor = transposed(tensor, outputsFirst(rankOf(stored.shape()), use.outputAxis));
  const Extent extent = extentOf(stored);
  if (!isLearned(tensor, extent)) return nullptr;
  // An embedding may be fp16 and its tied head fp32, so weights are compared as fp16 if it holds
  // them.
  const Tensor& twin = pool_.intern(tensor.to(extent.largest >= 0x1p-10 ? fp16 : fp32));
  Weight*& same = byElements_[{&twin, {tensor.shape()[0], tensor.shape()[1]}}];
  if (!same && adds) same = &weights.emplace_back(Weight{tensor, use.operand->value()->name});
  return weight = same;
}

void WeightTable::add(Function& function) {
  function.body.walk([&](Operation& op) {
    for (const WeightUse& use : weightUsesOf(op)) {
      Weight* weight = find(use, true);
      if (!weight) continue;
      if (weight->name.empty()) weight->name = op.result()->name;
      weight->aliases.insert({op.name(), op.result()->name, use.operand->value()->name});
      weight->isEmbedding |= op.is(Op::gather);
      weight->opset = std::min(weight->opset, function.opset);
    }
  });
}

void WeightTable::apply(Function& function) {
  std::vector<WeightUse> uses;
  function.body.walk([&](Operation& op) { llvm::append_range(uses, weightUsesOf(op)); });
  OpBuilder builder(function.opset, function.body.terminator());
  std::map<std::tuple<const Weight*, const Block*, DType, Shape>, Value*> built;
  for (const WeightUse& use : uses) {
    const Weight* weight = find(use);
    if (!weight || !weight->chosen()) continue;
    Operation& op = use.operand->user();
    Value& old = *use.operand->value();
    const Shape order = outputsFirst(old.rank(), use.outputAxis),
                shape = permuted(old.shape(), order);
    builder.moveBefore(op);
    Value*& shared = built[{weight, op.parent(), old.dtype(), shape}];
    if (!shared) {
      shared = weight->chosen()->build({old.dtype(), shape}, builder);
      shared->name =
          old.name.empty() ? "" : old.name + "_" + std::string(toString(weight->chosen()->form));
    }
    Value* value = shared;
    if (use.outputAxis != 0 && op.is(Op::matmul)) {
      op.setOperand("transpose_" + use.operand->param,
                    builder.constant(scalarTensor(boolean, use.operand->param == "y")));
      op.setOperand(op.operand("x") == &old ? "x" : "y", value);
      continue;
    }
    if (use.outputAxis != 0)
      value = rearrange(*value, {Shape(shape.size()), shape, order}, builder);
    use.operand->set(value);
  }
}

}  // namespace milane::passes
