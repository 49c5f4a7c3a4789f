#include "harness/random/draft.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>

namespace milane::test::random {
namespace {

using namespace ir;

constexpr int64_t mostInputs = 5;
constexpr int64_t mostOutputs = 5;
constexpr int64_t largestInput = 96;
constexpr int64_t largestResult = 400;

bool fitsLimits(const Value& value) {
  const int64_t count = elementCount(value.shape());
  return count >= 1 && count <= largestResult && value.rank() <= 5;
}

}  // namespace

Draft::Draft(Function& function, Dice dice)
    : Dice(dice),
      OpBuilder(function.opset, function.body.terminator()),
      body_(function.body),
      name_(function.name),
      conditioning_(*this),
      floatType_(pick({fp16, fp32, fp32})),
      mixesFloats_(chance(25)),
      favouriteSize_(between(2, 4)) {
  for (int64_t count = between(1, 2); count > 0; --count) {
    const DType dtype = floatType();
    addInput(dtype, shape(pick({0, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5})));
  }
}

Value* Draft::addInput(DType dtype, const Shape& shape) {
  Value* input = body_.addParam(fmt::format("in{}", inputs_.size()), {dtype, shape});
  do {
    conditioning_.bind(*input, inputs_[input->name] = tensor(dtype, shape, -2, 2));
  } while (!conditioning_.isSound(*input));
  // Before the newest value, which stays the likeliest operand.
  pool_.insert(pool_.end() - !pool_.empty(), input);
  return input;
}

Value* Draft::input(const Tensor& tensor) {
  Value* input = body_.addParam(fmt::format("in{}", inputs_.size()), Type::of(tensor));
  conditioning_.bind(*input, inputs_[input->name] = tensor);
  return input;
}

Value* Draft::stateFor(const Value& x) {
  if (opset() < Opset::ios18 || x.rank() == 0) return nullptr;
  const Type type = Type::state(x.type);
  for (Value& state : body_.params()) {
    if (state.type == type && chance(70)) return &state;
  }
  if (std::ssize(inputs_) > mostInputs) return nullptr;
  Value* state = body_.addParam(fmt::format("{}_state{}", name_, inputs_.size()), type);
  conditioning_.bind(*state, inputs_[state->name] = tensor(x.dtype(), x.shape(), -2, 2));
  return state;
}

void Draft::attempt(Value* (*recipe)(Draft&)) {
  Operation* last = body_.begin() == body_.end() ? nullptr : &*body_.rbegin();
  const auto added = [&] {
    return llvm::to_vector(llvm::make_pointer_range(
        llvm::make_range(last ? std::next(last->getIterator()) : body_.begin(), body_.end())));
  };
  const bool neededMeasuring = needsMeasuring;
  try {
    const Value* result = recipe(*this);
    if (result && admit(added(), *result)) return;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the opset or the operands did not suit.
  }
  needsMeasuring = neededMeasuring;
  const auto rejected = added();
  for (Operation* op : llvm::reverse(rejected)) body_.remove(*op);
}

bool Draft::admit(llvm::ArrayRef<Operation*> ops, const Value& result) {
  const int64_t count =
      llvm::count_if(ops, [](const Operation* op) { return !op->is(Op::const_); });
  if (count == 0 || opCount_ + count > mostOps) return false;
  for (const Operation* op : ops) {
    if (op->is(Op::const_)) continue;
    if (!llvm::all_of(op->results(), fitsLimits) || !conditioning_.run(*op)) return false;
  }
  if (!conditioning_.isSound(result)) return false;

  opCount_ += count;
  for (Operation* op : ops) {
    if (op->is(Op::const_)) {
      if (op->result()->isUnused()) body_.remove(*op);
      continue;
    }
    for (Value& value : op->results()) {
      // What is inside an idiom gets a second use at times, which a fusion has to allow for.
      const bool isOffered = op == result.producer() || chance(10);
      if (isOffered && conditioning_.isSound(value)) pool_.push_back(&value);
    }
  }
  return true;
}

std::vector<Value*> Draft::chooseOutputs() {
  std::vector<Value*> outputs;
  for (Value* value : llvm::reverse(pool_)) {
    const bool isLoose = value->isUnused() && value->producer();
    if ((isLoose || chance(4) || outputs.empty()) && std::ssize(outputs) < mostOutputs) {
      outputs.push_back(value);
    }
  }
  if (chance(3)) outputs.push_back(outputs.front());
  return outputs;
}

Value* Draft::existing(llvm::function_ref<bool(const Value&)> suits) {
  std::vector<Value*> candidates;
  for (Value* value : pool_) {
    if (suits(*value)) candidates.push_back(value);
  }
  if (candidates.empty()) return nullptr;
  if (chance(70)) return candidates.back();
  const auto loose = std::ranges::find_if(candidates, &Value::isUnused);
  return loose != candidates.end() && chance(50) ? *loose : pick(candidates);
}

Value* Draft::any() {
  return chance(2) ? real() : existing([](const Value&) { return true; });
}

Value* Draft::real() {
  Value* x = existing([](const Value& value) { return isFloat(value.dtype()); });
  return chance(2) ? noise(x->dtype(), x->shape()) : x;
}

Value* Draft::real(int64_t leastRank, int64_t mostRank) {
  Value* x = real();
  if (x->rank() >= leastRank && x->rank() <= mostRank) return x;
  return reshape(x, factored(elementCount(x->shape()), between(leastRank, mostRank)));
}

Value* Draft::variable(DType dtype, const Shape& shape) {
  std::vector<Value*> candidates;
  for (Value* value : pool_) {
    if (value->dtype() == dtype && value->shape() == shape) candidates.push_back(value);
  }
  if (!candidates.empty() && chance(std::ssize(candidates) > 1 ? 95 : 50)) return pick(candidates);
  const bool mayBeInput = isFloat(dtype) || dtype == int32 || dtype == boolean;
  if (mayBeInput && std::ssize(inputs_) < mostInputs) return addInput(dtype, shape);
  return noise(dtype, shape);
}

Tensor Draft::tensor(DType dtype, const Shape& shape, double low, double high) {
  Buffer<double> values(shape);
  for (double& value : values) {
    if (dtype == boolean) {
      value = chance(50);
    } else if (isFloat(dtype)) {
      value = uniform(low, high);
    } else {
      const double least = std::max(low, lowestValue(dtype));
      value = static_cast<double>(between(static_cast<int64_t>(least), static_cast<int64_t>(high)));
    }
  }
  return values.finish().to(dtype);
}

Value* Draft::noise(DType dtype, const Shape& shape, double low, double high) {
  return constant(tensor(dtype, shape, low, high));
}

Value* Draft::scalar(const Value* like, double value) {
  return constant(scalarTensor(like->dtype(), value));
}

Value* Draft::weight(DType dtype, const Shape& shape, double bound) {
  const bool compresses = opset() >= Opset::ios16 && !shape.empty() && chance(25);
  Value* stored = compresses ? compressed(dtype, shape, bound) : noise(dtype, shape, -bound, bound);
  if (shape.empty() || chance(90)) return stored;
  return unary(pick({Op::reverse, Op::tanh, Op::sin}), stored);
}

Value* Draft::compressed(DType dtype, const Shape& shape, double bound) {
  const int64_t rank = rankOf(shape);
  const int64_t count = elementCount(shape);
  const bool isModern = opset() >= Opset::ios18;
  const Tensor sizes = intsTensor(shape).to(DType::uint32);
  const int64_t form = below(7);
  if (form == 0 && dtype == fp32 && !isAllFp32()) {
    return create(Op::constexpr_cast,
                  {{"source_val", tensor(fp16, shape, -bound, bound)}, {"output_dtype", "fp32"}});
  }
  if (form == 1) {
    const Tensor mask = tensor(boolean, shape);
    const int64_t kept = std::ranges::count(mask.values<int>(), 1);
    if (kept == 0) return noise(dtype, shape, -bound, bound);
    const Tensor bits = mask.to(DType::uint1);
    const auto bytes = Tensor::view(DType::uint8, {std::ssize(bits.bytes())}, bits.bytes(),
                                    std::make_shared<Tensor>(bits));
    return create(Op::constexpr_sparse_to_dense,
                  {{"nonzero_data", tensor(dtype, {kept}, -bound, bound)},
                   {"mask", isModern ? bits : bytes},
                   {"shape", isModern ? nullptr : constant(sizes)}});
  }
  if (form <= 3 && !isModern) {
    return create(Op::constexpr_lut_to_dense,
                  {{"indices", tensor(DType::uint8, {(count + 3) / 4}, 0, 255)},
                   {"lut", tensor(dtype, {4}, -bound, bound)},
                   {"shape", sizes}});
  }
  Shape blocks = shape;
  for (int64_t& size : blocks) size = factored(size, 2)[0];
  if (form <= 3) {
    blocks.insert(blocks.end(), {4, 1});
    return create(Op::constexpr_lut_to_dense, {{"indices", tensor(DType::uint2, shape, 0, 3)},
                                               {"lut", tensor(dtype, blocks, -bound, bound)}});
  }
  if (isModern && chance(70)) {
    const DType stored = pick({DType::int4, DType::int8});
    return create(Op::constexpr_blockwise_shift_scale,
                  {{"data", tensor(stored, shape, -7, 7)},
                   {"scale", tensor(dtype, blocks, bound / 16, bound / 7)},
                   {"offset", maybe(noise(stored, blocks, -2, 2))}});
  }
  const int64_t axis = below(rank);
  const Shape along = chance(70) ? Shape{shape[axis]} : Shape{};
  return create(Op::constexpr_affine_dequantize,
                {{"quantized_data", tensor(DType::int8, shape, -100, 100)},
                 {"zero_point", tensor(DType::int8, along, -20, 20)},
                 {"scale", tensor(dtype, along, bound / 200, bound / 100)},
                 {"axis", axis}});
}

int64_t Draft::size() { return chance(45) ? favouriteSize_ : pick({1, 1, 1, 2, 2, 3, 4, 5, 6, 8}); }

Shape Draft::shape(int64_t rank) {
  Shape sizes(rank);
  do {
    for (int64_t& each : sizes) each = size();
  } while (elementCount(sizes) > largestInput);
  return sizes;
}

Shape Draft::factored(int64_t count, int64_t rank) {
  Shape sizes(rank, 1);
  for (int64_t factor = 2; count > 1; ++factor) {
    for (; count % factor == 0; count /= factor) sizes[below(rank)] *= factor;
  }
  return sizes;
}

Shape Draft::narrowed(Shape full) {
  if (full.empty() || chance(15)) return full;
  const int64_t kept = below(rankOf(full));
  const int others = pick({0, 0, 50});
  for (int64_t axis = 0; axis < rankOf(full); ++axis) {
    if (axis != kept && !chance(others)) full[axis] = 1;
  }
  if (chance(50)) full.erase(full.begin(), full.begin() + between(0, kept));
  return full;
}

Shape Draft::spelled(Shape axes, int64_t rank) {
  for (int64_t& axis : axes) axis = spelled(axis, rank);
  return axes;
}

Shape Draft::someAxes(int64_t rank) {
  if (chance(25)) return {rank - 1};
  Shape axes = shuffled(iota(rank));
  axes.resize(chance(50) ? 1 : between(1, rank));
  std::ranges::sort(axes);
  return axes;
}

NamedArgument Draft::setting(std::string_view param, Setting value, bool isDefault) {
  if (isDefault && chance(50)) return {param, static_cast<Value*>(nullptr)};
  return {param, std::move(value)};
}

Value* Draft::commuted(Op op, Value* x, Value* y) {
  return chance(50) ? binary(op, x, y) : binary(op, y, x);
}

}  // namespace milane::test::random
