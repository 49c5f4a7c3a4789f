// The one table of what Apple's ANE compiler refuses or gets wrong. `check --target`, `explain`,
// docs/ane-rules.md and the choice of ops for the ANE all derive from it.
//
// A recorded refusal that nothing contradicts is an error. Anything disputed or predicted warns.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ir/module.h"
#include "milane/check.h"
#include "target/limits.h"

namespace milane::passes::rules {

inline constexpr std::array allChips{Chip::h13, Chip::h14, Chip::h15,
                                     Chip::h16, Chip::h17, Chip::h18};

/// A rule's severity on each chip; absent where it does not apply.
class Severities {
 public:
  constexpr Severities(Severity severity, Chip first, Chip last) {
    for (const Chip chip : allChips) {
      if (chip >= first && chip <= last) byChip_[static_cast<int>(chip)] = severity;
    }
  }
  constexpr std::optional<Severity> on(Chip chip) const { return byChip_[static_cast<int>(chip)]; }
  /// This, with `other` on the chips that it leaves out.
  constexpr Severities operator|(Severities other) const {
    for (const Chip chip : allChips) {
      if (on(chip)) other.byChip_[static_cast<int>(chip)] = on(chip);
    }
    return other;
  }

 private:
  std::array<std::optional<Severity>, allChips.size()> byChip_{};
};

constexpr Severities errorOn(Chip first, Chip last) { return {Severity::error, first, last}; }
constexpr Severities warningOn(Chip first, Chip last) { return {Severity::warning, first, last}; }
inline constexpr Severities alwaysError = errorOn(Chip::h13, Chip::h18);
inline constexpr Severities alwaysWarning = warningOn(Chip::h13, Chip::h18);

/// What a rule is about, which tells the passes what they may overlook. When several rules keep an
/// op off the ANE, the earliest topic is given as the reason.
enum class Topic : std::uint8_t {
  text,       ///< The spelling of the program.
  op,         ///< The op or its arguments.
  type,       ///< Element types and kinds of value.
  choice,     ///< Nothing against the text: only `compile` applies it.
  size,       ///< Ranks, extents and kernels.
  precision,  ///< fp32.
  numbers,    ///< It depends on the data, and so has no condition here.
};

enum class Confidence : std::uint8_t { independentSources, oneSource, disputed, unrecorded };

/// What a condition may ask.
struct Context {
  Chip chip;
  /// The value is worked out when the program is compiled.
  llvm::function_ref<bool(const ir::Value&)> isConstant;
};

/// A condition that was met.
struct Problem {
  std::string message;
  std::optional<std::int64_t> limit{};
  /// This case lies outside what was recorded, so it only warns.
  bool isDoubtful = false;
  /// In place of the rule's own.
  std::optional<Cure> cure{};
  std::string advice{};
};
using Answer = std::optional<Problem>;

/// Asked about each op that is computed at run time. Throwing ir::NotKnown means no problem.
using OpCondition = Answer (*)(const ir::Operation&, const Context&);
/// Asked about each input, and each value that is computed at run time.
using ValueCondition = Answer (*)(const ir::Value&, const Context&);
using OutputCondition = Answer (*)(const ir::Operand&, const Context&);
using FunctionCondition = Answer (*)(const ir::Function&, const Context&);
using ModuleCondition = Answer (*)(const ir::Module&, const Context&);

inline constexpr std::string_view leavesToCpu = "leaves the op to the CPU";

/// Its prose is Markdown.
struct Rule {
  /// Once released, it keeps its meaning.
  std::string_view code;
  Topic topic;
  Severities severities;
  /// The condition, in a sentence.
  std::string_view meaning;
  /// If not empty, an OpCondition is asked about these alone.
  std::vector<ir::Op> ops{};
  std::variant<std::monostate, OpCondition, ValueCondition, OutputCondition, FunctionCondition,
               ModuleCondition>
      condition{};
  /// The limit that the condition applies, if it is one of these.
  std::int64_t target::Limits::* limit = nullptr;
  /// `compile` gives the op to the ANE in spite of a warning.
  bool isWorthTheRisk = false;
  Confidence confidence;
  std::string_view evidence;
  Cure cure = Cure::no;
  /// What `compile` does, as a phrase that follows "it".
  std::string_view rewrite = leavesToCpu;
  /// What the user can do.
  std::string_view advice{};
};
using Rules = std::vector<Rule>;

// The parts of the table, each in the file of its name.
Rules textRules();
Rules opRules();
Rules argumentRules();
Rules doubtRules();
Rules typeRules();
Rules choiceRules();
Rules sizeRules();
Rules programRules();
Rules numericRules();

std::span<const Rule> allRules();
/// Null if there is none.
const Rule* ruleWithCode(std::string_view code);

inline constexpr std::string_view missingDefaultCode = "ane-missing-default";

/// "'y'", or "the result of relu" for a value with no name yet.
std::string nameOf(const ir::Value& value);

}  // namespace milane::passes::rules
