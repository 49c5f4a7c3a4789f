#include "codegen/package/program_encoder.h"

#include <algorithm>
#include <map>

#include "formats/coreml/element_codes.h"
#include "ir/flexibility.h"
#include "ir/tensor/elements.h"
#include "support/diagnostics.h"

namespace milane::codegen {
namespace {

using namespace ir;

void encodeSize(int64_t size, proto::Size& out) {
  if (size == unknownSize) {
    out.mutable_unknown();
  } else {
    out.mutable_known()->set_value(size);
  }
}

void encodeType(const Type& type, proto::Type& out, const Location& at) {
  switch (type.kind()) {
    case TypeKind::tensor: {
      proto::TensorType& tensor = *out.mutable_tensor();
      tensor.set_dtype(
          std::ranges::find(formats::elementCodes, type.dtype, &formats::ElementCode::dtype)->code);
      tensor.set_rank(type.rank());
      for (const int64_t size : type.shape) encodeSize(size, *tensor.add_sizes());
      return;
    }
    case TypeKind::state:
      return encodeType(type.tensor(), *out.mutable_state()->mutable_held(), at);
    case TypeKind::list:
      encodeSize(type.listLength(), *out.mutable_list()->mutable_length());
      return encodeType(type.members().front(), *out.mutable_list()->mutable_element(), at);
    case TypeKind::dict:
      encodeType(type.members().front(), *out.mutable_dict()->mutable_key(), at);
      return encodeType(type.members().back(), *out.mutable_dict()->mutable_value(), at);
    case TypeKind::tuple:
      for (const Type& member : type.members()) {
        encodeType(member, *out.mutable_tuple()->add_members(), at);
      }
      return;
    case TypeKind::buffer:
    case TypeKind::pixelBuffer: fail(at, Code::badType, "a package cannot hold the type {}", type);
  }
}

template <class T>
void encodeNumbers(const Tensor& tensor, google::protobuf::RepeatedField<T>* out) {
  const Elements<T> elements(tensor);
  out->Add(elements.begin(), elements.end());
}

/// Each type goes in the field where coremltools puts it.
void encodeTensor(const Tensor& tensor, proto::Elements& out) {
  switch (tensor.dtype()) {
    case DType::fp32: return encodeNumbers(tensor, out.mutable_floats()->mutable_items());
    case DType::fp64: return encodeNumbers(tensor, out.mutable_doubles()->mutable_items());
    case DType::boolean: return encodeNumbers(tensor, out.mutable_bools()->mutable_items());
    case DType::int16:
    case DType::uint16:
    case DType::int32: return encodeNumbers(tensor, out.mutable_ints()->mutable_items());
    case DType::int64:
    case DType::uint64: return encodeNumbers(tensor, out.mutable_longs()->mutable_items());
    case DType::string: {
      proto::Strings& strings = *out.mutable_strings();
      for (const std::string_view text : stringsOf(tensor)) strings.add_items(std::string(text));
      return;
    }
    default: {
      const auto* first = reinterpret_cast<const char*>(tensor.bytes().data());
      out.mutable_raw()->mutable_data()->assign(first, first + tensor.bytes().size());
    }
  }
}

void encodeLiteral(const Literal& literal, proto::Literal& out) {
  encodeType(literal.tensor ? Type::of(*literal.tensor) : literal.type, *out.mutable_type(),
             literal.location);
  if (literal.blob) {
    out.mutable_blob()->set_path(literal.blob->path);
    out.mutable_blob()->set_offset(literal.blob->offset);
    return;
  }
  proto::Immediate& immediate = *out.mutable_immediate();
  if (literal.tensor) return encodeTensor(*literal.tensor, *immediate.mutable_tensor());
  if (literal.type.kind() == TypeKind::dict) {
    proto::Entries& entries = *immediate.mutable_dict();
    for (std::size_t i = 0; i + 1 < literal.members.size(); i += 2) {
      proto::Entry& entry = *entries.add_items();
      encodeLiteral(literal.members[i], *entry.mutable_key());
      encodeLiteral(literal.members[i + 1], *entry.mutable_value());
    }
    return;
  }
  proto::Literals& members = literal.type.kind() == TypeKind::list ? *immediate.mutable_list()
                                                                   : *immediate.mutable_tuple();
  for (const Literal& member : literal.members) encodeLiteral(member, *members.add_items());
}

void encodeAttribute(const std::string& name, const Literal& literal, proto::Attribute& out) {
  out.set_name(name);
  encodeLiteral(literal, *out.mutable_literal());
}

void encodeDeclaration(const Value& value, proto::Declaration& out) {
  out.set_name(value.name);
  encodeType(value.type, *out.mutable_type(), value.location);
}

void encodeBlock(const Block& block, Opset opset, proto::Block& out);

void encodeOperation(const Operation& op, Opset opset, proto::Operation& out) {
  if (op.opset && *op.opset != opset) {
    fail(op.location, Code::unknownOpset, "in a package, an op cannot have an opset of its own");
  }
  out.set_type(op.name());
  for (const Value& result : op.results()) encodeDeclaration(result, *out.add_results());
  for (const auto& [name, literal] : op.attributes) {
    encodeAttribute(name, literal, *out.add_attributes());
  }
  std::map<std::string, proto::Bindings> arguments;
  for (const Operand& operand : op.operands()) {
    const Operation* producer = operand.value()->producer();
    if (operand.asAttribute) {
      encodeAttribute(operand.param, *producer->literal(), *out.add_attributes());
    } else if (producer && producer->isInline) {
      encodeLiteral(*producer->literal(), *arguments[operand.param].add_items()->mutable_literal());
    } else {
      arguments[operand.param].add_items()->set_name(operand.value()->name);
    }
  }
  for (auto& [param, passed] : arguments) {
    proto::Argument& argument = *out.add_arguments();
    argument.set_param(param);
    *argument.mutable_passed() = std::move(passed);
  }
  for (const Block& block : op.blocks()) {
    proto::Block& nested = *out.add_blocks();
    for (const Value& param : block.params()) encodeDeclaration(param, *nested.add_params());
    encodeBlock(block, opset, nested);
  }
}

void encodeBlock(const Block& block, Opset opset, proto::Block& out) {
  for (const Operation& op : block) {
    if (!op.isInline) encodeOperation(op, opset, *out.add_ops());
  }
  for (const Operand& output : block.outputs()) out.add_outputs(output.value()->name);
}

}  // namespace

int specificationOf(Opset opset) {
  // ios19 and ios26 are two names for one release.
  return formats::ios18Specification + static_cast<int>(std::min(opset, Opset::ios19)) -
         static_cast<int>(Opset::ios18);
}

proto::Model encodeProgram(const Module& module) {
  proto::Model model;
  proto::Program& program = *model.mutable_program();
  program.set_version(1);
  for (const auto& [name, literal] : module.attributes) {
    encodeAttribute(name, literal, *program.add_attributes());
  }
  for (const auto& function : module.functions) {
    const int specification = specificationOf(function->opset);
    model.set_specification(std::max(model.specification(), specification));
    proto::NamedFunction& named = *program.add_functions();
    named.set_name(function->name);
    proto::Function& out = *named.mutable_function();
    out.set_opset(fmt::format("CoreML{}", specification - 1));
    for (const Value& input : function->body.params()) encodeDeclaration(input, *out.add_inputs());
    for (const auto& [name, literal] : function->attributes) {
      if (name != flexibilityAttribute) encodeAttribute(name, literal, *out.add_attributes());
    }
    proto::Body& body = *out.add_bodies();
    body.set_opset(out.opset());
    encodeBlock(function->body, function->opset, *body.mutable_block());
  }
  return model;
}

}  // namespace milane::codegen
