#include "fuzz/harness/rehearsal.h"

#include <algorithm>

#include "harness/checks.h"
#include "ir/eval/interpreter.h"
#include "ir/ports.h"

namespace milane::fuzz {
namespace {

using namespace ir;

constexpr int64_t mostElements = 2048;
constexpr int mostSteps = 200;

struct TooCostly {};

/// An empty axis counts as 1, since a kernel may still loop over the others.
void requireSmall(Shape shape) {
  for (int64_t& size : shape) size = std::max<int64_t>(size, 1);
  if (elementCount(shape) > mostElements) throw TooCostly{};
}

/// Infers each op's results before it computes them.
class Rehearsal : public Arithmetic {
 public:
  void enter(const Block& /*block*/) override { takeStep(); }

  Data evaluate(Call& call) override {
    takeStep();
    for (const Operand& operand : call.op().operands()) {
      if (const Tensor* constant = operand.value()->constant()) requireSmall(constant->shape());
    }
    for (const Type& type : call.infer()) {
      requireSmall(type.shape);
      if (type.kind() != TypeKind::list) continue;
      // A list's type does not say how long it grows.
      for (const char* param : {"init_length", "index", "indices"}) {
        if (!call.has(param)) continue;
        for (const int64_t length : call.integers(param)) requireSmall({length});
      }
    }
    return call.evaluate();
  }

 private:
  void takeStep() {
    if (++steps_ > mostSteps) throw TooCostly{};
  }

  int steps_ = 0;
};

}  // namespace

std::optional<Tensors> cheapInputs(const Function& function) try {
  const std::vector<Port> ports = inputPorts(function);
  for (Port port : ports) {
    std::ranges::replace(port.shape, unknownSize, 3);
    requireSmall(port.shape);
  }
  Tensors inputs = test::seededInputs(ports);
  try {
    Rehearsal rehearsal;
    Interpreter(function).run(inputs, rehearsal);
  } catch (const Error&) {
    return inputs;  // The interpreter stops at the same op.
  }
  return inputs;
} catch (const TooCostly&) {
  return std::nullopt;
}

}  // namespace milane::fuzz
