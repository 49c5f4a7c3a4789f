#include "grammar/package/literals.h"

#include <algorithm>
#include <cstring>

#include <llvm/Support/ConvertUTF.h>

#include "formats/coreml/element_codes.h"
#include "ir/tensor/elements.h"
#include "support/diagnostics.h"
#include "support/limits.h"

namespace milane::grammar {
namespace {

using ir::Literal;
using ir::Type;
using ir::TypeKind;

std::int64_t decodeSize(const proto::Size& size, const Location& at) {
  if (size.unknown().is_variadic()) fail(at, Code::badType, "a tensor's rank must be known");
  if (!size.has_known()) return unknownSize;
  if (size.known().value() > limits::axisSize) {
    fail(at, Code::limitExceeded, "size {} is above the limit of {}", size.known().value(),
         limits::axisSize);
  }
  return static_cast<std::int64_t>(size.known().value());
}

Type decodeTensorType(const proto::TensorType& type, const Location& at) {
  const auto* element =
      std::ranges::find(formats::elementCodes, type.dtype(), &formats::ElementCode::code);
  if (element == std::end(formats::elementCodes)) {
    fail(at, Code::badType, "unknown element type {}", type.dtype());
  }
  if (type.rank() < 0) fail(at, Code::badType, "a tensor's rank must be known");
  if (type.rank() != type.sizes_size()) {
    fail(at, Code::badType, "expected {} for a tensor of that rank, found {}",
         countOf(type.rank(), "size"), type.sizes_size());
  }
  Shape shape;
  for (const proto::Size& size : type.sizes()) shape.push_back(decodeSize(size, at));
  if (const auto reason = ir::exceededLimit(shape)) fail(at, Code::limitExceeded, "{}", *reason);
  return {element->dtype, std::move(shape)};
}

std::string checkedText(const std::string& text, const Location& at) {
  const auto* first = reinterpret_cast<const llvm::UTF8*>(text.data());
  if (text.find('\0') != std::string::npos ||
      !llvm::isLegalUTF8String(&first, first + text.size())) {
    fail(at, Code::badEncoding, "a string must be UTF-8, with no zero byte");
  }
  return text;
}

void requireCount(const Type& type, std::int64_t found, const Location& at) {
  const std::int64_t expected = ir::elementCount(type.shape);
  if (found == expected) return;
  fail(at, Code::badLiteral, "expected {} for {}, found {}", countOf(expected, "element"), type,
       found);
}

template <class T>
Tensor decodeNumbers(const google::protobuf::RepeatedField<T>& numbers, const Type& type,
                     const Location& at) {
  requireCount(type, numbers.size(), at);
  if (!numbers.empty() && ir::isFloat(type.dtype) != std::is_floating_point_v<T>) {
    fail(at, Code::badLiteral, "expected the elements of {}, found {}", type,
         std::is_floating_point_v<T> ? "floats" : "integers");
  }
  ir::Buffer<T> buffer(type.shape);
  std::copy(numbers.begin(), numbers.end(), buffer.begin());
  const Tensor wide = buffer.finish();
  // The field is signed, so the upper half of uint64 arrives negative.
  const auto misfit =
      type.dtype == DType::uint64 ? std::nullopt : ir::firstMisfit(wide, type.dtype);
  if (misfit) fail(at, Code::badLiteral, "{} cannot hold {}", type.dtype, *misfit);
  return wide.to(type.dtype);
}

Tensor decodeBytes(const std::string& bytes, const Type& type, const Location& at) {
  const std::int64_t expected = ir::byteSize(type.dtype, ir::elementCount(type.shape));
  if (std::ssize(bytes) != expected) {
    fail(at, Code::badLiteral, "expected {} for {}, found {}", countOf(expected, "byte"), type,
         bytes.size());
  }
  ir::RawBuffer buffer(type.dtype == DType::boolean ? DType::uint8 : type.dtype, type.shape);
  if (!bytes.empty()) std::memcpy(buffer.bytes(), bytes.data(), bytes.size());
  return buffer.finish().to(type.dtype);
}

Tensor decodeTensor(const proto::Elements& elements, const Type& type, const Location& at) {
  if (type.dtype == DType::string) {
    requireCount(type, elements.strings().items_size(), at);
    std::vector<std::string> texts;
    for (const std::string& text : elements.strings().items())
      texts.push_back(checkedText(text, at));
    return ir::stringTensor(type.shape, texts);
  }
  switch (elements.kind_case()) {
    case proto::Elements::kFloats: return decodeNumbers(elements.floats().items(), type, at);
    case proto::Elements::kDoubles: return decodeNumbers(elements.doubles().items(), type, at);
    case proto::Elements::kInts: return decodeNumbers(elements.ints().items(), type, at);
    case proto::Elements::kBools: return decodeNumbers(elements.bools().items(), type, at);
    case proto::Elements::kLongs: return decodeNumbers(elements.longs().items(), type, at);
    case proto::Elements::kStrings:
      fail(at, Code::badLiteral, "expected the elements of {}, found strings", type);
    default: return decodeBytes(elements.raw().data(), type, at);
  }
}

/// Like `ir::compatible`, but for the lengths of lists too, since the text is read by them.
bool fitsDeclared(const Type& type, const Type& declared) {
  if (type.kind() != declared.kind()) return false;
  if (type.isTensor()) return ir::compatible(type, declared);
  return (declared.listLength() == unknownSize || type.listLength() == declared.listLength()) &&
         std::ranges::equal(type.members(), declared.members(), fitsDeclared);
}

void decodeMembers(const proto::Immediate& immediate, Literal& container) {
  const Type& type = container.type;
  const Location& at = container.location;
  const auto add = [&](const proto::Literal& encoded) {
    const Type& declared = type.members()[container.members.size() % type.members().size()];
    const Literal& member = container.members.emplace_back(decodeLiteral(encoded, at));
    if (!fitsDeclared(member.type, declared) || (member.blob && !ir::isStatic(declared.shape))) {
      fail(at, Code::badLiteral, "expected {} in {}, found {}", declared, type, member.type);
    }
  };
  std::int64_t length = unknownSize;
  if (type.kind() == TypeKind::dict && immediate.has_dict()) {
    for (const proto::Entry& entry : immediate.dict().items()) {
      add(entry.key());
      add(entry.value());
    }
  } else if (type.kind() == TypeKind::list && immediate.has_list()) {
    for (const proto::Literal& item : immediate.list().items()) add(item);
    length = type.listLength();
  } else if (type.kind() == TypeKind::tuple && immediate.has_tuple()) {
    for (const proto::Literal& item : immediate.tuple().items()) add(item);
    length = std::ssize(type.members());
  } else {
    fail(at, Code::badLiteral, "expected a value of {}, found another kind", type);
  }
  if (!ir::compatible(length, std::ssize(container.members))) {
    fail(at, Code::badLiteral, "expected {} for {}, found {}", countOf(length, "member"), type,
         container.members.size());
  }
}

}  // namespace

Type decodeType(const proto::Type& type, const Location& at) {
  switch (type.kind_case()) {
    case proto::Type::kTensor: return decodeTensorType(type.tensor(), at);
    case proto::Type::kList:
      return Type::list(decodeType(type.list().element(), at),
                        decodeSize(type.list().length(), at));
    case proto::Type::kDict:
      return Type::dict(decodeType(type.dict().key(), at), decodeType(type.dict().value(), at));
    case proto::Type::kTuple: {
      ir::Types members;
      for (const proto::Type& each : type.tuple().members())
        members.push_back(decodeType(each, at));
      if (members.empty()) fail(at, Code::badType, "a tuple must have a member");
      return Type::tuple(std::move(members));
    }
    case proto::Type::kState: {
      Type held = decodeType(type.state().held(), at);
      if (!held.isTensor()) fail(at, Code::badType, "a state holds a tensor, not {}", held);
      return Type::state(std::move(held));
    }
    default:
      fail(at, Code::badType, "a type is missing, or is of a kind that milane does not know");
  }
}

Literal decodeLiteral(const proto::Literal& literal, const Location& at) {
  Literal result{.type = decodeType(literal.type(), at), .location = at};
  const Type& type = result.type;
  if (type.kind() == TypeKind::state || (type.isTensor() && !ir::isStatic(type.shape))) {
    fail(at, Code::badType, "a constant cannot have type {}", type);
  }
  if (!type.isTensor()) {
    decodeMembers(literal.immediate(), result);
  } else if (literal.has_blob()) {
    result.blob = {checkedText(literal.blob().path(), at), literal.blob().offset()};
  } else {
    result.tensor = decodeTensor(literal.immediate().tensor(), type, at);
  }
  return result;
}

}  // namespace milane::grammar
