#include "codegen/package/description.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "formats/coreml/package_folder.h"
#include "ir/tensor/elements.h"
#include "support/diagnostics.h"
#include "support/files/mapped_file.h"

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

/// An `.mlmodelc` keeps the description in `coremldata.bin`, after a header that ends with its
/// size.
formats::ModelFile readCompiledDescription(const fs::path& path) {
  constexpr std::size_t nameOffset = 36;
  constexpr std::size_t sizeOffset = 75;
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return {};
  const MappedFile file = MappedFile::open(path);
  std::string_view bytes = file.text();
  std::uint64_t size = 0;
  if (bytes.size() < sizeOffset + sizeof size || !bytes.substr(nameOffset).starts_with("generic")) {
    return {};
  }
  std::memcpy(&size, bytes.data() + sizeOffset, sizeof size);
  bytes.remove_prefix(sizeOffset + sizeof size);
  formats::ModelFile source;
  source.model.set_description(std::string(bytes.substr(0, size)));
  if (size > bytes.size() || !source.description.ParseFromString(source.model.description())) {
    fail(Location::inFile(path.string()), Code::unreadableFile,
         "the model's description is damaged or cut short");
  }
  return source;
}

/// Empty if the module has no description.
formats::ModelFile readDescribedSource(const fs::path& origin) {
  if (formats::isPackage(origin) || origin.extension() == ".mlpackage") {
    return formats::ModelFile::read(formats::findModelFile(origin));
  }
  if (origin.filename() != "model.mil") return {};
  return readCompiledDescription(origin.parent_path() / "coremldata.bin");
}

/// The value under the string `key` of a dict; null if there is none.
const Literal* entryOf(const Literal* dict, std::string_view key) {
  for (std::size_t i = 0; dict && i + 1 < dict->members.size(); i += 2) {
    if (dict->members[i].tensor == stringTensor(key)) return &dict->members[i + 1];
  }
  return nullptr;
}

const Literal* flexibleSection(const Function& function, std::string_view title) {
  const Literal* sections = findAttribute(function.attributes, formats::flexibleShapesAttribute);
  if (!sections) return nullptr;
  for (const Literal& section : sections->members) {
    if (const Literal* dict = entryOf(&section, title)) return dict;
  }
  return nullptr;
}

Shape sizesIn(const Literal* literal) {
  if (!literal || !literal->tensor || !isInteger(literal->tensor->dtype())) return {};
  return literal->tensor->values<int64_t>();
}

void addRange(proto::Array& array, int64_t least, int64_t most) {
  proto::Range& range = *array.mutable_ranges()->add_items();
  range.set_least(least);
  range.set_most(most);
}

/// From the function's attribute. An unknown size that it does not bound is 1 or more.
void describeFlexibility(const Function& function, const Value& input, proto::Array& array) {
  Shape byDefault = sizesIn(entryOf(flexibleSection(function, "DefaultShapes"), input.name));
  if (const Literal* sets = flexibleSection(function, "EnumeratedShapes")) {
    for (const Literal& set : sets->members) {
      const Shape shape = sizesIn(entryOf(&set, input.name));
      if (shape.empty()) continue;
      array.mutable_choices()->add_items()->mutable_items()->Add(shape.begin(), shape.end());
      if (byDefault.empty()) byDefault = shape;
    }
  }
  if (!array.has_choices()) {
    const Literal* ranges = entryOf(flexibleSection(function, "RangeDims"), input.name);
    const bool hasDefault = !byDefault.empty();
    for (std::size_t axis = 0; axis < input.shape().size(); ++axis) {
      const int64_t size = input.shape()[axis];
      Shape range =
          ranges && axis < ranges->members.size() ? sizesIn(&ranges->members[axis]) : Shape();
      if (range.size() != 2) range = {size == unknownSize ? 1 : size, size};
      addRange(array, range[0], range[1]);
      if (!hasDefault) byDefault.push_back(range[0]);
    }
  }
  array.mutable_shape()->Assign(byDefault.begin(), byDefault.end());
}

