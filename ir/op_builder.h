// Makes ops with checked arguments and inferred types. Passes and the public Graph both use it.
#pragma once

#include <concepts>
#include <initializer_list>
#include <span>
#include <string_view>
#include <variant>

#include "ir/operation.h"
#include "ir/schema/op_def.h"

namespace milane::ir {

/// `{"x", value}`, `{"axis", -1}`, `{"perm", Shape{1, 0}}`, `{"mode", "reflect"}`. A null Value
/// leaves the argument out. Anything but a Value becomes an inline constant.
struct NamedArgument {
  NamedArgument(std::string_view param, Value* value) : param(param), given(value) {}
  NamedArgument(std::string_view param, Tensor value) : param(param), given(std::move(value)) {}
  template <std::convertible_to<Setting> Given>
  NamedArgument(std::string_view param, Given&& value)
      : param(param), given(Setting(std::forward<Given>(value))) {}

  std::string_view param;
  std::variant<Value*, Tensor, Setting> given;
};

class OpBuilder {
 public:
  /// Given to each new op.
  Location location;

  /// New ops go before `position`, which may be a block's terminator.
  OpBuilder(Opset opset, Operation& position) : opset_(opset), position_(&position) {}
  virtual ~OpBuilder() = default;

  Opset opset() const { return opset_; }
  /// Also takes the location of `position`.
  void moveBefore(Operation& position);

  /// Repeat a name to pass several values to a variadic parameter. If the call is wrong, throws
  /// Error and inserts nothing.
  Operation& createOp(Op kind, std::span<const NamedArgument> arguments);
  /// For an op with one result.
  Value* create(Op kind, std::initializer_list<NamedArgument> arguments) {
    return createOp(kind, arguments).result();
  }

  /// Inline, unless it has a name.
  Value* constant(Tensor value, std::string name = {});

  // These return `x` itself if there is nothing to do.
  Value* cast(Value* x, DType dtype);
  Value* reshape(Value* x, const Shape& shape);
  Value* transpose(Value* x, const Shape& perm);

  Operation& insert(std::unique_ptr<Operation> op);

 protected:
  virtual void inserted(Operation&) {}

 private:
  Opset opset_;
  Operation* position_;
};

/// Throws Error unless `opset` has an op of that name.
const OpDef& opDefNamed(std::string_view name, Opset opset, const Location& location);

}  // namespace milane::ir
