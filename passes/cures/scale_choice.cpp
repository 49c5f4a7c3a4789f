#include "passes/cures/scale_choice.h"

#include <cmath>

#include <llvm/ADT/EquivalenceClasses.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/bounds.h"
#include "passes/ane/support.h"

namespace milane::passes {
namespace {

/// What scaling up may take a value to. The squares inside a norm should fit fp16 too.
constexpr double usualHeight = 256;
constexpr double heightUnderNorm = 128;
/// Only the accumulator stops at 32768, so other values need less room.
constexpr double elementwiseCeiling = 16384;
/// Below this a value is near the subnormal numbers, or its sum has only a few steps.
constexpr double vanishing = 0x1p-10;

bool isComputedFloat(const Value& value) {
  return value.type.isTensor() && isFloat(value.dtype()) && !isStoredConstant(value.producer());
}

struct Class {
  /// The value that the report names.
  const Value* witness = nullptr;
  /// The lowest limit and the highest need of its members.
  int limit = roomUnder(1, 0), need = 0;
};

}  // namespace

ScaleChoice::ScaleChoice(const Patient& patient)
    : scores(scoresOf(patient.function.body)),
      patient_(patient),
      unbounded_(unboundedValues(patient.function.body)) {
  llvm::EquivalenceClasses<const Value*> groups;
  // Those that a constant can give any factor for nothing.
  ValueSet free;
  std::vector<const Value*> values;
  for (const Value& input : patient.function.body.params()) {
    if (isComputedFloat(input)) values.push_back(&input);
  }
  for (const Operation& op : patient.function.body) {
    if (op.is(Op::const_)) continue;
    llvm::SmallVector<const Value*> members;
    for (const Value& result : op.results()) {
      if (isComputedFloat(result)) members.push_back(&result);
    }
    llvm::append_range(values, members);
    const ScaleRule rule = scaleRuleOf(op, scores);
    if (rule == ScaleRule::layer || (rule == ScaleRule::norm && op.operand("gamma")))
      free.insert(op.result());
    if (rule == ScaleRule::carries) {
      const bool isFree = op.operand("x") && !op.operand("y") && free.contains(op.operand("x"));
      if (isFree) free.insert(members.begin(), members.end());
      for (const Operand& operand : op.operands()) {
        if (isComputedFloat(*operand.value())) members.push_back(operand.value());
      }
    } else if (rule == ScaleRule::product && !scores.contains(op.result())) {
      const auto [second, first] = factorsOf(op);
      const Value* linked = op.operand(free.contains(op.operand(second)) ? second : first);
      if (free.contains(linked)) members.push_back(linked);
    } else {
      continue;
    }
    for (const Value* member : members) groups.unionSets(members.front(), member);
  }

  llvm::MapVector<const Value*, Class> classes;
  for (const Value* value : values) {
    Class& group = classes[groups.getOrInsertLeaderValue(value)];
    const Operation* op = value->producer();
    int limit = limitOf(*value);
    int need = op && op->def() ? needOf(*op).value_or(0) : 0;
    const double typical = extentOf(*value).typical;
    const bool isShrunk = op && op->is(Op::mul) && scaleRuleOf(*op, scores) == ScaleRule::layer &&
                          typical < smallestNormalHalf;
    if ((!op || isShrunk) && typical > 0 && typical < vanishing) need = roomUnder(1, typical);
    // Scaling comes too late for what an op gives as it is.
    const bool isGiven =
        op ? scaleRuleOf(*op, scores) == ScaleRule::fixed : extentOf(*value).largest < halfOverflow;
    if (isGiven) limit = std::max(limit, 0);
    if (op && op->is(Op::gather) && op->operand("x")->constant() && limit > 0) {
      limit = std::clamp(roomUnder(usualHeight, extentOf(*value).largest * 4), 0, limit);
    }
    if (limit < std::min(group.limit, 0) || (group.limit >= 0 && need > group.need))
      group.witness = value;
    group.limit = std::min(group.limit, limit);
    group.need = std::max(group.need, need);
  }
  for (const Value* value : values) {
    const Class& group = classes[groups.getLeaderValue(value)];
    if (const int exponent = std::min(group.limit, group.need)) exponents_[value] = exponent;
  }
  for (const auto& [leader, group] : classes) {
    const int exponent = exponentOf(*leader);
    if (exponent >= 0) continue;
    patient.note(*group.witness, fmt::format("scaled down by {:g}, to stay within fp16",
                                             std::ldexp(1.0, -exponent)));
  }
}

Extent ScaleChoice::extentOf(const Value& value) const {
  Extent extent = patient_.extents.lookup(&value);
  const Operation* op = value.producer();
  const bool isSum = op && op->def() && op->def()->sums != Sums::none;
  if (isSum && !patient_.treatment.loud.empty()) {
    const Position place = value.location.orElse(op->location).position();
    const double loud = std::max(extent.largest * 16, halfOverflow);
    if (patient_.treatment.loud.contains({place.line, place.column})) extent.largest = loud;
  }
  // How low a masked score is does not matter.
  if (scores.contains(&value) && !isSum) extent.largest = extent.highest;
  return extent;
}

std::optional<int> ScaleChoice::needOf(const Operation& op) const {
  const int64_t terms = op.resultCount() == 1 ? termsOf(op) : 0;
  // A softmax needs its scores only to a fixed number of places.
  if (terms == 0 || scores.contains(op.result())) return std::nullopt;
  const double typical = extentOf(*op.result()).typical;
  // The root of the count is how the steps of 2^-16 would add up at random. Dropped products err to
  // one side, and a few large sums can hide many small ones, so there is much to spare.
  const double ample = std::sqrt(terms);
  const bool seeks = patient_.treatment.level >= Treatment::Level::precision;
  const double held = std::ldexp(typical, std::min(exponentOf(*op.result()), 0));
  if (typical == 0 || held >= (seeks ? ample / 16 : vanishing)) return std::nullopt;
  return roomUnder(ample, typical);
}

int ScaleChoice::limitOf(const Value& value) const {
  const double largest = extentOf(value).largest;
  const Operation* op = value.producer();
  const bool isSum = op && op->def() && op->def()->sums != Sums::none;
  if (const int room = roomUnder(isSum ? ceiling : elementwiseCeiling, largest); room <= 0) {
    return room < 0 ? roomUnder(ceiling, largest) : 0;
  }
  const bool feedsNorm = llvm::any_of(value.uses(), [&](const Operand& use) {
    return isNorm(use.user()) && scaleRuleOf(use.user(), scores) == ScaleRule::norm;
  });
  const double height = mayBeFarLarger(value) ? unboundedHeight
                        : feedsNorm           ? heightUnderNorm
                                              : usualHeight;
  return std::max(roomUnder(height, largest), 0);
}

}  // namespace milane::passes
