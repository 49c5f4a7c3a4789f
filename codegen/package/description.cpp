#include "codegen/package/description.h"

#include <algorithm>
#include <map>

#include "codegen/package/classifier.h"
#include "codegen/package/opsets.h"
#include "codegen/package/program_encoder.h"
#include "formats/coreml/package_folder.h"
#include "formats/coreml/pipeline.h"
#include "ir/flexibility.h"
#include "support/diagnostics.h"

namespace milane::codegen {
namespace {

namespace fs = std::filesystem;
using namespace ir;

struct ArrayCode {
  DType dtype;
  int code;
  int specification;  ///< The first that has it.
};

constexpr ArrayCode arrayCodes[] = {
    {fp32, 0x10020, 1}, {int32, 0x20020, 1}, {fp16, 0x10010, 7}, {DType::int8, 0x20008, 10}};
/// Core ML converts it to and from the program's fp32.
constexpr int doubleArrayCode = 0x10040;

/// Empty if the module has no description.
formats::ModelFile readDescribedSource(const Module& module) {
  const fs::path origin = module.origin.path;
  if (formats::isPackage(origin) || origin.extension() == ".mlpackage") {
    return formats::ModelFile::read(formats::findModelFile(origin));
  }
  if (origin.filename() != "model.mil") return {};
  return sourceOfCompiled(formats::CompiledDescription::read(origin.parent_path()), module);
}

/// An unknown size that `flexibility` does not bound is 1 or more.
void describeFlexibility(const Flexibility& flexibility, const Value& input, proto::Array& array) {
  const auto given = flexibility.defaults.find(input.name);
  Shape byDefault = given == flexibility.defaults.end() ? Shape() : given->second;
  for (const Shapes& entry : flexibility.listed) {
    if (!entry.contains(input.name)) continue;
    const Shape& shape = entry.at(input.name);
    array.mutable_choices()->add_items()->mutable_items()->Add(shape.begin(), shape.end());
    if (byDefault.empty()) byDefault = shape;
  }
  if (!array.has_choices()) {
    const auto ranges = flexibility.ranges.find(input.name);
    const bool hasDefault = !byDefault.empty();
    for (std::size_t axis = 0; axis < input.shape().size(); ++axis) {
      const int64_t size = input.shape()[axis];
      const SizeRange range = ranges != flexibility.ranges.end() && axis < ranges->second.size()
                                  ? ranges->second[axis]
                                  : SizeRange{size == unknownSize ? 1 : size, size};
      proto::Range& encoded = *array.mutable_ranges()->add_items();
      encoded.set_least(range.least);
      encoded.set_most(range.most);
      if (!hasDefault) byDefault.push_back(range.least);
    }
  }
  array.mutable_shape()->Assign(byDefault.begin(), byDefault.end());
}

/// The least specification that will do, and what asks for it.
struct SpecificationNeed {
  int specification = 0;
  std::string cause{};

  void raise(int least, std::string_view because) {
    if (least > specification) *this = {least, std::string(because)};
  }
};

/// Brings one function's signature into line with the function.
class SignatureWriter {
 public:
  SignatureWriter(const Function& function, SpecificationNeed& need)
      : function_(function), flexibility_(Flexibility::of(function)), need_(need) {}

  /// `classes` are the outputs of a `classify` op, which stand in for `hidden`.
  void conform(proto::Signature& signature, const formats::Classification& classes,
               std::string_view hidden) {
    std::vector<const Value*> inputs, states, outputs;
    for (const Value& input : function_.body.params()) {
      (input.type.kind() == TypeKind::state ? states : inputs).push_back(&input);
    }
    for (const Operand& output : function_.body.outputs()) {
      if (output.value()->name != hidden) outputs.push_back(output.value());
    }
    conformAll(*signature.mutable_inputs(), inputs, true, {});
    conformAll(*signature.mutable_states(), states, true, {});
    conformAll(*signature.mutable_outputs(), outputs, false, classes);
    if (classes.op) return;
    signature.clear_predicted_label();
    signature.clear_predicted_probabilities();
  }

 private:
  /// The features keep their order, and new ones follow.
  void conformAll(formats::Repeated<proto::Feature>& features,
                  const std::vector<const Value*>& ports, bool areInputs,
                  const formats::Classification& classes) {
    std::map<std::string, const Value*> pending;
    for (const Value* port : ports) pending[port->name] = port;
    formats::Repeated<proto::Feature> kept;
    const auto keep = [&](proto::Feature feature) {
      if (const auto port = pending.extract(feature.name())) {
        conformType(*feature.mutable_type(), *port.mapped(), areInputs);
      } else if (!classes.gives(feature.name())) {
        return;
      }
      *kept.Add() = std::move(feature);
    };
    for (const proto::Feature& feature : features) keep(feature);
    for (const Value* port : ports) {
      proto::Feature feature;
      feature.set_name(port->name);
      keep(std::move(feature));
    }
    features = std::move(kept);
  }

