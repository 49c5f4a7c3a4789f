// The one declaration of an op. The verifier, the folder, the interpreter, the passes, the
// builder's functions and the op reference all derive from it. ir/ops/ holds the declarations.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/eval/datum.h"
#include "ir/op.h"
#include "ir/opset.h"
#include "ir/type.h"
#include "support/limits.h"

namespace milane::ir {

class Call;

/// Parameters that share a variable must be given the same element type.
enum TypeVariable : std::uint8_t { T, U, V, W };

/// The element types that a parameter takes: a fixed set, or those of a type variable.
struct Domain {
  Domain(TypeVariable variable) : variable(variable) {}
  Domain(DTypeSet dtypes) : dtypes(dtypes) {}
  Domain(DType dtype) : dtypes{dtype} {}

  std::optional<TypeVariable> variable;
  DTypeSet dtypes;
};

inline constexpr DTypeSet floats{fp16, fp32};
inline constexpr DTypeSet numbers = floats | int32;
inline constexpr DTypeSet numbersAndBool = numbers | boolean;
/// What ios17 adds to most ops that only move elements.
inline constexpr DTypeSet smallIntegers{DType::int8, DType::uint8, DType::int16, DType::uint16};

/// A constant with no element type yet. It takes one that suits its parameter.
using Setting = std::variant<bool, int64_t, double, std::string_view, Shape>;

/// How the axes of an op's operands relate to those of its results, which tells whether the op can
/// run on tensors whose axes are stored in another order.
enum class AxisRule : std::uint8_t {
  /// It needs its axes exactly as MIL defines them.
  fixed,
  /// Each result element depends on the operand elements that broadcast to it, and on no other.
  elementwise,
  /// Data operands and results have one rank, and axis i of each is axis i of the others. No axis
  /// is special, except as its parameters say (see Role).
  aligned,
  /// As `aligned`, but a tensor of lower rank lacks the named axes, as the result of a reduction
  /// without `keep_dims` does, or an operand of `stack`.
  reduced,
  /// The result is the first operand's elements in the same order, in another shape.
  regrouped,
  /// The result is the first operand with its axes in the order `perm`.
  permuted,
  /// A matrix product over the last two axes, with the others broadcast.
  contracted,
};

/// What a parameter has to do with the axes of the op's first operand.
enum class Role : std::uint8_t {
  data,           ///< A tensor whose axes follow the op's AxisRule.
  setting,        ///< Nothing.
  axisNumbers,    ///< It names axes, one or several.
  perAxis,        ///< It has one entry for each axis.
  padding,        ///< It has two entries for each of the last few axes.
  overNamedAxes,  ///< A tensor whose axes are the ones that the `axisNumbers` parameter names.
};

struct Param {
  /// A default that depends on the other arguments.
  struct Computed {
    std::string_view description;
    Tensor (*make)(const Call&);
  };

  std::string_view name;
  Domain domain;
  Role role = Role::data;
  bool isConstant = false;
  bool isRequired = true;
  bool isVariadic = false;
  /// Absent if any kind will do.
  std::optional<TypeKind> kind = TypeKind::tensor;
  int minRank = 0;
  int maxRank = limits::rank;
  std::variant<std::monostate, Setting, Computed> fallback{};
  std::vector<std::string_view> choices{};
  /// For Role::perAxis, the entry that leaves an axis of size 1 as it is.
  int64_t neutral = 0;
  /// For Role::perAxis: the result lacks each axis whose entry is set.
  bool isDropMask = false;

  bool hasDefault() const { return fallback.index() != 0; }

  /// It may be left out, and then has no value.
  Param&& optional() &&;
  Param&& byDefault(Setting value) &&;
  Param&& byDefault(std::string_view description, Tensor (*make)(const Call&)) &&;
  /// It takes one or more values: `values = (a, b)`.
  Param&& variadic() &&;
  Param&& ofKind(std::optional<TypeKind> required) &&;
  Param&& rank(int exactly) &&;
  Param&& rank(int least, int most) &&;
  Param&& rankAtLeast(int least) &&;
  /// A string, which must be one of these.
  Param&& oneOf(std::vector<std::string_view> allowed) &&;
  Param&& as(Role axisRole) &&;
  Param&& perAxis(int64_t neutralEntry) &&;
  Param&& dropsAxes() &&;
};

/// A tensor that may be computed at run time.
Param input(std::string_view name, Domain domain);
/// A tensor that must be known before the program runs.
Param constant(std::string_view name, Domain domain);
/// A constant of rank 0.
Param scalar(std::string_view name, Domain domain);
/// A constant int32 vector.
Param integers(std::string_view name);
/// A constant bool.
Param flag(std::string_view name, bool byDefault);
/// A constant string from a fixed list.
Param choice(std::string_view name, std::vector<std::string_view> allowed);

enum class Effect : std::uint8_t { none, readsState, writesState, random };

/// Whether the data can fail a call whose sizes and settings are right.
enum class Fails : std::uint8_t {
  onData,      ///< As a bad index does.
  onIntegers,  ///< It divides them.
  never,
};

/// Whether each element of the result is a sum of products, and how their factors are found.
enum class Sums : std::uint8_t { none, matrix, convolution };

/// Gives the result types, or rejects the call through Call::fail. Sizes may be unknown. It runs
/// again with the actual tensors before each evaluation, so a kernel can rely on its checks.
using InferOne = Type (*)(const Call&);
using InferMany = Types (*)(const Call&);
/// Gives results of the inferred shapes, in any element type: they are converted afterwards. So a
/// kernel computes in fp32, or int64 for integers, whatever the declared types are.
using EvaluateOne = Tensor (*)(const Call&);
using EvaluateMany = Data (*)(const Call&);

/// One op, as one opset defines it.
struct OpDef {
  /// For `resultCount`: the arguments decide.
  static constexpr int anyCount = -1;

  Op kind = Op::opaque;
  std::string_view name{};
  std::string_view doc{};
  Opset since = Opset::ios15;
  std::vector<Param> params{};
  std::array<DTypeSet, 4> variables{};
  int resultCount = 1;
  int blockCount = 0;
  std::variant<InferOne, InferMany> infer{};
  std::variant<EvaluateOne, EvaluateMany> evaluate{};
  AxisRule axes = AxisRule::fixed;
  Effect effect = Effect::none;
  /// Every result element is a copy of an element of an operand of type T.
  bool movesElements = false;
  /// The result depends on the operand's type alone, with unknownSize where that does not say.
  bool readsOnlyType = false;
  /// A `constexpr_*` op: a constant that is stored compressed, and must stay so.
  bool isCompressed = false;
  /// Apple writes its arguments as attributes.
  bool takesAttributes = false;

  // What passes know of it. These hold in every opset.

  /// Counts its multiply-accumulates, or gives unknownSize. Null if it has none. Throws NotKnown.
  int64_t (*work)(const Call&) = nullptr;
  Sums sums = Sums::none;
  /// The parameter that holds its weights, if one does.
  std::string_view weight{};
  Fails fails = Fails::onData;
  /// It leaves its own results as they are.
  bool isIdempotent = false;
  /// It is recorded to compile for the ANE and to give the right numbers, on the chips that have
  /// it.
  bool isTrustedOnAne = false;

  const Param* param(std::string_view paramName) const;
  DTypeSet dtypesOf(const Param& of) const {
    return of.domain.variable ? variables[*of.domain.variable] : of.domain.dtypes;
  }
};

}  // namespace milane::ir
