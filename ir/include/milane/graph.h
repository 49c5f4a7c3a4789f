// Building MIL programs in C++. milane/ops.h has a function for each op; docs/builder.md is the
// guide.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "milane/error.h"
#include "milane/export.h"
#include "milane/program.h"
#include "milane/tensor.h"

namespace milane {

namespace ir {
class GraphBuilder;
class Value;
}  // namespace ir

class Argument;
class Graph;

/// The line of the user's source that a call is on, for errors and warnings. Leave it to its
/// default.
class Where {
 public:
  Where() = default;
  Where(std::source_location here) : file_(here.file_name()), line_(here.line()) {}
  /// `file` must outlive the graph.
  static Where current(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
    Where here;
    here.file_ = file;
    here.line_ = line;
    return here;
  }

  const char* file_name() const { return file_; }  // NOLINT(readability-identifier-naming)
  unsigned line() const { return line_; }

 private:
  const char* file_ = "";
  unsigned line_ = 0;
};

/// Python's `begin:end:step`. `Slice{}` is a whole axis.
struct Slice {
  std::optional<std::int64_t> begin{};
  std::optional<std::int64_t> end{};
  std::int64_t step = 1;
};

/// Python's `...`: as many whole axes as the other entries of a subscript leave.
struct Ellipsis {};

/// What stands between the brackets of `x[0]`, `x[Slice{2, 5}]` or `x[{Ellipsis{}, -1}]`.
class Subscript {
 public:
  using Entry = std::variant<std::int64_t, Slice, Ellipsis>;

  Subscript(std::int64_t index, Where where = Where::current()) : entries_{index}, where_(where) {}
  Subscript(Slice slice, Where where = Where::current()) : entries_{slice}, where_(where) {}
  Subscript(std::initializer_list<Entry> entries, Where where = Where::current())
      : entries_(entries), where_(where) {}
  explicit Subscript(std::span<const Entry> entries, Where where = Where::current())
      : entries_(entries.begin(), entries.end()), where_(where) {}

 private:
  friend class ir::GraphBuilder;

  std::vector<Entry> entries_;
  Where where_;
};

/// A tensor in a Graph, whose type is known and whose elements are not; or a state or a list of
/// such tensors. Copies are cheap, and keep the graph alive.
class MILANE_API Value {
 public:
  /// An empty value, to be assigned later. Using it throws Error.
  Value() = default;

  DType dtype(Where where = Where::current()) const;
  const Shape& shape(Where where = Where::current()) const;
  /// The function that it belongs to.
  Graph graph(Where where = Where::current()) const;

  /// Names it in the printed program, as nearly as is valid and unique. An input keeps its name.
  Value named(std::string_view name, Where where = Where::current()) const;

  /// As in numpy: an integer drops its axis, and a negative one counts from the end.
  Value operator[](const Subscript& subscript) const;

  // All work element by element, and broadcast. A literal or a float Tensor takes the type of the
  // other operand. Two Values must have one type already.
  friend MILANE_API Value operator+(const Argument& x, const Argument& y);
  friend MILANE_API Value operator-(const Argument& x, const Argument& y);
  friend MILANE_API Value operator*(const Argument& x, const Argument& y);
  friend MILANE_API Value operator/(const Argument& x, const Argument& y);
  friend MILANE_API Value operator-(const Argument& x);

  friend MILANE_API Value operator==(const Argument& x, const Argument& y);
  friend MILANE_API Value operator!=(const Argument& x, const Argument& y);
  friend MILANE_API Value operator<(const Argument& x, const Argument& y);
  friend MILANE_API Value operator<=(const Argument& x, const Argument& y);
  friend MILANE_API Value operator>(const Argument& x, const Argument& y);
  friend MILANE_API Value operator>=(const Argument& x, const Argument& y);

  // For bools.
  friend MILANE_API Value operator&(const Argument& x, const Argument& y);
  friend MILANE_API Value operator|(const Argument& x, const Argument& y);
  friend MILANE_API Value operator^(const Argument& x, const Argument& y);
  friend MILANE_API Value operator!(const Argument& x);

 private:
  friend class ir::GraphBuilder;

  std::shared_ptr<ir::GraphBuilder> graph_;
  ir::Value* value_ = nullptr;
};

/// Such as `std::vector<int>` or `std::array<std::int64_t, 2>`.
template <class List>
concept IntegerList = !std::convertible_to<List, std::string_view> && requires(const List& list) {
  requires std::integral<std::iter_value_t<decltype(std::begin(list))>>;
};

/// Anything that can be passed to an op: a Value, several of them for a variadic parameter, a
/// Tensor of constants, or a literal such as `1e-5`, `true`, `"reflect"` or `{0, 2, 1}`.
///
/// A float Tensor takes the type of the float Value beside it, and must not overflow that type.
/// However often one Tensor is passed, the program stores it once.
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
  template <IntegerList List>
  Argument(const List& integers) : given_(Shape(std::begin(integers), std::end(integers))) {}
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

using NamedArguments = std::vector<std::pair<std::string_view, Argument>>;

/// One `ios18` function of a program under construction. Types are inferred at each call. A wrong
/// call throws an Error that names its line, and leaves the program as it was. So does a lambda
/// that throws, and using a Value that it made is then an error.
///
/// Copies refer to the same function. One thread at a time may add to a program.
class MILANE_API Graph {
 public:
  /// The function `main` of a new program.
  Graph();
  // Declared so that a move copies, and no Graph is ever empty.
  Graph(const Graph&) = default;
  Graph& operator=(const Graph&) = default;

