#include "passes/cures/made_up_inputs.h"

#include <cmath>
#include <random>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "ir/schema/op_def.h"
#include "ir/tensor/elements.h"
#include "passes/analysis/scores.h"
#include "passes/rewrite/match.h"
#include "passes/verify/seeded_inputs.h"

namespace milane::passes {
namespace {

/// What the ops near an input say of it.
struct Uses {
  /// Of the smallest table that it is an index into.
  int64_t rows = INT64_MAX;
  /// It is tested for zero, or subtracted from 1.
  bool isFlag = false;
  /// It is divided by 100 or more.
  bool isPixels = false;

  void follow(const Value& value, int depth) {
    for (const Operand& use : value.uses()) {
      const Operation& op = use.user();
      if (!op.def() || op.resultCount() == 0 || depth == 0) continue;
      const Value* other = op.operand(use.param == "x" ? "y" : "x");
      const double number = other && other->rank() <= 4 && elementCount(other->shape()) <= 4 &&
                                    other->constant() && isFloat(other->dtype())
                                ? std::abs(Elements<double>(*other->constant())[0])
                                : NAN;
      if (use.param == "indices") {
        const Value* axis = op.operand("axis");
        const Value* table = op.is(Op::gather) ? op.operand("x") : nullptr;
        const auto place = static_cast<int64_t>(axis ? uniformValue(*axis).value_or(0) : 0);
        if (table && table->rank() > 0)
          rows = std::min(rows, table->shape()[(place + table->rank()) % table->rank()]);
        continue;
      }
      isFlag |= (op.is(Op::cast) && op.result()->dtype() == boolean) ||
                (op.is(Op::sub) && use.param == "y" && number == 1) ||
                (op.is(Op::equal) && uniformValue(*other) == 0);
      isPixels |= (op.is(Op::mul) && number > 0.002 && number < 0.02) ||
                  (op.is(Op::real_div) && number >= 50 && number <= 256);
      const bool passes =
          op.def()->movesElements || op.is(Op::cast) ||
          ((op.is(Op::add) || op.is(Op::sub) || op.is(Op::clip)) && (!other || other->constant()));
      if (passes && op.result()->dtype() != boolean) follow(*op.result(), depth - 1);
    }
  }
};

/// A sum of twelve even draws, which unlike the library's distributions is the same everywhere.
double normal(std::mt19937& random) {
  double sum = -6;
  for (int i = 0; i < 12; ++i) sum += std::ldexp(random(), -32);
  return sum;
}

Tensor madeUp(const Port& port, const Value& input, bool isScore, std::uint32_t seed,
              Caution caution) {
  if (port.isState) return Tensor::zeros(port.dtype, port.shape);
  if (port.dtype == DType::string) return seededTensor(port.dtype, port.shape, seed);
  Uses uses;
  uses.follow(input, 8);
  const bool isIndex = uses.rows != INT64_MAX && uses.rows > 0;
  const bool isMask = llvm::StringRef(port.name).contains_insensitive("mask");
  const bool isFlag =
      !isIndex && (port.dtype == boolean || (uses.isFlag && (isMask || !isFloat(port.dtype))) ||
                   (isMask && !isScore));
  const int64_t width = port.shape.empty() ? 1 : port.shape.back();
  const int64_t count =
      isIndex && caution == Caution::none ? uses.rows : std::min<int64_t>(uses.rows, 4);
  std::mt19937 random(seed);
  Buffer<double> values(port.shape);
  for (int64_t i = 0; i < values.size(); ++i) {
    double& value = values[i];
    if (isFlag) {
      value = i % width < width - width / 4 ? 1 : 0;  // The last quarter is padding.
    } else if (isMask) {
      value = 0;
    } else if (port.dtype == DType::uint8 && !isIndex) {
      value = static_cast<double>(random() % 256);
    } else if (isIndex || !isFloat(port.dtype)) {
      // The tokens that mark a start or an end are among the first or the last, and are often the
      // ones with the largest values.
      const int64_t special[] = {count - 1, 0, 1, 2};
      const int64_t drawn =
          i % 4 == 1 && i < 16 ? special[i / 4] % count : static_cast<int64_t>(random() % count);
      value = caution >= Caution::timid ? caution == Caution::timid : static_cast<double>(drawn);
    } else if (caution >= Caution::timid || (uses.isPixels && port.shape.size() >= 3)) {
      value = std::ldexp(random() + 0.5, -32) * (caution >= Caution::timid ? 1 : 255);
    } else {
      value = normal(random);
      // In a picture, each pixel is much like those to its left and above it.
      if (port.shape.size() == 4 && port.shape[1] <= 4 && i % width > 0 && i >= width) {
        value = (values[i - 1] + values[i - width]) * 0.48 + value * 0.45;
      }
      if (caution == Caution::positive) value = std::abs(value);
    }
  }
  return values.finish().to(port.dtype);
}

}  // namespace

Tensors madeUpInputs(const Function& function, std::span<const Port> ports, std::uint32_t seed,
                     Caution caution) {
  const ValueSet scores = scoresOf(function.body);
  Tensors inputs;
  for (const Port& port : ports) {
    const Value& input =
        *llvm::find_if(function.body.params(), [&](const Value& v) { return v.name == port.name; });
    inputs[port.name] =
        madeUp(port, input, scores.contains(&input), seed * 1000 + inputs.size(), caution);
  }
  return inputs;
}

}  // namespace milane::passes
