#include "ir/type.h"

#include <algorithm>

namespace milane::ir {

struct Type::Detail {
  std::vector<Type> members{};
  int64_t length = unknownSize;
  Shape strides{};
  Shape interleave{};
  std::string format{};

  bool operator==(const Detail&) const = default;
};

Type::Type(TypeKind kind, Type base, Detail detail)
    : dtype(base.dtype),
      shape(std::move(base.shape)),
      kind_(kind),
      detail_(std::make_shared<Detail>(std::move(detail))) {}

Type Type::state(Type tensor) {
  tensor.kind_ = TypeKind::state;
  return tensor;
}

Type Type::buffer(Type tensor, Shape strides, Shape interleave) {
  return {TypeKind::buffer,
          std::move(tensor),
          {.strides = std::move(strides), .interleave = std::move(interleave)}};
}

Type Type::pixelBuffer(std::string format, Shape shape) {
  return {TypeKind::pixelBuffer, {DType::uint8, std::move(shape)}, {.format = std::move(format)}};
}

Type Type::list(Type element, int64_t length) {
  Type base = element.tensor();
  return {TypeKind::list, std::move(base), {.members = {std::move(element)}, .length = length}};
}

Type Type::dict(Type key, Type value) {
  return {TypeKind::dict, {}, {.members = {std::move(key), std::move(value)}}};
}

Type Type::tuple(std::vector<Type> members) {
  return {TypeKind::tuple, {}, {.members = std::move(members)}};
}

const Type::Detail& Type::detail() const {
  static const Detail none;
  return detail_ ? *detail_ : none;
}

const std::vector<Type>& Type::members() const { return detail().members; }
int64_t Type::listLength() const { return detail().length; }
const Shape& Type::strides() const { return detail().strides; }
const Shape& Type::interleave() const { return detail().interleave; }
const std::string& Type::pixelFormat() const { return detail().format; }

void Type::print(std::string& out, Version version) const {
  const auto printMembers = [&](std::string_view opening) {
    out += opening;
    for (const Type& member : members()) {
      if (&member != members().data()) out += ", ";
      member.print(out, version);
    }
  };
  switch (kind_) {
    case TypeKind::tensor:
      if (shape.empty() && version == Version::v1_3) {
        out += toString(dtype);
        return;
      }
      out.append("tensor<").append(toString(dtype)).append(", ").append(shapeText(shape));
      break;
    case TypeKind::state:
      out += "state<";
      tensor().print(out, version);
      break;
    case TypeKind::buffer:
      out += fmt::format("tensor_buffer<{}, shape={}, strides={}, interleave_factors={}", dtype,
                         shapeText(shape), shapeText(strides()), shapeText(interleave()));
      break;
    case TypeKind::pixelBuffer:
      out += fmt::format("pixel_buffer<{}, shape={}", pixelFormat(), shapeText(shape));
      break;
    case TypeKind::list:
      printMembers("list<");
      out += listLength() == unknownSize ? ", ?" : fmt::format(", {}", listLength());
      break;
    case TypeKind::dict: printMembers("dict<"); break;
    case TypeKind::tuple: printMembers("tuple<"); break;
  }
  out += '>';
}

std::string Type::text() const {
  std::string out;
  print(out, Version::v1_3);
  return out;
}

bool Type::operator==(const Type& other) const {
  return kind_ == other.kind_ && dtype == other.dtype && shape == other.shape &&
         (detail_ == other.detail_ || detail() == other.detail());
}

bool compatible(const Type& a, const Type& b) {
  if (a.kind() != b.kind() || a.dtype != b.dtype || !compatible(a.shape, b.shape)) return false;
  if (a.isTensor() || a.kind() == TypeKind::list) return true;
  return compatible(a.strides(), b.strides()) && compatible(a.interleave(), b.interleave()) &&
         a.pixelFormat() == b.pixelFormat() &&
         std::ranges::equal(a.members(), b.members(),
                            [](const Type& x, const Type& y) { return compatible(x, y); });
}

}  // namespace milane::ir