  /// The function `name` of the same program, which starts empty. Functions share Tensors, but no
  /// Values. One that stays empty, even `main`, is left out of the program.
  Graph function(std::string_view name, Where where = Where::current());

  /// `shape` may hold unknownSize.
  Value input(std::string_view name, DType dtype, Shape shape, Where where = Where::current());
  /// A tensor that starts as zeros and lasts from one run of a Session to the next. Pass it to
  /// `read_state` and `write_state`, which take effect in the order of the calls.
  Value state(std::string_view name, DType dtype, Shape shape, Where where = Where::current());
  void output(std::string_view name, const Value& value, Where where = Where::current());

  /// In the tensor's own type. Ops take a Tensor directly, if another argument is a Value.
  Value constant(Tensor value, Where where = Where::current());
  /// A float tensor as another float type, which it must not overflow. A large one is not copied.
  Value constant(const Tensor& value, DType dtype, Where where = Where::current());
  /// A scalar.
  Value constant(double value, DType dtype, Where where = Where::current());

  /// An fp16 or fp32 weight that a Trainer may change (milane/training.h). To ops, and in this
  /// graph's own Program, it is the constant `initial`. `name` is any text that no other parameter
  /// of the function has; scopes do not change it.
  Value parameter(std::string_view name, Tensor initial, Where where = Where::current());

  /// Calls an op by its MIL name, and returns all of its results.
  std::vector<Value> op(std::string_view name, const NamedArguments& arguments,
                        Where where = Where::current());

  /// Copies a function of `program` into this one, and returns its outputs by name. The function is
  /// by default `main`, else the only one.
  std::map<std::string, Value> call(const Program& program, const NamedArguments& inputs,
                                    std::string_view function = {}, Where where = Where::current());

  /// Returns `body()`. The names of the values that it makes start with `name` and `_`.
  ///
  /// A layer passes the line that it was called from as `caller`. Errors of the ops in `body`, and
  /// later findings about them, then point there. The outermost caller counts.
  template <std::invocable Body>
  auto scope(std::string_view name, Body&& body, std::optional<Where> caller = {}) {
    using Result = std::remove_cvref_t<std::invoke_result_t<Body>>;
    if constexpr (std::is_void_v<Result>) {
      runInScope(name, [&] { body(); }, caller);
    } else {
      std::optional<Result> result;
      runInScope(name, [&] { result.emplace(body()); }, caller);
      return *std::move(result);
    }
  }

  /// Has `check` called whenever the graph becomes a Program, for a layer that takes several calls
  /// to finish. It may throw Error, and must hold no Graph or Value.
  void beforeUse(std::function<void()> check);

  /// The whole program as it stands, for `toMil`, `compile` and the rest. Throws Error if a
  /// function has no output.
  operator Program() const;

 private:
  friend class Value;
  friend class ir::GraphBuilder;
  explicit Graph(std::shared_ptr<ir::GraphBuilder> builder) : builder_(std::move(builder)) {}
  void runInScope(std::string_view name, const std::function<void()>& body,
                  std::optional<Where> caller);

  std::shared_ptr<ir::GraphBuilder> builder_;
};

// Control flow. Each lambda is called once, now, to build a block. It may use the Values around it,
// but those that it makes end with it, unless it returns them.

/// What `ifTrue` gives if the single bool `pred` is true when the program runs, else what `ifFalse`
/// gives. The two must agree in type.
MILANE_API Value cond(const Value& pred, const std::function<Value()>& ifTrue,
                      const std::function<Value()>& ifFalse, Where where = Where::current());
MILANE_API std::vector<Value> cond(const Value& pred,
                                   const std::function<std::vector<Value>()>& ifTrue,
                                   const std::function<std::vector<Value>()>& ifFalse,
                                   Where where = Where::current());

/// Replaces `loopVars` by what `body` makes of them for as long as `condition` gives true, and
/// returns their last values.
MILANE_API std::vector<Value> while_loop(  // NOLINT(readability-identifier-naming): MIL's spelling.
    const std::vector<Value>& loopVars,
    const std::function<Value(const std::vector<Value>&)>& condition,
    const std::function<std::vector<Value>(const std::vector<Value>&)>& body,
    Where where = Where::current());

}  // namespace milane