  void conformType(proto::FeatureType& type, const Value& port, bool isInput) {
    if (port.type.kind() == TypeKind::state) {
      if ((port.dtype() != fp16 && port.dtype() != DType::int8) || !isStatic(port.shape())) {
        Diagnostic error =
            makeError(port.location, Code::badType,
                      "'{}' is {}, but Core ML takes only states of fp16 or int8, with fixed sizes",
                      port.name, port.type);
        error.fix = "declare it as fp16, and cast where it is read and written";
        fail(std::move(error));
      }
      require(formats::ios18Specification, port);
      conformArray(*type.mutable_state()->mutable_array(), port, isInput);
    } else if (type.has_image() && port.rank() >= 2) {
      if (port.dtype() == fp16) require(arrayCodeOf(port).specification, port);
      if (!isStatic(port.shape()) || (isInput && isListedAsFlexible(port))) return;
      type.mutable_image()->set_height(port.shape()[port.rank() - 2]);
      type.mutable_image()->set_width(port.shape().back());
      type.mutable_image()->clear_flexibility();
    } else {
      if (!type.has_array()) type.Clear();
      conformArray(*type.mutable_array(), port, isInput);
    }
  }

  void conformArray(proto::Array& array, const Value& port, bool isInput) {
    const bool isNew = array.dtype() == 0;
    const ArrayCode& code = arrayCodeOf(port);
    require(code.specification, port);
    if (array.dtype() != doubleArrayCode || port.dtype() != fp32) array.set_dtype(code.code);

    const Shape& shape = port.shape();
    if (isInput && (!isStatic(shape) || isListedAsFlexible(port))) {
      const bool isDescribed = array.has_choices() || array.has_ranges();
      if (isDescribed && array.shape_size() == port.rank()) return;
      array.clear_flexibility();
      describeFlexibility(flexibility_, port, array);
    } else if (shape.empty()) {
      if (isInput && isNew) array.add_shape(1);  // An array has at least one axis.
    } else if (!isStatic(shape)) {
      if (array.shape().empty() || array.shape_size() == port.rank()) return;
      array.clear_shape();
      array.clear_flexibility();
    } else if (isInput || isNew || !array.shape().empty()) {
      array.mutable_shape()->Assign(shape.begin(), shape.end());
      array.clear_flexibility();
    }
  }

  static const ArrayCode& arrayCodeOf(const Value& port) {
    const auto* code = std::ranges::find(arrayCodes, port.dtype(), &ArrayCode::dtype);
    const bool isArray = port.type.isTensor() || port.type.kind() == TypeKind::state;
    if (isArray && code != std::end(arrayCodes)) return *code;
    Diagnostic error = makeError(port.location, Code::badType,
                                 "'{}' is {}, but a package's inputs and outputs are tensors of "
                                 "fp16, fp32, int32 or int8",
                                 port.name, port.type);
    error.fix = "cast it in the model";
    fail(std::move(error));
  }

  bool isListedAsFlexible(const Value& input) const {
    return flexibility_.defaults.contains(input.name);
  }

  void require(int specification, const Value& port) {
    need_.raise(specification, fmt::format("'{}' is {}", port.name, port.type));
  }

