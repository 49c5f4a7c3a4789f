#include "passes/verify/seeded_inputs.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "ir/elements.h"
#include "ir/interpreter.h"
#include "ir/ports.h"

namespace milane::passes {

Tensor seededTensor(DType dtype, const Shape& shape, std::uint32_t seed, int highest) {
  if (dtype == DType::string) {
    return ir::stringTensor(shape, std::vector<std::string>(ir::checkedElementCount(shape)));
  }
  std::mt19937 random(seed);
  ir::Buffer<double> values(shape);
  for (double& value : values) {
    value = ir::isFloat(dtype)
                ? std::ldexp(random(), -31) - 1
                : static_cast<double>(random() % (dtype == boolean ? 2 : highest + 1));
  }
  return values.finish().to(dtype);
}

Tensors seededInputs(std::span<const Port> ports, std::uint32_t seed, int highest) {
  Tensors inputs;
  for (const Port& port : ports) {
    Shape shape = port.shape;
    std::ranges::replace(shape, unknownSize, 3);
    inputs[port.name] = seededTensor(port.dtype, shape, seed++, highest);
  }
  return inputs;
}

Tensors completedInputs(const ir::Function& function, const Tensors& given) {
  const ir::Interpreter interpreter(function);
  // An integer is often an index, whose range is not declared, so smaller ones are tried in turn.
  for (int highest = 3;; highest /= 2) {
    Tensors inputs = seededInputs(ir::inputPorts(function), 1, highest);
    bool isSeeded = false;
    for (auto& [name, tensor] : inputs) {
      if (given.contains(name)) tensor = given.at(name);
      isSeeded |= !given.contains(name);
    }
    if (!isSeeded) return inputs;
    try {
      interpreter.run(inputs);
      return inputs;
    } catch (const Error& error) {
      if (highest > 0) continue;
      std::vector<Diagnostic> diagnostics = error.diagnostics();
      std::string& fix = diagnostics.back().fix;
      if (fix.empty()) fix = "this run was on seeded inputs; give real ones with --inputs";
      throw Error(std::move(diagnostics));
    }
  }
}

}  // namespace milane::passes
