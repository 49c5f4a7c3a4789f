#include "passes/input_shapes.h"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "ir/clone.h"
#include "ir/flexibility.h"

namespace milane::passes {
namespace {

using namespace ir;

/// For each input that is to be fixed.
Shapes chosenShapes(const Function& function, const InputShapes& given) {
  const Flexibility flexibility = Flexibility::of(function);
  Shapes chosen;
  for (const Value& input : function.body.params()) {
    if (const auto shape = given.find(input.name); shape != given.end()) chosen.insert(*shape);
  }
  const auto agreements = [](const Shapes& entry, const Shapes& with) {
    return llvm::count_if(entry,
                          [&](const auto& shape) { return std::ranges::count(with, shape) > 0; });
  };
  const auto fit = [&](const Shapes& entry) {
    return std::pair(agreements(entry, chosen), agreements(entry, flexibility.defaults));
  };
  const auto entry = std::ranges::max_element(flexibility.listed, {}, fit);
  Shapes others = entry != flexibility.listed.end() && fit(*entry).first > 0 ? *entry : Shapes();
  others.insert(flexibility.defaults.begin(), flexibility.defaults.end());
  for (const Value& input : function.body.params()) {
    if (!isStatic(input.shape())) chosen.insert(others.extract(input.name));
  }
  return chosen;
}

std::string optionFor(std::string_view input, const Shape& shape) {
  return fmt::format("--shape {}={}", input, fmt::join(shape, "x"));
}

/// What the function says that `input` takes, if that leaves out `shape`.
std::optional<std::string> contradiction(const Flexibility& flexibility, const std::string& input,
                                         const Shape& shape) {
  if (const auto ranges = flexibility.ranges.find(input); ranges != flexibility.ranges.end()) {
    for (std::size_t axis = 0; axis < std::min(shape.size(), ranges->second.size()); ++axis) {
      const SizeRange range = ranges->second[axis];
      if (range.holds(shape[axis])) continue;
      return range.most < 0 ? fmt::format("{} or more along axis {}", range.least, axis)
                            : fmt::format("{} to {} along axis {}", range.least, range.most, axis);
    }
  }
  std::set<Shape> listed;
  for (const Shapes& entry : flexibility.listed) {
    if (entry.contains(input)) listed.insert(entry.at(input));
  }
  if (listed.empty() || listed.contains(shape)) return std::nullopt;
  return fmt::format("one of {}", fmt::join(listed, ", "));
}

/// `visit` gets the shape that each flexible input is given, and what contradicts that.
void forEachChoice(
    const Module& module, const InputShapes& given,
    llvm::function_ref<void(const Value&, const Shape&, const std::optional<std::string>&)> visit) {
  for (const auto& function : module.functions) {
    const Flexibility flexibility = Flexibility::of(*function);
    const Shapes chosen = chosenShapes(*function, given);
    for (const Value& input : function->body.params()) {
      if (isStatic(input.shape()) || !chosen.contains(input.name)) continue;
      const Shape& shape = chosen.at(input.name);
      visit(input, shape, contradiction(flexibility, input.name, shape));
    }
  }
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
    const Shapes chosen = chosenShapes(*function, shapes);
    for (Value& input : function->body.params()) {
      if (chosen.contains(input.name)) fix(input, chosen.at(input.name));
    }
    shareNamedSizes(*function, module.origin, shapes);
    std::erase_if(function->attributes,
                  [](const Attribute& a) { return a.name == flexibilityAttribute; });
  }
}

std::vector<std::vector<InputShapes>> shapesToCompile(const Module& module,
                                                      const InputShapes& given) {
  std::vector<std::vector<InputShapes>> all;
  InputShapes untaken = given;
  for (const auto& function : module.functions) {
    const Flexibility flexibility = Flexibility::of(*function);
    InputShapes own;
    for (const Value& input : function->body.params()) {
      const auto shape = given.find(input.name);
      if (shape == given.end() || !compatible(input.shape(), shape->second)) continue;
      own.insert(*shape);
      untaken.erase(input.name);
    }
    std::vector<InputShapes>& sets = all.emplace_back(1, own);
    const auto isListed = [&](const auto& shape) {
      return flexibility.listed.front().contains(shape.first);
    };
    if (flexibility.listed.empty() || llvm::any_of(own, isListed)) continue;
    std::set<Shapes> others;
    for (Shapes entry : flexibility.listed) {
      entry.insert(own.begin(), own.end());
      others.insert(chosenShapes(*function, entry));
    }
    others.erase(chosenShapes(*function, own));
    llvm::append_range(sets, others);
  }
  // Trying them gives the reason.
  if (!untaken.empty()) fixInputShapes(*clone(module), untaken);
  return all;
}

void warnOfUnlistedShapes(const Module& module, const InputShapes& shapes,
                          const WarningHandler& onWarning) {
  Diagnostics diagnostics;
  forEachChoice(module, shapes, [&](const Value& input, const Shape& shape, const auto& range) {
    if (!range || !shapes.contains(input.name) || !compatible(input.shape(), shape)) return;
    diagnostics.warning(input.location, Code::shapeOutsideRange,
                        "input '{}' is fixed to {}, but the model says that it takes {}",
                        input.name, shapeText(shape), *range);
  });
  diagnostics.flush(onWarning);
}

void blameShapes(const Error& error, const Module& source, const InputShapes& shapes) {
  constexpr std::string_view fromSizes[] = {
      "shape-mismatch", "argument-value",     "result-type",    "result-count",
      "bad-block",      "index-out-of-range", "limit-exceeded", "argument-type"};
  std::vector<Diagnostic> diagnostics = error.diagnostics();
  const auto first = std::ranges::find(diagnostics, Severity::error, &Diagnostic::severity);
  if (first != diagnostics.end() && llvm::is_contained(fromSizes, first->code)) {
    forEachChoice(source, shapes, [&](const Value& input, const Shape& shape, const auto& range) {
      const bool isGiven = shapes.contains(input.name);
      first->notes.push_back(
          {input.location.position(),
           isGiven ? fmt::format("this is with {}{}", optionFor(input.name, shape),
                                 range ? ", but the model says that it takes " + *range : "")
                   : fmt::format("this is with the model's default shape for '{}', {}", input.name,
                                 shapeText(shape))});
      first->fix =
          fmt::format("give sizes that the model can run, with --shape {}=...", input.name);
    });
  }
  throw Error(std::move(diagnostics));
}

void warnOfFlexibleInputs(const Function& function, Diagnostics& diagnostics) {
  for (const Value& input : function.body.params()) {
    if (isStatic(input.shape())) continue;
    Shape example = input.shape();
    if (std::ranges::count(example, unknownSize) > 1 && example[0] == unknownSize) example[0] = 1;
    std::ranges::replace(example, unknownSize, 128);
    diagnostics
        .warning(input.location, Code::flexibleInput,
                 "input '{}' has shape {}, so the ops that depend on its size stay on the CPU",
                 input.name, shapeText(input.shape()))
        .fix =
        fmt::format("compile it with a fixed shape, as in {}", optionFor(input.name, example));
  }
}

}  // namespace milane::passes
