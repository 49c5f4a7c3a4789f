// Building MIL programs in C++. milane/ops.h has a function for each op; docs/builder.md is the
// guide.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "milane/error.h"
#include "milane/program.h"
#include "milane/tensor.h"

namespace milane {

namespace ir {
class GraphBuilder;
class Value;
}  // namespace ir

class Argument;

/// The line of the user's C++ that a call is on, for errors and warnings. Leave it to its default.
using Where = std::source_location;

/// A tensor in a Graph, whose type is known and whose elements are not. Copies are cheap, and keep
/// the graph alive.
class Value {
 public:
  /// An empty value, to be assigned later. Using it throws Error.
  Value() = default;

  DType dtype() const;
  const Shape& shape() const;

  /// Names it in the printed program, as nearly as is valid and unique. An input keeps its name.
  Value named(std::string_view name) const;

  // A literal takes the type of the other operand. Two tensors must have one type already.
  friend Value operator+(const Argument& x, const Argument& y);
  friend Value operator-(const Argument& x, const Argument& y);
  friend Value operator*(const Argument& x, const Argument& y);
  friend Value operator/(const Argument& x, const Argument& y);
  friend Value operator-(const Argument& x);

 private:
  friend class ir::GraphBuilder;

  std::shared_ptr<ir::GraphBuilder> graph_;
  ir::Value* value_ = nullptr;
};

/// Anything that can be passed to an op: a Value, several of them for a variadic parameter, a
/// Tensor of constants, or a literal such as `1e-5`, `true`, `"reflect"` or `{0, 2, 1}`.
class Argument {
 public:
  /// Leaves the argument out.
  Argument() = default;

  Argument(Value value, Where where = Where::current())
      : given_(std::vector{std::move(value)}), where_(where) {}
  Argument(std::vector<Value> values) : given_(std::move(values)) {}
  Argument(std::initializer_list<Value> values) : given_(std::vector(values)) {}
  Argument(Tensor constant) : given_(std::move(constant)) {}
  Argument(Shape integers) : given_(std::move(integers)) {}
  Argument(std::initializer_list<std::int64_t> integers) : given_(Shape(integers)) {}
  Argument(std::string text) : given_(std::move(text)) {}
  Argument(const char* text) : given_(std::string(text)) {}
  Argument(std::same_as<bool> auto truth) : given_(truth) {}
  Argument(std::floating_point auto number) : given_(static_cast<double>(number)) {}
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  Argument(Integer number) : given_(static_cast<std::int64_t>(number)) {}
  /// For the `dtype` of `cast`.
  Argument(DType dtype) : given_(std::string(toString(dtype))) {}

 private:
  friend class ir::GraphBuilder;

  std::variant<std::vector<Value>, Tensor, Shape, std::string, bool, double, std::int64_t> given_;
  Where where_;  // An operator can have no default parameter, so its operand notes the line.
};

using NamedArguments = std::initializer_list<std::pair<std::string_view, Argument>>;

/// A program with one function, `main<ios18>`, under construction. Types are inferred at each call.
/// A wrong call throws an Error that names its line, and leaves the graph as it was.
///
/// Copies refer to the same graph. One thread at a time may add to it.
class Graph {
 public:
  Graph();
  // Declared so that a move copies, and no Graph is ever empty.
  Graph(const Graph&) = default;
  Graph& operator=(const Graph&) = default;

  /// `shape` may hold unknownSize.
  Value input(std::string_view name, DType dtype, Shape shape, Where where = Where::current());
  /// Needed only where an op has no other Value to tell it its graph.
  Value constant(Tensor value, Where where = Where::current());
  void output(std::string_view name, const Value& value, Where where = Where::current());

  /// Calls an op by its MIL name, and returns all of its results.
  std::vector<Value> op(std::string_view name, NamedArguments arguments,
                        Where where = Where::current());

  /// The program as it stands, for `toMil`, `compile` and the rest. Throws Error if it has no
  /// output.
  operator Program() const;

 private:
  std::shared_ptr<ir::GraphBuilder> builder_;
};

}  // namespace milane
