#include "passes/input_shapes.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "ir/tensor/elements.h"

namespace milane::passes {
namespace {

using namespace ir;

constexpr std::string_view flexibility = "FlexibleShapeInformation";

bool isText(const Literal& literal, std::string_view text) {
  return literal.tensor && *literal.tensor == stringTensor(text);
}

/// Core ML writes `(("DefaultShapes", {{"x", [1, 32]}}), ("RangeDims", ...))`.
std::optional<Shape> defaultShape(const Function& function, std::string_view input) {
  const Literal* information = findAttribute(function.attributes, flexibility);
  if (!information) return std::nullopt;
  for (const Literal& section : information->members) {
    if (section.members.size() != 2 || !isText(section.members[0], "DefaultShapes")) continue;
    const std::vector<Literal>& entries = section.members[1].members;
    for (std::size_t i = 0; i + 1 < entries.size(); i += 2) {
      const std::optional<Tensor>& sizes = entries[i + 1].tensor;
      if (isText(entries[i], input) && sizes && isInteger(sizes->dtype())) {
        return sizes->values<int64_t>();
      }
    }
  }
  return std::nullopt;
}

void fix(Value& input, const Shape& shape) {
  const auto isNegative = [](int64_t size) { return size < 0; };
  if (!compatible(input.shape(), shape) || std::ranges::any_of(shape, isNegative)) {
    fail(input.location, Code::badOption, "input '{}' has shape {}, so it cannot be fixed to {}",
         input.name, shapeText(input.shape()), intsText(shape));
  }
  if (const auto limit = exceededLimit(shape)) {
    fail(input.location, Code::limitExceeded, "input '{}': {}", input.name, *limit);
  }
  input.type.shape = shape;
}

void requireInput(const Module& module, std::string_view name) {
  std::vector<std::string_view> inputs;
  for (const auto& function : module.functions) {
    for (const Value& input : function->body.params()) inputs.push_back(input.name);
  }
  if (std::ranges::count(inputs, name) > 0) return;
  Diagnostic error = makeError(module.location, Code::badOption,
                               "there is no input '{}' to give a shape to; the model takes {}",
                               name, inputs.empty() ? "none" : listOf(inputs, "and"));
  error.fix = didYouMean(name, inputs);
  fail(std::move(error));
}

}  // namespace

void fixInputShapes(Module& module, const InputShapes& shapes) {
  for (const auto& [name, shape] : shapes) requireInput(module, name);
  for (const auto& function : module.functions) {
    for (Value& input : function->body.params()) {
      if (const auto given = shapes.find(input.name); given != shapes.end()) {
        fix(input, given->second);
      } else if (!isStatic(input.shape())) {
        if (const auto shape = defaultShape(*function, input.name)) fix(input, *shape);
      }
    }
    std::erase_if(function->attributes, [](const Attribute& a) { return a.name == flexibility; });
  }
}

void warnOfFlexibleInputs(const Function& function, Diagnostics& diagnostics) {
  for (const Value& input : function.body.params()) {
    if (isStatic(input.shape())) continue;
    Shape example = input.shape();
    std::ranges::replace(example, unknownSize, 128);
    diagnostics
        .warning(input.location, Code::flexibleInput,
                 "input '{}' has shape {}, so the ops that depend on its size stay on the CPU",
                 input.name, shapeText(input.shape()))
        .fix = fmt::format("compile it with a fixed shape, as in --shape {}={}", input.name,
                           fmt::join(example, "x"));
  }
}

}  // namespace milane::passes
