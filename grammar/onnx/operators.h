// The table of ONNX's operators. Each family's file in ops/ lists its own.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "grammar/onnx/node.h"

namespace milane::grammar::onnx {

/// In the order of the node's outputs. One that nothing wants may be null or left off.
struct Results : Terms {
  Results(const Term& only) : Terms{only} {}
  Results(Terms all) : Terms(std::move(all)) {}
  Results(std::initializer_list<Term> all) : Terms(all) {}
};

inline constexpr std::string_view microsoft = "com.microsoft";

struct Operator {
  std::string_view name;
  Results (*convert)(const Node&);
  /// For the manual: what it lacks, if anything.
  std::string_view limits{};
  /// Empty for ONNX's own.
  std::string_view domain{};
  /// It only moves elements, so an int64 beyond int32 may pass through on its way to a bound.
  bool onlyMoves = false;
};

using Operators = std::span<const Operator>;

Operators activationOperators();
Operators arithmeticOperators();
Operators attentionOperators();
Operators controlFlowOperators();
Operators convolutionOperators();
Operators gridOperators();
Operators indexingOperators();
Operators normOperators();
Operators poolingOperators();
Operators productOperators();
Operators quantizationOperators();
Operators recurrentOperators();
Operators reductionOperators();
Operators resizingOperators();
Operators shapeOperators();
Operators signalOperators();
Operators slicingOperators();
Operators sourceOperators();

/// Sorted by domain and name.
const std::vector<Operator>& allOperators();
/// Null if there is none.
const Operator* findOperator(std::string_view domain, std::string_view name);

}  // namespace milane::grammar::onnx
