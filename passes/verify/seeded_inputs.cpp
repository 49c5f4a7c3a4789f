#include "passes/verify/seeded_inputs.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "ir/ports.h"
#include "ir/tensor/elements.h"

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

Tensors runOnSeededInputs(std::span<const Port> ports, const Tensors& given, AbsentStates states,
                          const Location& location, llvm::function_ref<void(const Tensors&)> run) {
  Tensors taken;
  std::vector<Port> absent;
  for (const Port& port : ports) {
    if (const auto input = given.find(port.name); input != given.end()) {
      taken.insert(*input);
    } else if (!port.isState || states == AbsentStates::seeded) {
      absent.push_back(port);
    }
  }
  // An integer is often an index, whose range is not declared, so smaller ones are tried in turn.
  for (int highest = 3;; highest /= 2) {
    Tensors inputs = seededInputs(absent, 1, highest);
    inputs.insert(taken.begin(), taken.end());
    inputs = ir::conformInputs(ports, inputs, location);
    try {
      run(inputs);
      return inputs;
    } catch (const DeviceError&) {
      throw;
    } catch (const Error& error) {
      if (absent.empty()) throw;
      if (highest > 0) continue;
      std::vector<Diagnostic> diagnostics = error.diagnostics();
      std::string& fix = diagnostics.back().fix;
      if (fix.empty()) fix = "this run was on seeded inputs; give real ones with --inputs";
      throw Error(std::move(diagnostics));
    }
  }
}

}  // namespace milane::passes
