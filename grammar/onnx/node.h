// One node, as its operator sees it.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "grammar/onnx/term.h"
#include "support/diagnostics.h"

namespace milane::onnx_proto {
class Attribute;
class Node;
}  // namespace milane::onnx_proto

namespace milane::grammar::onnx {

class Converter;
class Scope;

using AttributeMap = std::map<std::string, const onnx_proto::Attribute*, std::less<>>;

/// Everything throws Error, in front of which the caller puts the node's name.
class Node {
 public:
  Node(const onnx_proto::Node& proto, Scope& scope, int64_t opset);

  const std::string& op() const;
  /// The version of its domain that the model imports.
  int64_t opset() const { return opset_; }
  Emitter& emitter() const;
  /// An int32 here may stand for a uint32 or a uint64.
  bool mayBeUnsigned() const;

  // Inputs. An int64 that int32 cannot hold is an error, unless it is taken as a `bound`.
  int64_t inputCount() const { return std::ssize(inputs_); }
  bool has(int64_t input) const { return input < inputCount() && inputs_[input]; }
  Term operator[](int64_t input) const;
  /// Null if it is left out.
  Term optional(int64_t input) const { return has(input) ? (*this)[input] : Term(); }
  Terms inputs(int64_t first = 0) const;
  /// May be null. What is too large stands at int32's limit.
  Term bound(int64_t input) const { return has(input) ? inputs_[input] : Term(); }
  /// The same, where it is the largest or else the least that something may be.
  Term ceiling(int64_t input) const { return limit(input, 1); }
  Term floor(int64_t input) const { return limit(input, -1); }
  /// The constant as the file has it, if the input is one that int32 cannot hold.
  const Tensor* original(int64_t input) const;
  /// Fails if int32 cannot hold it, whatever the operator is.
  void requireFits(int64_t input) const;
  /// Fails unless it is known before the run.
  Tensor constant(int64_t input) const;
  /// The same, for an input of one element.
  double number(int64_t input) const;
  int64_t wholeNumber(int64_t input) const {
    return scalarTensor(int32, number(input)).values<int64_t>().front();
  }
  void requireRank(int64_t input, int64_t least, int64_t most) const;

  // Attributes. One that the operator never asks for is an error, since it might change the result.
  // With no default, it must be there.
  bool hasAttribute(std::string_view name) const { return attributes_.contains(name); }
  int64_t integer(std::string_view name, std::optional<int64_t> byDefault = {}) const;
  /// At least 1.
  int64_t count(std::string_view name, std::optional<int64_t> byDefault = {}) const;
  bool flag(std::string_view name, bool byDefault = false) const {
    return integer(name, byDefault);
  }
  double real(std::string_view name, std::optional<double> byDefault = {}) const;
  /// Each is limited to int32's range.
  Shape integers(std::string_view name, const Shape& byDefault = {}) const;
  std::vector<float> reals(std::string_view name) const;
  std::string text(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  /// One of `choices`, by default the first.
  std::string_view choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const;
  /// The type of MIL that stands for the one that it names.
  DType type(std::string_view name, std::optional<DType> byDefault = {}) const;
  /// A list that was the attribute `name` in early opsets, and is the constant `input` in later
  /// ones. Nothing if there is neither.
  std::optional<Shape> setting(std::string_view name, int64_t input) const;
  /// A constant of MIL's types.
  Term tensor(std::string_view name) const;
  Term tensorOf(const Tensor& elements) const;
  /// Converts the graph `name` into the emitter's block, and gives its outputs.
  Terms graph(std::string_view name, const Terms& arguments) const;
  void ignore(std::initializer_list<std::string_view> names) const;

  int64_t outputCount() const;
  /// Something reads that output.
  bool wants(int64_t output) const;
  /// If the file says.
  std::optional<int64_t> declaredRank(int64_t output) const;

  /// The model breaks ONNX's rules.
  template <class... Args>
  void require(bool holds, fmt::format_string<Args...> problem, Args&&... args) const {
    if (!holds) fail(emitter().location, Code::badOnnx, problem, std::forward<Args>(args)...);
  }
  /// It is valid, but milane cannot convert `what`.
  [[noreturn]] void refuse(std::string_view what) const;

 private:
  friend class Converter;

  Term limit(int64_t input, int sign) const;
  /// Null if it is absent and `isOptional`. Fails unless it is of that kind.
  const onnx_proto::Attribute* attribute(std::string_view name, int kind, bool isOptional) const;

  const onnx_proto::Node& proto_;
  Scope& scope_;
  int64_t opset_;
  Terms inputs_;
  AttributeMap attributes_;
  mutable std::set<std::string, std::less<>> asked_;
  /// Its operator only moves its inputs, so they may hold anything.
  bool takesAnyInteger_ = false;
};

}  // namespace milane::grammar::onnx
