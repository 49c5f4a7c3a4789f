// An op's arguments by name, as its inference, its kernel and the passes see them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/schema/op_def.h"
#include "ir/tensor/elements.h"
#include "support/diagnostics.h"

namespace milane::ir {

class Block;
class Operand;
class Operation;
class Value;

/// Integers of which only some are known, as in the `shape` of a tensor with unknown sizes.
using PartialInts = std::vector<std::optional<int64_t>>;

/// Where a Call learns about values: KnownValues before a run, the interpreter during one.
class Environment {
 public:
  virtual ~Environment() = default;
  virtual Type typeOf(const Value& value) = 0;
  /// Nothing if it is not known yet.
  virtual std::optional<Datum> datumOf(const Value& value) = 0;
  /// For a value whose datum is not known, the elements that are.
  virtual std::optional<PartialInts> partsOf(const Value&) { return std::nullopt; }
  virtual Data runBlock(const Block& block, Data arguments);
  /// The element type of a result for which inference gives `declared`.
  virtual DType heldAs(DType declared) const { return declared; }
};

/// Thrown when inference asks for a value that is not known, such as a constant in a weight file
/// that was not read. The op's declared types then stand.
struct NotKnown {};

/// Defaults are filled in: only a parameter that is `optional()` can be absent, and asking about an
/// absent one is a bug. `index` picks among the values of a variadic parameter.
class Call {
 public:
  /// `op` is not opaque.
  Call(const Operation& op, Environment& environment);
  Call(const Call&) = delete;

  const Operation& op() const { return op_; }
  const OpDef& def() const;
  Environment& environment() const { return environment_; }

  /// It is given or has a default.
  bool has(std::string_view param) const;
  /// How many values the program passes to it.
  int64_t count(std::string_view param) const;

  // Types.
  const Type& type(std::string_view param, int64_t index = 0) const;
  const Shape& shape(std::string_view param, int64_t index = 0) const;
  int64_t rank(std::string_view param) const { return type(param).rank(); }
  DType dtype(std::string_view param) const { return type(param).dtype; }

  // Values. They throw NotKnown; for a parameter that is not constant, inference asks `isKnown`.
  bool isKnown(std::string_view param, int64_t index = 0) const;
  const Datum& datum(std::string_view param, int64_t index = 0) const;
  const Tensor& tensor(std::string_view param, int64_t index = 0) const;
  Elements<float> floats(std::string_view param) const { return Elements<float>(tensor(param)); }
  /// Any integer or bool tensor, flattened.
  Shape integers(std::string_view param) const;
  /// One entry for each element of a tensor whose own size must be known.
  PartialInts partialIntegers(std::string_view param) const;
  // These fail unless the argument has exactly one element.
  int64_t integer(std::string_view param) const;
  double real(std::string_view param) const;
  bool flag(std::string_view param) const { return integer(param) != 0; }
  std::string_view text(std::string_view param) const;
  /// An axis of a tensor of rank `rank`, counted from 0. Fails if it is out of range.
  int64_t axis(std::string_view param, int64_t rank) const;
  /// Several, in the order given. Also fails if one is repeated.
  Shape axes(std::string_view param, int64_t rank) const;

  // For kernels.
  const Type& resultType(std::size_t index = 0) const { return resultTypes_[index]; }
  const Shape& resultShape(std::size_t index = 0) const { return resultTypes_[index].shape; }
  std::size_t resultCount() const { return resultTypes_.size(); }
  Data runBlock(std::size_t index, Data arguments) const;

  // Rejecting the call. The message follows the op's name, and says what was expected and found.
  // The caret goes under the argument `param`, or under the op if there is no such argument.
  template <class... Args>
  [[noreturn]] void fail(std::string_view param, Code code, fmt::format_string<Args...> format,
                         Args&&... args) const {
    support::fail(error(param, code, fmt::format(format, std::forward<Args>(args)...)));
  }
  Diagnostic error(std::string_view param, Code code, const std::string& message) const;
  /// Fails unless the argument's shape is compatible with `expected`. `because` ends the message.
  void requireShape(std::string_view param, Ints expected, std::string_view because = {}) const;
  /// Fails unless every element of an integer argument is at least `least`.
  void requireAtLeast(std::string_view param, int64_t least) const;

  /// Runs inference. Throws Error or NotKnown. The call must have passed `checkSignature`.
  const Types& infer();
  /// Runs inference and the kernel, and rounds the results to their types.
  Data evaluate();

 private:
  struct Argument {
    std::string_view param;
    const Operand* operand;  // Null for a default.
    Type type;
    std::optional<Datum> datum{};
    bool wasAsked = false;
  };

  /// That value of `param` if the program passes it, and how many it passes.
  std::pair<Argument*, int64_t> find(std::string_view param, int64_t index) const;
  Argument& argument(std::string_view param, int64_t index) const;
  Tensor defaultOf(const Param& param) const;
  const Tensor& single(std::string_view param) const;
  int64_t normalisedAxis(std::string_view param, int64_t axis, int64_t rank) const;

  const Operation& op_;
  Environment& environment_;
  /// Sorted by parameter if they are many. Defaults join `defaults_` when first asked for; neither
  /// ever moves.
  mutable std::vector<Argument> given_;
  mutable std::vector<Argument> defaults_;
  Types resultTypes_;
};

/// Gives `value` an element type that suits `param` of `op`: that of the arguments which share its
/// type variable, else that of the op's first operand, else int32 or fp32.
Tensor typedSetting(const Setting& value, const Param& param, const Operation& op);

}  // namespace milane::ir
