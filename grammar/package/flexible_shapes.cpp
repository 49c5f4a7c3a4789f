#include "grammar/package/flexible_shapes.h"

#include <algorithm>
#include <map>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/SHA256.h>

#include "ir/flexibility.h"
#include "ir/tensor/elements.h"
#include "support/diagnostics.h"
#include "support/limits.h"

namespace milane::grammar {
namespace {

using ir::Literal;
using ir::Type;

/// The shapes that one input may take.
struct Flexibility {
  Shape byDefault;
  std::vector<Shape> choices{};
  /// For each axis, the least and the greatest size.
  std::vector<Shape> ranges{};
};

Flexibility flexibilityOf(const proto::Array& array) {
  Flexibility result{{array.shape().begin(), array.shape().end()}};
  for (const proto::Integers& shape : array.choices().items()) {
    result.choices.emplace_back(shape.items().begin(), shape.items().end());
  }
  for (const proto::Range& range : array.ranges().items()) {
    result.ranges.push_back({range.least(), range.most()});
  }
  return result;
}

/// To the program, an image is a tensor whose last axes are its height and width.
Flexibility flexibilityOf(const proto::Image& image, const Shape& tensor) {
  if (tensor.size() < 2) return {};
  const auto sized = [&](const auto& size) {
    Shape shape = tensor;
    shape[shape.size() - 2] = size.height();
    shape.back() = size.width();
    return shape;
  };
  Flexibility result{sized(image)};
  for (const proto::ImageSize& size : image.choices().items())
    result.choices.push_back(sized(size));
  if (!image.has_ranges()) return result;
  for (std::size_t i = 0; i + 2 < tensor.size(); ++i)
    result.ranges.push_back({tensor[i], tensor[i]});
  for (const proto::Range* range : {&image.ranges().height(), &image.ranges().width()}) {
    result.ranges.push_back({range->least(), range->most()});
  }
  return result;
}

class FlexibleShapes {
 public:
  explicit FlexibleShapes(Location at) : at_(std::move(at)) {}

  void add(const std::string& input, Flexibility flexibility) {
    if (flexibility.choices.empty() && flexibility.ranges.empty()) return;
    if (flexibility.byDefault.empty() && !flexibility.choices.empty()) {
      flexibility.byDefault = flexibility.choices.front();
    } else if (flexibility.byDefault.empty()) {
      for (const Shape& range : flexibility.ranges) flexibility.byDefault.push_back(range.front());
    }
    inputs_[input] = std::move(flexibility);
  }

  bool empty() const { return inputs_.empty(); }

  Literal attribute() const {
    Literal defaults = dictOf(shapeType_);
    Literal ranges = dictOf(Type::list(Type(int32, {2}), unknownSize));
    for (const auto& [name, input] : inputs_) {
      put(defaults, name, sizes(input.byDefault));
      if (input.ranges.empty()) continue;
      Literal axes{ranges.type.members().back()};
      for (const Shape& range : input.ranges) axes.members.push_back(sizes(range));
      put(ranges, name, std::move(axes));
    }
    std::vector<Literal> sections;
    const auto addSection = [&](std::string_view title, const Literal& dict) {
      if (!dict.members.empty()) sections.push_back(tupleOf({text(title), dict}));
    };
    addSection("DefaultShapes", defaults);
    addSection("EnumeratedShapes", enumeration());
    addSection("RangeDims", ranges);
    return tupleOf(std::move(sections));
  }

 private:
  static Literal text(std::string_view words) { return Literal::of(ir::stringTensor(words)); }
  static Literal dictOf(Type value) { return {Type::dict({DType::string, {}}, std::move(value))}; }

  static void put(Literal& dict, std::string_view key, Literal value) {
    dict.members.push_back(text(key));
    dict.members.push_back(std::move(value));
  }

  static Literal tupleOf(std::vector<Literal> members) {
    ir::Types types;
    for (const Literal& member : members) types.push_back(member.type);
    return {.type = Type::tuple(std::move(types)), .members = std::move(members)};
  }

  Literal sizes(const Shape& values) const {
    for (const std::int64_t size : values) {
      if (size >= unknownSize && size <= limits::axisSize) continue;
      fail(at_, Code::limitExceeded, "a flexible input has size {}, outside 0 to {}", size,
           limits::axisSize);
    }
    return Literal::of(ir::intsTensor(values));
  }

  /// The inputs take their n-th choices together. Apple keys each such set by a digest of it.
  Literal enumeration() const {
    constexpr std::size_t paddedRank = 5;
    constexpr std::size_t keyLength = 8;
    std::size_t count = 0;
    for (const auto& [name, input] : inputs_) count = std::max(count, input.choices.size());
    std::map<std::string, Literal> sets;
    for (std::size_t i = 0; i < count; ++i) {
      Literal set = dictOf(shapeType_);
      std::string spelling;
      for (const auto& [name, input] : inputs_) {
        if (input.choices.empty()) continue;
        const Shape& shape = i < input.choices.size() ? input.choices[i] : input.byDefault;
        put(set, name, sizes(shape));
        spelling += name + "_";
        for (std::size_t axis = shape.size(); axis < paddedRank; ++axis) spelling += "1_";
        for (const std::int64_t size : shape) spelling += fmt::format("{}_", size);
      }
      const auto digest = llvm::SHA256::hash(llvm::arrayRefFromStringRef(spelling));
      sets[llvm::toHex(digest, /*LowerCase=*/true).substr(0, keyLength)] = std::move(set);
    }
    Literal all = dictOf(dictOf(shapeType_).type);
    for (auto& [key, set] : sets) put(all, key, std::move(set));
    return all;
  }

  Location at_;
  Type shapeType_{int32, {unknownSize}};
  std::map<std::string, Flexibility> inputs_;
};

}  // namespace

void attachFlexibleShapes(ir::Function& function, const proto::Signature& signature) {
  if (ir::findAttribute(function.attributes, ir::flexibilityAttribute)) return;
  std::map<std::string_view, const proto::FeatureType*> described;
  for (const proto::Feature& input : signature.inputs()) described[input.name()] = &input.type();
  FlexibleShapes shapes(function.location);
  for (const ir::Value& input : function.body.params()) {
    const auto entry = described.find(input.name);
    if (entry == described.end()) continue;
    const proto::FeatureType& type = *entry->second;
    shapes.add(input.name, type.has_image() ? flexibilityOf(type.image(), input.shape())
                                            : flexibilityOf(type.array()));
  }
  if (shapes.empty()) return;
  function.attributes.push_back({std::string(ir::flexibilityAttribute), shapes.attribute()});
}

}  // namespace milane::grammar
