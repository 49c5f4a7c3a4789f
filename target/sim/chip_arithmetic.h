// The simulator: the interpreter's Arithmetic for one chip. docs/simulator.md has the rules.
#pragma once

#include <optional>

#include "ir/eval/arithmetic.h"
#include "milane/chip.h"

namespace milane::target {

/// Ops in fp16 follow the chip's rules, and the others are as declared.
class ChipArithmetic : public ir::Arithmetic {
 public:
  explicit ChipArithmetic(Chip chip) : chip_(chip) {}

  ir::Data evaluate(ir::Call& call) override;
  bool keepsWeights() const final { return false; }

 private:
  Chip chip_;
};

/// The simulator sums the inside of a norm exactly, and the chip may not. This is the warning for a
/// call whose inside would leave fp16's range.
std::optional<Diagnostic> innerOverflowOf(const ir::Call& call);

}  // namespace milane::target