  const Function& function_;
  Flexibility flexibility_;
  SpecificationNeed& need_;
};

const proto::Block* bodyNamed(const proto::Program& program, std::string_view name) {
  for (const proto::NamedFunction& named : program.functions()) {
    if (named.name() == name) return formats::bodyOf(named.function());
  }
  return nullptr;
}

bool listsOutput(const proto::Block& body, std::string_view name) {
  return std::find(body.outputs().begin(), body.outputs().end(), name) != body.outputs().end();
}

proto::Signature describeFunction(const Function& function, const formats::ModelFile& source,
                                  proto::Block& body) {
  const proto::Block* original = bodyNamed(source.model.program(), function.name);
  formats::Classification classes =
      original ? formats::Classification::in(*original) : formats::Classification();
  std::string_view hidden;
  if (classes.op && listsOutput(body, classes.probabilities)) {
    restoreClassifier(function, *original, classes, body);
    if (!listsOutput(body, classes.probabilities)) hidden = classes.probabilities;
  } else {
    classes = {};
  }
  proto::Signature signature = formats::signatureOf(source.description, function.name);
  SpecificationNeed met;
  SignatureWriter(function, met).conform(signature, classes, hidden);
  return signature;
}

/// The description has a list of functions, in place of the ports of `main`.
bool listsFunctions(const Module& module, const formats::ModelFile& source) {
  return !source.description.functions().empty() || module.functions.size() != 1 ||
         module.functions.front()->name != "main";
}

/// The stages of the source's pipeline, by name. None if the package is to be no pipeline: one
/// stage by itself is a model like any other.
std::map<std::string, proto::Model*> stagesToRefill(const Module& module,
                                                    formats::ModelFile& source) {
  std::map<std::string, proto::Model*> stages;
  if (source.pipeline && std::ssize(module.functions) == source.description.functions_size()) {
    for (const auto& [name, stage] : formats::stagesOf(*source.pipeline)) stages[name] = stage;
  }
  return stages;
}

void addNeedsOf(const Function& function, const formats::ModelFile& source,
                SpecificationNeed& need) {
  need.raise(specificationOf(function.opset),
             fmt::format("the function '{}' has that opset", function.name));
  std::string_view hidden;
  if (const proto::Block* original = bodyNamed(source.model.program(), function.name)) {
    const std::string_view probabilities = formats::Classification::in(*original).probabilities;
    if (!listsOutput(*original, probabilities)) hidden = probabilities;
  }
  proto::Signature signature = formats::signatureOf(source.description, function.name);
  SignatureWriter(function, need).conform(signature, {}, hidden);
}

PackageOpset opsetFor(const SpecificationNeed& need, const Location& at) {
  for (std::size_t i = 0; i < opsetNames().size(); ++i) {
    const auto opset = static_cast<Opset>(i);
    if (specificationOf(opset) >= need.specification) return {opset, need.cause};
  }
  fail(at, Code::unknownOpset, "milane knows no opset for specification {}, and {}",
       need.specification, need.cause);
}

}  // namespace

std::vector<PackageOpset> opsetsForPackage(const Module& module) {
  constexpr std::string_view fromSource = "the source has that specification";
  formats::ModelFile source = readDescribedSource(module);
  const auto stages = stagesToRefill(module, source);
  std::vector<PackageOpset> opsets;
  if (stages.empty()) {
    SpecificationNeed need;
    for (const auto& function : module.functions) addNeedsOf(*function, source, need);
    if (listsFunctions(module, source)) {
      need.raise(formats::ios18Specification, "it has a function other than 'main'");
    }
    need.raise(source.model.specification(), fromSource);
    opsets.assign(module.functions.size(), opsetFor(need, module.location));
    return opsets;
  }
  for (const auto& function : module.functions) {
    SpecificationNeed need;
    addNeedsOf(*function, source, need);
    if (const auto stage = stages.find(function->name); stage != stages.end()) {
      need.raise(stage->second->specification(), fromSource);
    }
    opsets.push_back(opsetFor(need, function->location));
  }
  return opsets;
}

void describeModel(const Module& module, proto::Model& model) {
  formats::ModelFile source = readDescribedSource(module);
  std::map<std::string, proto::Signature> signatures;
  auto encoded = model.mutable_program()->mutable_functions()->begin();
  for (const auto& function : module.functions) {
    proto::Block& body = *(encoded++)->mutable_function()->mutable_bodies(0)->mutable_block();
    signatures[function->name] = describeFunction(*function, source, body);
  }

  proto::Description description = source.description;
  proto::Signature flat;
  description.clear_functions();
  if (!listsFunctions(module, source)) {
    flat = signatures["main"];
  } else {
    if (!signatures.contains(description.default_function()))
      description.set_default_function(defaultInPackage(module));
    for (const proto::Signature& listed : source.description.functions()) {
      if (auto entry = signatures.extract(listed.name()))
        *description.add_functions() = entry.mapped();
    }
    for (const auto& [name, signature] : signatures) *description.add_functions() = signature;
  }
  formats::setOnlySignature(description, flat);

  const std::string bytes = description.SerializeAsString();
  const bool isUnchanged = bytes == source.description.SerializeAsString();
  model.set_description(isUnchanged ? source.model.description() : bytes);
  const auto stages = stagesToRefill(module, source);
  if (!source.pipeline || stages.empty()) return;
  for (const auto& function : module.functions) {
    if (const auto stage = stages.find(function->name); stage != stages.end()) {
      stage->second->set_specification(specificationOf(function->opset));
    }
  }
  formats::refillPipeline(*source.pipeline, model);
  model = *std::move(source.pipeline);
}

}  // namespace milane::codegen
