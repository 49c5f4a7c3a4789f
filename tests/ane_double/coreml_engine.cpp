// The double's `.mlmodelc` is a `coremldata.bin` and a copy of the package. It also loads Apple's
// form, which has a `model.mil` in place of the package.
#include "coreml_engine.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include "census.h"
#include "coreml_structure.h"
#include "faults.h"
#include "ir/eval/interpreter.h"
#include "ir/ports.h"
#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/strided.h"
#include "milane/read.h"
#include "refusals.h"
#include "target/sim/chip_arithmetic.h"

namespace milane::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* coreMlMarker = "coremldata.bin";
constexpr const char* innerPackage = "source.mlpackage";

constexpr std::pair<long, DType> multiArrayTypes[] = {{coreMlFloat16, fp16},
                                                      {coreMlFloat32, fp32},
                                                      {coreMlDouble, DType::fp64},
                                                      {coreMlInt8, DType::int8},
                                                      {coreMlInt32, int32}};

/// 0 if no array has such elements.
long multiArrayCode(DType dtype) {
  const auto* type = std::ranges::find(multiArrayTypes, dtype, &std::pair<long, DType>::second);
  return type == std::end(multiArrayTypes) ? 0 : type->first;
}

DType elementsOf(const CoreMlArray& array) {
  return std::ranges::find(multiArrayTypes, array.type, &std::pair<long, DType>::first)->second;
}

ir::Window windowOf(const CoreMlArray& array) {
  return {{array.shape, array.shape + array.rank}, {array.strides, array.strides + array.rank}};
}

Shape withAnAxis(const Shape& shape) { return shape.empty() ? Shape{1} : shape; }

const char* lasting(std::string text) {
  thread_local std::string kept;
  kept = std::move(text);
  return kept.c_str();
}

template <class Action>
const char* problemOf(const Action& action) {
  try {
    action();
    return nullptr;
  } catch (const std::exception& problem) {
    return lasting(problem.what());
  }
}

void rejectIf(bool rejected, const std::string& reason) {
  if (rejected) throw std::runtime_error(reason);
}

void validateFeature(const ir::Value& port) {
  if (port.type.kind() == ir::TypeKind::state) {
    rejectIf((port.dtype() != fp16 && port.dtype() != DType::int8) || !ir::isStatic(port.shape()),
             fmt::format("the state '{}' must be fp16 or int8, of a fixed shape", port.name));
  } else {
    rejectIf(!port.type.isTensor() || multiArrayCode(port.dtype()) == 0,
             fmt::format("the feature '{}' has the invalid type {}", port.name, port.type));
  }
}

void validateInterface(const ir::Function& function) {
  rejectIf(function.body.paramCount() == 0 && function.opset < ir::Opset::ios18,
           "empty input is only valid from specification version 9");
  for (const ir::Value& input : function.body.params()) validateFeature(input);
  for (const ir::Operand& output : function.body.outputs()) validateFeature(*output.value());
}

const ir::Function& chosenFunction(const ir::Module& module, const char* name) {
  rejectIf(name && module.origin.isPipeline,
           "`MLModelConfiguration`'s `.functionName` property must be `nil` unless the model type "
           "is ML Program.");
  return (module.joined ? *module.joined : module).function(name ? name : "");
}

std::string describeFeatures(const std::vector<Port>& ports, bool states) {
  std::vector<std::string> entries;
  for (const Port& port : ports) {
    if (port.isState != states) continue;
    entries.push_back(fmt::format(R"("{}": {{"type": {}, "shape": [{}]}})", port.name,
                                  multiArrayCode(port.dtype),
                                  fmt::join(withAnAxis(port.shape), ", ")));
  }
  return fmt::format("{{{}}}", fmt::join(entries, ", "));
}

Tensor contentsOfArray(const CoreMlArray& array) {
  const ir::Window window = windowOf(array);
  ir::RawBuffer dense(elementsOf(array), window.shape);
  ir::copyWindow(static_cast<const std::byte*>(array.bytes), window, dense.bytes(),
                 ir::Window::whole(window.shape), ir::byteSize(elementsOf(array), 1));
  return dense.finish();
}

