// Where Core ML says that it runs each op.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace milane::coreml {

enum class Processor { cpu, gpu, ane };

struct PlannedOp {
  /// As MIL spells it, with no opset in front.
  std::string kind;
  /// Of its first result.
  std::string name;
  Processor processor = Processor::cpu;
  /// Core ML's estimate of its share of the function's work.
  std::optional<double> cost{};
};

/// The ops to which Core ML gives a device, in order. Constants have none.
struct ComputePlan {
  std::vector<PlannedOp> ops{};

  /// From 0 to 1: by cost if every op has one, else by count. 1 if there is no op.
  double shareOnAne() const;
  /// Such as "41 of 43 ops on the ANE, with 99.2% of the work; on the CPU: gather 'x', cast 'y'".
  /// It names at most a few ops, and is safe on a terminal.
  std::string summary() const;
};

}  // namespace milane::coreml
