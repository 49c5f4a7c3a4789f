#include "grammar/text/type_builder.h"

#include <charconv>

#include "support/limits.h"

namespace milane::grammar {

using ir::Type;

void TypeBuilder::beginSizes(Text bracket) {
  sizes_.clear();
  sizesText_ = bracket;
}

void TypeBuilder::size(Text number) {
  std::uint64_t size = 0;
  const auto [stop, problem] = std::from_chars(number.data(), number.data() + number.size(), size);
  if (stop != number.data() + number.size()) {
    Diagnostic error = makeError(input_.at(number), Code::badType,
                                 "expected a size of 0 or more, found {}", quote(number));
    if (number == "-1") error.fix = "an unknown size is written '?'";
    fail(std::move(error));
  }
  // Strides may be larger than any one axis; shapes get their own, tighter check.
  if (problem != std::errc() || size > limits::elements) {
    fail(input_.at(number), Code::limitExceeded, "size {} is above the limit of {}", quote(number),
         limits::axisSize);
  }
  sizes_.push_back(static_cast<std::int64_t>(size));
}

Shape TypeBuilder::shape() const {
  if (const auto reason = ir::exceededLimit(sizes_)) {
    fail(input_.at(sizesText_), Code::limitExceeded, "{}", *reason);
  }
  return {sizes_.begin(), sizes_.end()};
}

Shape TypeBuilder::onePerAxis(std::string_view noun) const {
  if (sizes_.size() != stack_.back().shape.size()) {
    fail(input_.at(sizesText_), Code::badType, "expected {}, one for each axis, found {}",
         countOf(stack_.back().rank(), noun), sizes_.size());
  }
  return {sizes_.begin(), sizes_.end()};
}

void TypeBuilder::scalar(Text elementType) {
  stack_.emplace_back(*ir::parseDType(elementType), Shape());
}

void TypeBuilder::tensor() { stack_.back().shape = shape(); }

void TypeBuilder::state(Text bracket) {
  if (!stack_.back().isTensor()) {
    fail(input_.at(bracket), Code::badType, "a state holds a tensor, not {}", stack_.back());
  }
  stack_.push_back(Type::state(take()));
}

void TypeBuilder::list() { stack_.push_back(Type::list(take(), sizes_.back())); }

void TypeBuilder::dict() {
  Type value = take();
  stack_.push_back(Type::dict(take(), std::move(value)));
}

void TypeBuilder::endTuple() {
  const auto first = stack_.begin() + static_cast<std::ptrdiff_t>(tupleStarts_.back());
  tupleStarts_.pop_back();
  ir::Types members(first, stack_.end());
  stack_.erase(first, stack_.end());
  stack_.push_back(Type::tuple(std::move(members)));
}

void TypeBuilder::buffer() {
  Shape interleave = onePerAxis("interleave factor");
  stack_.push_back(Type::buffer(take(), strides_, std::move(interleave)));
}

void TypeBuilder::pixelBuffer() {
  stack_.push_back(Type::pixelBuffer(std::string(pixelFormat_), shape()));
}

Type TypeBuilder::take() {
  Type type = std::move(stack_.back());
  stack_.pop_back();
  return type;
}

void TypeBuilder::clear() {
  stack_.clear();
  tupleStarts_.clear();
}

}  // namespace milane::grammar
