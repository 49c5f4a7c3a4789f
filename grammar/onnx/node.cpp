#include "grammar/onnx/node.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "grammar/onnx/converter.h"
#include "grammar/onnx/element_types.h"

namespace milane::grammar::onnx {
namespace {

/// ONNX's codes for what an attribute holds.
enum AttributeKind {
  aReal = 1,
  anInteger,
  aText,
  aTensor,
  aGraph,
  someReals,
  someIntegers,
  someTexts
};

constexpr std::string_view kindNames[] = {"",         "a float",  "an integer",
                                          "a string", "a tensor", "a graph",
                                          "floats",   "integers", "strings"};

}  // namespace

Node::Node(const onnx_proto::Node& proto, Scope& scope, int64_t opset)
    : proto_(proto), scope_(scope), opset_(opset) {
  for (const std::string& name : proto.inputs())
    inputs_.push_back(name.empty() ? Term() : scope.find(name));
  for (const onnx_proto::Attribute& given : proto.attributes()) {
    const onnx_proto::Attribute* meant =
        given.reference().empty() ? &given : scope.callersAttribute(given.reference());
    if (meant) attributes_[given.name()] = meant;
  }
}

const std::string& Node::op() const { return proto_.op(); }
bool Node::mayBeUnsigned() const { return scope_.converter.hasUnsigned; }
Emitter& Node::emitter() const { return scope_.converter.emitter; }

Term Node::operator[](int64_t input) const {
  require(has(input), "input {} is missing", input + 1);
  if (!takesAnyInteger_) requireFits(input);
  return inputs_[input];
}

void Node::requireFits(int64_t input) const {
  scope_.converter.requireFits(inputs_[input], proto_.inputs(static_cast<int>(input)));
}

Terms Node::inputs(int64_t first) const {
  require(first > 0 || inputCount() > 0, "it has no input");
  Terms all;
  for (int64_t i = first; i < inputCount(); ++i) all.push_back((*this)[i]);
  return all;
}

const Tensor* Node::original(int64_t input) const {
  const Misfit* misfit = has(input) ? scope_.converter.misfitOf(inputs_[input]) : nullptr;
  return misfit && misfit->original ? &*misfit->original : nullptr;
}

Term Node::limit(int64_t input, int sign) const {
  const Tensor* whole = original(input);
  const bool isIdle = whole && llvm::all_of(whole->values<double>(), [&](double value) {
                        return value * sign >= -double{INT32_MAX};
                      });
  return isIdle ? bound(input) : optional(input);
}

Tensor Node::constant(int64_t input) const {
  std::optional<Tensor> known = (*this)[input].known();
  if (!known) refuse(fmt::format("an input {} that is computed at run time", input + 1));
  return *std::move(known);
}

double Node::number(int64_t input) const {
  const Tensor known = constant(input);
  require(known.size() == 1, "input {} must be one number, but has shape {}", input + 1,
          shapeText(known.shape()));
  return known.values<double>().front();
}

void Node::requireRank(int64_t input, int64_t least, int64_t most) const {
  const Term x = (*this)[input];
  require(x.rank() >= least && x.rank() <= most, "input {} must have rank {}, but has shape {}",
          input + 1, least == most ? std::to_string(least) : fmt::format("{} to {}", least, most),
          shapeText(x.shape()));
}

const onnx_proto::Attribute* Node::attribute(std::string_view name, int kind,
                                             bool isOptional) const {
  asked_.emplace(name);
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) {
    require(isOptional, "the attribute '{}' is missing", name);
    return nullptr;
  }
  require(found->second->kind() == kind, "the attribute '{}' must hold {}", name, kindNames[kind]);
  return found->second;
}

int64_t Node::integer(std::string_view name, std::optional<int64_t> byDefault) const {
  const onnx_proto::Attribute* given = attribute(name, anInteger, byDefault.has_value());
  const int64_t value = given ? given->integer() : byDefault.value_or(0);
  return std::clamp<int64_t>(value, INT32_MIN, INT32_MAX);
}