void deliverResult(const std::string& name, const Tensor& value, const CoreMlFeatures& features) {
  const Shape shape = withAnAxis(value.shape());
  rejectIf(shape.size() > coreMlMostAxes, "an output has too many axes");
  CoreMlArray result{
      multiArrayCode(value.dtype()), static_cast<int>(shape.size()), {}, {}, nullptr};
  std::ranges::copy(shape, result.shape);
  const CoreMlArray& target = *features.target(features.context, name.c_str(), &result);
  rejectIf(windowOf(target).shape != shape, fmt::format("'{}' does not fit its backing", name));
  if (faultIs("wrong-values", "coreml")) return;
  const Tensor converted = value.to(elementsOf(target));
  ir::copyWindow(converted.bytes().data(), ir::Window::whole(shape),
                 static_cast<std::byte*>(target.bytes), windowOf(target),
                 ir::byteSize(converted.dtype(), 1));
}

}  // namespace
}  // namespace milane::test

using namespace milane;
using namespace milane::test;

struct CoreMlModel {
  Program program;
  const ir::Function& function;
};

const char* coreMlCompile(const char* package, const char** compiled) {
  censusAdd(aneCompilations, 1);
  return problemOf([&] {
    const fs::path source = package;
    rejectIf(!fs::exists(source / "Manifest.json"), "a valid manifest does not exist");
    const Program program = load(source, {.onWarning = [](const Diagnostic&) {}});
    const ir::Module& module = program.module();
    for (const auto& function : (module.joined ? *module.joined : module).functions)
      validateInterface(*function);

    const std::string suffix = ".mlmodelc";
    std::string output = fs::temp_directory_path() / (source.stem().string() + "_XXXXXX");
    rejectIf(!mkdtemp(output.data()), "the temporary folder cannot be written");
    fs::rename(output, output + suffix);
    output += suffix;
    fs::copy(source, fs::path(output) / innerPackage, fs::copy_options::recursive);
    std::ofstream(fs::path(output) / coreMlMarker) << "ANE test double (not Core ML)\n";
    *compiled = lasting(output);
  });
}

const char* coreMlOpen(const char* compiled, const char* function, CoreMlModel** model) {
  return problemOf([&] {
    const fs::path folder = compiled;
    rejectIf(!fs::exists(folder / coreMlMarker), "it is not a valid .mlmodelc file");
    const Program program = load(fs::exists(folder / "model.mil") ? folder : folder / innerPackage,
                                 {.onWarning = [](const Diagnostic&) {}});
    const ir::Function& chosen = chosenFunction(program.module(), function);
    validateInterface(chosen);
    *model = new CoreMlModel{program, chosen};
  });
}

void coreMlClose(CoreMlModel* model) { delete model; }

const char* coreMlDescription(const CoreMlModel* model) {
  const std::vector<Port> inputs = ir::inputPorts(model->function);
  return lasting(fmt::format(R"({{"inputs": {}, "states": {}, "outputs": {}}})",
                             describeFeatures(inputs, false), describeFeatures(inputs, true),
                             describeFeatures(ir::outputPorts(model->function), false)));
}

const char* coreMlStructure(const CoreMlModel* model) {
  return lasting(describeStructure(model->program.module()));
}

const char* coreMlPredict(const CoreMlModel* model, CoreMlFeatures features) {
  return problemOf([&] {
    Tensors inputs;
    for (const Port& port : ir::inputPorts(model->function)) {
      const Tensor value = contentsOfArray(*features.source(features.context, port.name.c_str()));
      inputs[port.name] = port.shape.empty() ? value.reshaped({}) : value;
    }
    target::ChipArithmetic arithmetic(parseChip(fmt::format("h{}", playedGeneration())));
    for (const auto& [name, value] : ir::Interpreter(model->function).run(inputs, arithmetic))
      deliverResult(name, value, features);
  });
}