/// Brings one function's signature into line with the function.
class SignatureWriter {
 public:
  SignatureWriter(const Function& function, proto::Model& model)
      : function_(function), model_(model) {}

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
      require(formats::ios18Specification);
      conformArray(*type.mutable_state()->mutable_array(), port, isInput);
    } else if (type.has_image() && port.rank() >= 2) {
      if (port.dtype() == fp16) require(arrayCodeOf(port).specification);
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
    require(code.specification);
    if (array.dtype() != doubleArrayCode || port.dtype() != fp32) array.set_dtype(code.code);

    const Shape& shape = port.shape();
    if (isInput && (!isStatic(shape) || isListedAsFlexible(port))) {
      const bool isDescribed = array.has_choices() || array.has_ranges();
      if (isDescribed && array.shape_size() == port.rank()) return;
      array.clear_flexibility();
      describeFlexibility(function_, port, array);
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
    return entryOf(flexibleSection(function_, "DefaultShapes"), input.name) != nullptr;
  }

  void require(int specification) {
    model_.set_specification(std::max(model_.specification(), specification));
  }

  const Function& function_;
  proto::Model& model_;
};

/// Passes may have given one of the names that `classify` defines to another value.
void requireFreeNames(const Function& function, const formats::Classification& classes) {
  function.body.walk([&](const Operation& op) {
    for (const Value& result : op.results()) {
      if (!classes.gives(result.name)) continue;
      fail(result.location, Code::redefinition, "'{}' also names an output of the classifier",
           result.name);
    }
  });
}

/// Undoes what the reader did to the classifier `source`.
void restoreClassifier(const proto::Block& source, const formats::Classification& classes,
                       proto::Block& body) {
  proto::Operation& op = *body.add_ops() = *classes.op;
  // Labels that had a statement of their own were dropped as unused.
  for (proto::Argument& argument : *op.mutable_arguments()) {
    if (argument.param() != "classes" || argument.passed().items_size() != 1) continue;
    proto::Binding& labels = *argument.mutable_passed()->mutable_items(0);
    for (const proto::Operation& other : source.ops()) {
      if (other.results_size() != 1 || other.results(0).name() != labels.name()) continue;
      for (const proto::Attribute& attribute : other.attributes()) {
        if (attribute.name() == "val") *labels.mutable_literal() = attribute.literal();
      }
    }
  }
  *body.mutable_outputs() = source.outputs();
}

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
                                  proto::Block& body, proto::Model& model) {
  const proto::Block* original = bodyNamed(source.model.program(), function.name);
  formats::Classification classes =
      original ? formats::Classification::in(*original) : formats::Classification();
  std::string_view hidden;
  if (classes.op && listsOutput(body, classes.probabilities)) {
    requireFreeNames(function, classes);
    restoreClassifier(*original, classes, body);
    if (!listsOutput(body, classes.probabilities)) hidden = classes.probabilities;
  } else {
    classes = {};
  }
  proto::Signature signature = formats::signatureOf(source.description, function.name);
  SignatureWriter(function, model).conform(signature, classes, hidden);
  return signature;
}

}  // namespace

void describeModel(const Module& module, proto::Model& model) {
  const formats::ModelFile source = readDescribedSource(module.origin.path);
  model.set_specification(std::max(model.specification(), source.model.specification()));
  std::map<std::string, proto::Signature> signatures;
  auto encoded = model.mutable_program()->mutable_functions()->begin();
  for (const auto& function : module.functions) {
    proto::Block& body = *(encoded++)->mutable_function()->mutable_bodies(0)->mutable_block();
    signatures[function->name] = describeFunction(*function, source, body, model);
  }

  proto::Description description = source.description;
  proto::Signature flat;
  description.clear_functions();
  if (source.description.functions().empty() && signatures.size() == 1 &&
      signatures.contains("main")) {
    flat = signatures["main"];
  } else {
    model.set_specification(std::max(model.specification(), formats::ios18Specification));
    if (!signatures.contains(description.default_function())) {
      description.set_default_function(signatures.contains("main") ? "main"
                                                                   : signatures.begin()->first);
    }
    for (const proto::Signature& listed : source.description.functions()) {
      if (auto entry = signatures.extract(listed.name()))
        *description.add_functions() = entry.mapped();
    }
    for (const auto& [name, signature] : signatures) *description.add_functions() = signature;
  }
  *description.mutable_inputs() = flat.inputs();
  *description.mutable_outputs() = flat.outputs();
  *description.mutable_states() = flat.states();
  description.set_predicted_label(flat.predicted_label());
  description.set_predicted_probabilities(flat.predicted_probabilities());

  const std::string bytes = description.SerializeAsString();
  const bool isUnchanged = bytes == source.description.SerializeAsString();
  model.set_description(isUnchanged ? source.model.description() : bytes);
}

}  // namespace milane::codegen
