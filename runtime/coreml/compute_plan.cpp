#include "runtime/coreml/compute_plan.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

#include <fmt/format.h>

#include "support/printable.h"

namespace milane::coreml {
namespace {

/// 0 unless every op has a cost.
double totalCostOf(const std::vector<PlannedOp>& ops) {
  double total = 0;
  for (const PlannedOp& op : ops) {
    if (!op.cost || !std::isfinite(*op.cost) || *op.cost < 0) return 0;
    total += *op.cost;
  }
  return total;
}

/// Empty if no op is on `processor`.
std::string opsOn(const std::vector<PlannedOp>& ops, Processor processor, const char* title) {
  constexpr std::size_t mostNamed = 4;
  std::string text;
  std::size_t count = 0;
  for (const PlannedOp& op : ops) {
    if (op.processor != processor || ++count > mostNamed) continue;
    text += count == 1 ? fmt::format("; on the {}: ", title) : ", ";
    text += printable(op.name.empty() ? op.kind : fmt::format("{} '{}'", op.kind, op.name));
  }
  return count > mostNamed ? fmt::format("{} and {} more", text, count - mostNamed) : text;
}

}  // namespace

double ComputePlan::shareOnAne() const {
  if (ops.empty()) return 1;
  const double total = totalCostOf(ops);
  double onAne = 0;
  for (const PlannedOp& op : ops) {
    if (op.processor == Processor::ane) onAne += total > 0 ? op.cost.value_or(0) : 1;
  }
  return onAne / (total > 0 ? total : static_cast<double>(ops.size()));
}

std::string ComputePlan::summary() const {
  std::string text = fmt::format("{} of {} op{} on the ANE",
                                 std::ranges::count(ops, Processor::ane, &PlannedOp::processor),
                                 ops.size(), ops.size() == 1 ? "" : "s");
  if (totalCostOf(ops) > 0) text += fmt::format(", with {:.1f}% of the work", 100 * shareOnAne());
  return text + opsOn(ops, Processor::cpu, "CPU") + opsOn(ops, Processor::gpu, "GPU");
}

}  // namespace milane::coreml
