#include "harness/onnx_files.h"

#include <llvm/ADT/STLExtras.h>

#include "formats/onnx/onnx_file.h"

namespace milane::test {
namespace {

int onnxCodeOf(DType dtype) {
  int code = 1;
  while (formats::onnxElementType(code) != dtype) ++code;
  return code;
}

}  // namespace

OnnxGraph::OnnxGraph() : model_(std::make_shared<onnx_proto::Model>()) {}

onnx_proto::Graph& OnnxGraph::graph() const { return *model_->mutable_graph(); }

OnnxGraph& OnnxGraph::input(const std::string& name, DType dtype, const std::vector<Axis>& axes) {
  onnx_proto::Declaration& input = *graph().add_inputs();
  input.set_name(name);
  onnx_proto::TensorType& type = *input.mutable_type()->mutable_tensor();
  type.set_element_type(onnxCodeOf(dtype));
  onnx_proto::Shape& shape = *type.mutable_shape();
  for (const Axis& axis : axes) {
    if (const int* size = std::get_if<int>(&axis)) {
      shape.add_axes()->set_size(*size);
    } else {
      shape.add_axes()->set_name(std::get<const char*>(axis));
    }
  }
  return *this;
}

onnx_proto::Tensor& OnnxGraph::addWeight(const std::string& name, DType dtype,
                                         const Shape& shape) const {
  onnx_proto::Tensor& stored = *graph().add_initializers();
  stored.set_name(name);
  stored.set_element_type(onnxCodeOf(dtype));
  stored.mutable_sizes()->Assign(shape.begin(), shape.end());
  return stored;
}

OnnxGraph& OnnxGraph::weight(const std::string& name, const Tensor& elements) {
  const auto* first = reinterpret_cast<const char*>(elements.bytes().data());
  addWeight(name, elements.dtype(), elements.shape())
      .set_raw(std::string(first, first + elements.bytes().size()));
  return *this;
}

OnnxGraph& OnnxGraph::integers(const std::string& name, const Shape& values) {
  addWeight(name, DType::int64, {std::ssize(values)})
      .mutable_int64s()
      ->Assign(values.begin(), values.end());
  return *this;
}

OnnxGraph& OnnxGraph::external(const std::string& name, const Shape& shape, const std::string& file,
                               int offset) {
  onnx_proto::Tensor& stored = addWeight(name, fp32, shape);
  stored.set_place(1);
  for (const auto& [key, value] :
       {std::pair("location", file), {"offset", std::to_string(offset)}}) {
    onnx_proto::Entry& entry = *stored.add_external();
    entry.set_key(key);
    entry.set_value(value);
  }
  return *this;
}

OnnxGraph& OnnxGraph::claim(const Shape& sizes) {
  graph().mutable_initializers()->rbegin()->mutable_sizes()->Assign(sizes.begin(), sizes.end());
  return *this;
}

OnnxGraph& OnnxGraph::node(const std::string& op, const Names& inputs, const Names& outputs,
                           const Attributes& attributes) {
  onnx_proto::Node& node = *graph().add_nodes();
  const std::size_t colon = op.find(':');
  if (colon != std::string::npos) node.set_domain(op.substr(0, colon));
  node.set_op(op.substr(colon + 1));
  node.set_name("/" + outputs.front());
  node.mutable_inputs()->Assign(inputs.begin(), inputs.end());
  node.mutable_outputs()->Assign(outputs.begin(), outputs.end());
  for (const auto& [name, value] : attributes) {
    onnx_proto::Attribute& attribute = *node.add_attributes();
    attribute.set_name(name);
    constexpr int kinds[] = {2, 1, 3, 7, 5, 0};
    attribute.set_kind(kinds[value.index()]);
    std::visit(llvm::makeVisitor(
                   [&](int integer) { attribute.set_integer(integer); },
                   [&](double real) { attribute.set_real(static_cast<float>(real)); },
                   [&](const char* text) { attribute.set_text(text); },
                   [&](const Shape& list) {
                     attribute.mutable_integers()->Assign(list.begin(), list.end());
                   },
                   [&](const OnnxGraph& inner) { *attribute.mutable_graph() = inner.graph(); },
                   [&](const Callers& outer) { attribute.set_reference(outer.name); }),
               value);
  }
  return *this;
}

OnnxGraph& OnnxGraph::output(const std::string& name) {
  graph().add_outputs()->set_name(name);
  return *this;
}

OnnxGraph& OnnxGraph::function(const std::string& name, const OnnxGraph& body) {
  onnx_proto::Function& function = *model_->add_functions();
  function.set_domain("local");
  function.set_name(name);
  for (const auto& input : body.graph().inputs()) function.add_inputs(input.name());
  for (const auto& output : body.graph().outputs()) function.add_outputs(output.name());
  *function.mutable_nodes() = body.graph().nodes();
  return *this;
}

std::string OnnxGraph::bytes(int opset) const {
  onnx_proto::Model model = *model_;
  model.set_ir_version(10);
  model.add_opsets()->set_version(opset);
  return model.SerializeAsString();
}

}  // namespace milane::test