int64_t Node::count(std::string_view name, std::optional<int64_t> byDefault) const {
  const int64_t value = integer(name, byDefault);
  require(value >= 1, "'{}' must be at least 1, but is {}", name, value);
  return value;
}

double Node::real(std::string_view name, std::optional<double> byDefault) const {
  const onnx_proto::Attribute* given = attribute(name, aReal, byDefault.has_value());
  return given ? given->real() : byDefault.value_or(0);
}

Shape Node::integers(std::string_view name, const Shape& byDefault) const {
  const onnx_proto::Attribute* given = attribute(name, someIntegers, true);
  if (!given) return byDefault;
  Shape values;
  for (const int64_t value : given->integers())
    values.push_back(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX));
  return values;
}

std::vector<float> Node::reals(std::string_view name) const {
  const onnx_proto::Attribute* given = attribute(name, someReals, true);
  return given ? std::vector(given->reals().begin(), given->reals().end()) : std::vector<float>();
}

std::string Node::text(std::string_view name) const {
  return attribute(name, aText, false)->text();
}

std::vector<std::string> Node::texts(std::string_view name) const {
  const onnx_proto::Attribute* given = attribute(name, someTexts, true);
  if (!given) return {};
  return {given->texts().begin(), given->texts().end()};
}

std::string_view Node::choice(std::string_view name,
                              std::initializer_list<std::string_view> choices) const {
  if (!hasAttribute(name)) return *choices.begin();
  const std::string given = text(name);
  const auto* found = std::ranges::find(choices, given);
  if (found == choices.end()) refuse(fmt::format("the {} '{}'", name, given));
  return *found;
}

DType Node::type(std::string_view name, std::optional<DType> byDefault) const {
  const int64_t code = integer(name, byDefault ? std::optional(0) : std::nullopt);
  scope_.converter.hasUnsigned |= isWideUnsigned(formats::onnxElementType(code));
  return code == 0 && byDefault ? *byDefault : computedType(code, emitter().location);
}

std::optional<Shape> Node::setting(std::string_view name, int64_t input) const {
  if (hasAttribute(name)) return integers(name);
  if (!has(input)) return std::nullopt;
  return constant(input).to(int32).values<int64_t>();
}

Term Node::tensor(std::string_view name) const {
  Converter& converter = scope_.converter;
  const onnx_proto::Attribute* given =
      attributes_.contains(name) ? attributes_.find(name)->second : nullptr;
  if (given && given->kind() == anInteger)
    return tensorOf(Tensor({}, Shape{attribute(name, anInteger, false)->integer()}));
  if (given && given->kind() == someIntegers) {
    const auto& values = attribute(name, someIntegers, false)->integers();
    return tensorOf(Tensor({values.size()}, Shape(values.begin(), values.end())));
  }
  return converter.constant(attribute(name, aTensor, false)->tensor(),
                            emitter().block().terminator());
}

Term Node::tensorOf(const Tensor& elements) const {
  return scope_.converter.constant(elements, emitter().block().terminator());
}

Terms Node::graph(std::string_view name, const Terms& arguments) const {
  return scope_.converter.convertNested(attribute(name, aGraph, false)->graph(), scope_, arguments);
}

void Node::ignore(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) asked_.emplace(name);
}

int64_t Node::outputCount() const { return proto_.outputs_size(); }

bool Node::wants(int64_t output) const {
  return output < outputCount() &&
         scope_.converter.isRead(proto_.outputs(static_cast<int>(output)));
}

std::optional<int64_t> Node::declaredRank(int64_t output) const {
  if (output >= outputCount()) return std::nullopt;
  return scope_.declaredRank(proto_.outputs(static_cast<int>(output)));
}

void Node::refuse(std::string_view what) const {
  fail(emitter().location, Code::unsupportedOnnx, "milane cannot convert {}", what);
}

}  // namespace milane::grammar::onnx
