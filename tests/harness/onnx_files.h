// ONNX files, written node by node.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "milane/tensor.h"

namespace milane::onnx_proto {
class Graph;
class Model;
class Tensor;
}  // namespace milane::onnx_proto

namespace milane::test {

class OnnxGraph {
 public:
  using Names = std::vector<std::string>;
  /// A size, or the name of a flexible one.
  using Axis = std::variant<int, const char*>;
  /// Inside a function: the caller's attribute of that name.
  struct Callers {
    std::string name;
  };
  using Attribute = std::variant<int, double, const char*, Shape, OnnxGraph, Callers>;
  using Attributes = std::map<std::string, Attribute>;

  OnnxGraph();

  OnnxGraph& input(const std::string& name, DType dtype, const std::vector<Axis>& axes);
  OnnxGraph& weight(const std::string& name, const Tensor& elements);
  /// An int64 vector.
  OnnxGraph& integers(const std::string& name, const Shape& values);
  /// A weight whose data is in another file.
  OnnxGraph& external(const std::string& name, const Shape& shape, const std::string& file,
                      int offset);
  /// `op` may start with a domain, as in "com.microsoft:Gelu". The node is named "/" + its first
  /// output.
  OnnxGraph& node(const std::string& op, const Names& inputs, const Names& outputs,
                  const Attributes& attributes = {});
  OnnxGraph& output(const std::string& name);
  /// Makes `body` callable as "local:NAME".
  OnnxGraph& function(const std::string& name, const OnnxGraph& body);
  /// Changes the sizes that the last weight declares.
  OnnxGraph& claim(const Shape& sizes);

  /// The file.
  std::string bytes(int opset = 21) const;

 private:
  onnx_proto::Graph& graph() const;
  onnx_proto::Tensor& addWeight(const std::string& name, DType dtype, const Shape& shape) const;

  /// Copies share it.
  std::shared_ptr<onnx_proto::Model> model_;
};

/// `y` of `x`, whose last size is flexible. It can be read only with a shape, such as [1, 1, 6].
inline OnnxGraph poolOfUnknownWidth() {
  const OnnxGraph::Attributes window{
      {"kernel_shape", Shape{2}}, {"strides", Shape{3}}, {"ceil_mode", 1}};
  return OnnxGraph()
      .input("x", fp32, {1, 1, "n"})
      .node("MaxPool", {"x"}, {"y"}, window)
      .output("y");
}

}  // namespace milane::test
