// How the simulator computes each op, and how well that is known.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "ir/module.h"
#include "ir/schema/call.h"
#include "milane/chip.h"

namespace milane::target::sim {

enum class Fidelity {
  exact,    ///< The rule reproduces recordings bit for bit.
  fitted,   ///< It is fitted to a few recorded values, or carried over from another chip.
  assumed,  ///< No recording decides it.
};

std::string_view toString(Fidelity fidelity);

/// For a slice that starts inside the last axis, on the chips that `sliceOverflows` names.
inline constexpr double sliceCeiling = 4094;
inline bool sliceOverflows(Chip chip) { return chip <= Chip::h14; }
/// For each result, whether the op cuts it from inside the last axis. Throws NotKnown.
std::vector<bool> startsInsideLastAxis(const ir::Call& call);

struct Method {
  /// None for the last method, which takes all the others.
  std::vector<ir::Op> ops;
  /// Which of their uses it takes, in words and as a test. Empty and null for all that are left.
  std::string_view when{};
  bool (*applies)(const ir::Operation&, Chip) = nullptr;
  std::string_view rule;
  /// In the order of Chip.
  std::array<Fidelity, 6> fidelity;
  /// The call has been inferred.
  ir::Data (*evaluate)(ir::Call&, Chip);
};

/// The first that takes an op is the one.
std::span<const Method> allMethods();

/// Null if the op only moves or makes elements, converts them, or has nothing to do with floats.
const Method* methodFor(const ir::Operation& op, Chip chip);

/// "softmax is assumed, and conv is fitted"; empty if every fp16 op of `functions` is exact.
std::string inexactOps(std::span<const ir::Function* const> functions, Chip chip);

/// Its result is fp16, or it has no float result and reads fp16.
bool computesInHalf(const ir::Operation& op, const ir::Environment& environment);

}  // namespace milane::target::sim
