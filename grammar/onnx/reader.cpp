#include "grammar/onnx/reader.h"

#include <llvm/ADT/STLExtras.h>

#include "grammar/onnx/converter.h"
#include "grammar/onnx/element_types.h"
#include "ir/build_info.h"
#include "ir/flexibility.h"
#include "ir/names.h"
#include "ir/ports.h"
#include "ir/spelling.h"
#include "ir/verify/verifier.h"
#include "ir/weights/weight_placement.h"

namespace milane::grammar {
namespace {

using namespace ir;

void requirePortName(const std::string& name, const Location& location) {
  if (!isPortName(name))
    fail(location, Code::badOnnx, "a port cannot be called '{}': its name must be printable", name);
}

void addOnnxInput(const onnx_proto::Declaration& input, Module& module) {
  const Location& location = module.location;
  const std::string& name = input.name();
  requirePortName(name, location);
  const onnx_proto::TensorType& declared = input.type().tensor();
  if (!declared.has_shape()) {
    fail(location, Code::unsupportedOnnx, "the input '{}' must be a tensor of known rank", name);
  }
  const auto [axisNames, isNew] = module.origin.axisNames.try_emplace(name);
  if (!isNew) fail(location, Code::badOnnx, "the input '{}' is declared twice", name);
  Shape shape;
  for (const onnx_proto::Axis& axis : declared.shape().axes()) {
    shape.push_back(axis.has_size() && axis.size() >= 0 ? axis.size() : unknownSize);
    // Some exporters give this name to every axis that has none.
    axisNames->second.push_back(axis.name() == "?" ? "" : axis.name());
  }
  if (const auto limit = exceededLimit(shape))
    fail(location, Code::limitExceeded, "the input '{}': {}", name, *limit);
  try {
    module.function().body.addParam(
        name, {onnx::computedType(declared.element_type(), location), shape}, location);
  } catch (const Error&) {
    fail(location, Code::unsupportedOnnx, "the input '{}' is {}, in which MIL cannot compute", name,
         formats::onnxTypeName(declared.element_type()));
  }
}

void fixOnnxInputs(Module& module, InputShapes shapes) {
  Function& function = module.function();
  for (Value& input : function.body.params()) {
    const auto given = shapes.find(input.name);
    if (given == shapes.end()) continue;
    if (compatible(input.shape(), given->second) && !exceededLimit(given->second) &&
        llvm::all_of(given->second, [](int64_t size) { return size >= 0; })) {
      input.type.shape = given->second;
    } else {
      shapes.erase(given);
    }
  }
  shareNamedSizes(function, module.origin, shapes);
}

/// Folding leaves many behind. A random draw that nothing uses goes too.
void removeUnusedOps(Block& block) {
  for (Operation& op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (llvm::all_of(op.results(), [](const Value& result) { return result.isUnused(); })) {
      block.remove(op);
    } else {
      for (Block& inner : op.blocks()) removeUnusedOps(inner);
    }
  }
}

}  // namespace

bool isOnnx(const std::filesystem::path& file) {
  std::error_code ignored;
  return llvm::StringRef(file.extension().native()).equals_insensitive(".onnx") &&
         !std::filesystem::is_directory(file, ignored);
}

std::unique_ptr<Module> readOnnx(const std::filesystem::path& path,
                                 llvm::function_ref<InputShapes(std::span<const Port>)> shapesFor) {
  formats::OnnxFile file(path);
  const onnx_proto::Graph& graph = file.model().graph();
  const onnx::Survey survey(file.model(), path.string());
  auto module = std::make_unique<Module>();
  module->location = Location::inFile(path.string());
  Function& function = module->addFunction("main", Opset::ios18, module->location);
  if (graph.outputs().empty()) fail(module->location, Code::badOnnx, "the graph has no output");

  // An input with an initializer is a weight, as early exporters wrote them.
  llvm::StringSet<> weights;
  for (const onnx_proto::Tensor& stored : graph.initializers()) weights.insert(stored.name());
  for (const onnx_proto::Declaration& input : graph.inputs()) {
    if (!weights.contains(input.name())) addOnnxInput(input, *module);
  }
  fixOnnxInputs(*module, shapesFor(inputPorts(function)));

  onnx::Converter converter(file, survey, function.body);
  converter.emitter.location = module->location;
  for (const onnx_proto::Declaration& input : graph.inputs()) {
    converter.hasUnsigned |=
        onnx::isWideUnsigned(formats::onnxElementType(input.type().tensor().element_type()));
  }
  onnx::Scope scope(converter, nullptr);
  scope.import(file.model().opsets());
  scope.declare(graph);
  for (Value& input : function.body.params()) scope.define(input.name, {converter.emitter, &input});
  const onnx::Terms results = converter.convert(graph, scope);
  for (auto&& [output, result] : llvm::zip(graph.outputs(), results)) {
    requirePortName(output.name(), module->location);
    if (module->origin.axisNames.contains(output.name()) && result->producer())
      fail(module->location, Code::badOnnx, "a node gives '{}', which is an input", output.name());
    function.body.addOutput(output.name(), result);
  }
  removeUnusedOps(function.body);
  settleNames(function);
  placeWeights(*module);
  module->origin.path = path.string();
  module->origin.files = file.sources();
  module->origin.isOnnx = true;
  demandExactIntegers(*module);
  verify(*module);
  return module;
}

}  // namespace milane::grammar
