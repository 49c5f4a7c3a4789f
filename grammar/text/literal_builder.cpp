#include "grammar/text/literal_builder.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "grammar/text/scalars.h"
#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/convert.h"

namespace milane::grammar {
namespace {

using ir::Literal;
using ir::Type;
using ir::TypeKind;

/// The bracket that a literal of `type` starts with; zero if there is none.
char bracketOf(const Type& type) {
  switch (type.kind()) {
    case TypeKind::list: return '[';
    case TypeKind::tuple: return '(';
    case TypeKind::dict: return '{';
    default: return '\0';
  }
}

/// How many members a container must have.
std::int64_t lengthOf(const Type& type) {
  if (type.kind() == TypeKind::list) return type.listLength();
  return type.kind() == TypeKind::tuple ? std::ssize(type.members()) : unknownSize;
}

const Tensor& blobField(const Literal& field, std::string_view name, DType dtype) {
  if (field.type != Type(dtype, {}) || !field.tensor) {
    fail(field.location, Code::badLiteral, "expected an inline {} as BLOBFILE's {}, found {}{}",
         dtype, name, field.blob ? "a stored " : "", field.type);
  }
  return *field.tensor;
}

}  // namespace

void LiteralBuilder::push(Type type, bool isMember) {
  Frame& frame = frames_.emplace_back();
  frame.literal.type = std::move(type);
  frame.isMember = isMember;
}

LiteralBuilder::Frame& LiteralBuilder::enter(Text token) {
  if (!axes_.empty()) {
    ++axes_.back().count;
    return frames_.back();
  }
  if (const Frame& outer = frames_.back(); !outer.start.empty()) {
    const Type& type = outer.literal.type;
    const std::size_t index = outer.literal.members.size();
    if (type.kind() == TypeKind::tuple && index == type.members().size()) {
      fail(input_.at(token), Code::badLiteral, "expected only {} for {}",
           countOf(lengthOf(type), "member"), type);
    }
    push(type.members()[index % type.members().size()], /*isMember=*/true);
  }
  Frame& frame = frames_.back();
  const Type& type = frame.literal.type;
  if (!type.isTensor() && !bracketOf(type)) {
    fail(input_.at(token), Code::badType, "a constant cannot have type {}", type);
  }
  frame.start = token;
  shape_ = type.shape;
  return frame;
}

void LiteralBuilder::complete(Text lastToken) {
  Frame& frame = frames_.back();
  if (!frame.isMember) return;
  frame.literal.location = input_.at(spanning(frame.start, lastToken));
  frames_[frames_.size() - 2].literal.members.push_back(std::move(frame.literal));
  frames_.pop_back();
}

void LiteralBuilder::end(Text lastToken) {
  Literal& literal = finished_.emplace_back(std::move(frames_.back().literal));
  literal.location = input_.at(spanning(starts_.back(), lastToken));
  frames_.pop_back();
  starts_.pop_back();
}

void LiteralBuilder::failAt(Text token, const Type& type) const {
  std::string expected = fmt::format("'{}'", type.isTensor() ? '[' : bracketOf(type));
  if (type.isTensor() && axes_.size() == type.shape.size()) expected = "a single element";
  Diagnostic error = makeError(input_.at(token), Code::badLiteral, "expected {} for {}, found {}",
                               expected, type, quote(token));
  if (type.isTensor() && type.rank() > 0) {
    error.fix = "write every element, inside one pair of brackets for each axis";
  }
  fail(std::move(error));
}

void LiteralBuilder::scalar(Text token) {
  Literal& literal = enter(token).literal;
  const Type& type = literal.type;
  if (!type.isTensor() || axes_.size() != type.shape.size()) failAt(token, type);
  addElement(token, type.dtype);
  if (!axes_.empty()) return;
  literal.tensor = takeTensor(type.dtype);
  complete(token);
}

void LiteralBuilder::open(Text bracket) {
  const Type& type = enter(bracket).literal.type;
  if (!type.isTensor()) {
    if (bracket[0] != bracketOf(type)) failAt(bracket, type);
    return;
  }
  if (bracket[0] != '[' || axes_.size() == type.shape.size()) failAt(bracket, type);
  axes_.push_back({bracket});
}

void LiteralBuilder::close(Text bracket) {
  Frame& frame = frames_.back();
  Literal& literal = frame.literal;
  if (literal.type.isTensor()) {
    closeAxis(bracket);
    if (!axes_.empty()) return;
    literal.tensor = takeTensor(literal.type.dtype);
  } else if (!ir::compatible(lengthOf(literal.type), std::ssize(literal.members))) {
    fail(input_.at(spanning(frame.start, bracket)), Code::badLiteral,
         "expected {} for {}, found {}", countOf(lengthOf(literal.type), "member"), literal.type,
         literal.members.size());
  }
  complete(bracket);
}

void LiteralBuilder::closeAxis(Text bracket) {
  const Axis axis = axes_.back();
  axes_.pop_back();
  std::int64_t& size = shape_[axes_.size()];
  if (size == unknownSize) size = axis.count;
  // `[]` will do for any tensor without elements.
  const bool isBare = axes_.empty() && axis.count == 0 && std::ranges::count(shape_, 0) > 0;
  if (size != axis.count && !isBare) {
    fail(input_.at(spanning(axis.bracket, bracket)), Code::badLiteral,
         "expected {} along axis {} of {}, found {}", countOf(size, "element"), axes_.size(),
         frames_.back().literal.type, axis.count);
  }
  // The axes inside an empty one are never written.
  if (axes_.empty()) std::ranges::replace(shape_, unknownSize, 0);
}

void LiteralBuilder::addElement(Text token, DType dtype) {
  if (dtype == DType::string) {
    readString(input_, token, strings_);
    strings_.push_back('\0');
    return;
  }
  if (!ir::isFloat(dtype)) {
    integers_.push_back(readInteger(input_, token, dtype));
    return;
  }
  const double value = floats_.emplace_back(readFloat(input_, token, dtype));
  if (std::abs(value) <= ir::highestValue(dtype)) return;
  if (std::isnan(value)) {
    if (nan_.empty()) nan_ = token;
    return;
  }
  if (hasOverflowed_) return;
  const double stored = ir::scalarTensor(dtype, value).values<double>()[0];
  if (std::isfinite(stored) || (token.ends_with("inf") && std::isinf(stored))) return;
  hasOverflowed_ = true;
  input_.diagnostics.warning(input_.at(token), Code::literalOverflow,
                             "{} becomes {} in {}, whose largest value is {}", quote(token), stored,
                             dtype, ir::highestValue(dtype));
}

Tensor LiteralBuilder::takeTensor(DType dtype) {
  if (dtype == DType::string) {
    auto owner = std::make_shared<const std::string>(strings_);
    strings_.clear();
    const auto bytes = std::as_bytes(std::span(*owner));
    return Tensor::view(dtype, std::move(shape_), bytes, std::move(owner));
  }
  ir::RawBuffer buffer(dtype, std::move(shape_));
  const auto convert = [&]<class Wide>(std::vector<Wide>& values) {
    ir::convertElements(dtypeOf<Wide>, std::as_bytes(std::span(values)).data(), dtype,
                        buffer.bytes(), buffer.size());
    values.clear();
  };
  ir::isFloat(dtype) ? convert(floats_) : convert(integers_);
  hasOverflowed_ = false;
  return buffer.finish();
}

void LiteralBuilder::beginBlob(Text keyword) {
  const Type& type = enter(keyword).literal.type;
  if (!axes_.empty()) {
    fail(input_.at(keyword), Code::badLiteral, "BLOBFILE stands for a whole tensor, not a part");
  }
  if (!type.isTensor() || !ir::isStatic(type.shape)) {
    fail(input_.at(keyword), Code::badLiteral,
         "expected a tensor of known sizes for BLOBFILE, found {}", type);
  }
}

void LiteralBuilder::endBlob(Text bracket) {
  const Tensor& path = blobField(finished_[finished_.size() - 2], "path", DType::string);
  const Tensor& offset = blobField(finished_.back(), "offset", DType::uint64);
  frames_.back().literal.blob = {std::string(ir::stringsOf(path)[0]),
                                 ir::Elements<std::uint64_t>(offset)[0]};
  finished_.resize(finished_.size() - 2);
  complete(bracket);
}

Constant LiteralBuilder::take() {
  Constant constant{std::move(finished_.back()), std::exchange(nan_, {})};
  finished_.pop_back();
  return constant;
}

void LiteralBuilder::clear() {
  starts_.clear();
  frames_.clear();
  finished_.clear();
  nan_ = {};
  axes_.clear();
  floats_.clear();
  integers_.clear();
  strings_.clear();
  hasOverflowed_ = false;
}

}  // namespace milane::grammar
