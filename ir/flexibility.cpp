#include "ir/flexibility.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/spelling.h"
#include "ir/tensor/elements.h"

namespace milane::ir {
namespace {

void forEachEntry(const Literal* dict,
                  llvm::function_ref<void(std::string, const Literal&)> visit) {
  for (std::size_t i = 0; dict && i + 1 < dict->members.size(); i += 2) {
    const std::optional<Tensor>& key = dict->members[i].tensor;
    if (!key || Type::of(*key) != Type(DType::string, {})) continue;
    visit(unspelled(stringsOf(*key).front()), dict->members[i + 1]);
  }
}

Shape sizesIn(const Literal& literal) {
  return literal.tensor && isInteger(literal.tensor->dtype()) ? literal.tensor->values<int64_t>()
                                                              : Shape();
}

Shapes shapesIn(const Literal* dict) {
  Shapes shapes;
  forEachEntry(dict, [&](std::string input, const Literal& sizes) {
    if (Shape shape = sizesIn(sizes); !shape.empty()) shapes[std::move(input)] = std::move(shape);
  });
  return shapes;
}

}  // namespace

// Core ML writes `(("DefaultShapes", {{"x", [1, 32]}}), ("RangeDims", ...))`.
Flexibility Flexibility::of(const Function& function) {
  Flexibility result;
  const Literal* sections = findAttribute(function.attributes, flexibilityAttribute);
  if (!sections) return result;
  for (const Literal& section : sections->members) {
    result.defaults.merge(shapesIn(section.entry("DefaultShapes")));
    forEachEntry(section.entry("EnumeratedShapes"), [&](const std::string&, const Literal& entry) {
      result.listed.push_back(shapesIn(&entry));
    });
    forEachEntry(section.entry("RangeDims"), [&](std::string input, const Literal& axes) {
      std::vector<SizeRange>& ranges = result.ranges[std::move(input)];
      for (const Literal& axis : axes.members) {
        const Shape ends = sizesIn(axis);
        ranges.push_back(ends.size() == 2 ? SizeRange{ends[0], ends[1]} : SizeRange());
      }
    });
  }
  return result;
}

void shareNamedSizes(Function& function, const Origin& origin, const Shapes& given) {
  std::map<std::string_view, int64_t> sizes;
  for (const auto& [input, shape] : given) {
    const auto names = origin.axisNames.find(input);
    if (names == origin.axisNames.end() || names->second.size() != shape.size()) continue;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      sizes.try_emplace(names->second[axis], shape[axis]);
  }
  sizes.erase("");
  for (Value& input : function.body.params()) {
    const auto names = origin.axisNames.find(input.name);
    if (names == origin.axisNames.end()) continue;
    for (auto&& [size, name] : llvm::zip(input.type.shape, names->second)) {
      if (size == unknownSize && sizes.contains(name)) size = sizes.at(name);
    }
  }
}

}  // namespace milane::ir
