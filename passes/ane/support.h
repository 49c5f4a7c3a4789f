// Which ops can go to the Neural Engine, according to the table in passes/rules/.
#pragma once

#include <optional>

#include "ir/operation.h"
#include "milane/chip.h"
#include "milane/error.h"

namespace milane::passes {

/// The pin of an op that is on the CPU for another reason than its precision.
inline constexpr char joinsCpuStep[] = "it joins a CPU step";

/// `op` is a `const`, or a compressed constant. Such an op goes wherever its users do, and the
/// three tests below are false for it.
bool isStoredConstant(const ir::Operation* op);

/// `op` could go to the ANE once it is fp16 and within the limits on ranks, sizes and kernels.
bool suitsAneInHalf(const ir::Operation& op, Chip chip);

/// It suits, and has no fp32 tensor left.
bool fitsAneButForSize(const ir::Operation& op, Chip chip);

/// It can go as it is, once its defaults are written out: no rule makes it an error, and it is
/// neither recorded to give wrong numbers nor too doubtful to dispatch.
bool fitsAne(const ir::Operation& op, Chip chip);

/// The finding that makes `fitsAne` false, located at the op and with its rule's code; nothing if
/// it fits. Its severity is the rule's, and its fix is what the user can do, if anything.
std::optional<Diagnostic> whyNotOnAne(const ir::Operation& op, Chip chip);

/// The finding that would make Core ML run `op` elsewhere: a refusal, or fp32. Core ML writes out
/// defaults, binds states and takes many ops that milane does not trust.
std::optional<Diagnostic> whyCoreMlAvoidsAne(const ir::Operation& op, Chip chip);

}  // namespace milane::passes
