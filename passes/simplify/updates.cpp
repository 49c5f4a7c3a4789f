// Updates that each copy a whole tensor to change a part of it. No rounding changes.
#include <map>

#include "ir/eval/known_values.h"
#include "ir/ops/slicing.h"
#include "passes/rewrite/match.h"
#include "passes/rewrite/selection.h"
#include "passes/simplify/simplify.h"

namespace milane::passes {
namespace {

/// Whole slices across one axis, next to each other.
struct Band {
  int64_t axis, first, count;
};

/// What `op` overwrites, if it is a `slice_update` of a band that is known before the run.
std::optional<Band> bandOf(const Operation* op) try {
  if (!op || !op->is(Op::slice_update) || op->pin) return std::nullopt;
  const auto isFixed = [](const Operand& operand) {
    const bool isData = operand.param == "x" || operand.param == "update";
    return isData ? elementCount(operand.value()->shape()) > 0 : bool(operand.value()->constant());
  };
  if (!llvm::all_of(op->operands(), isFixed)) return std::nullopt;
  StaticCall call(*op);
  call.infer();
  const Cuts cuts = cutsByIndex(call);
  std::optional<Band> band;
  for (int64_t axis = 0; axis < std::ssize(cuts); ++axis) {
    const Cut& cut = cuts[axis];
    if (cut.step != 1 && cut.count > 1) return std::nullopt;
    if (cut.count == call.shape("x")[axis]) continue;
    if (band) return std::nullopt;
    band = {axis, cut.first, cut.count};
  }
  return band;
} catch (const Error&) {
  return std::nullopt;  // Folding has brought out a bad bound, which must still fail.
}

/// From each place along the axis up to the next: a tensor, and where in it the stretch starts.
using Stretches = std::map<int64_t, std::pair<Value*, int64_t>>;

void overwrite(Stretches& stretches, const Band& band, Value* update) {
  const int64_t end = band.first + band.count;
  const auto [start, held] = *std::prev(stretches.upper_bound(end));
  stretches[end] = {held.first, held.second + end - start};
  stretches.erase(stretches.lower_bound(band.first), stretches.find(end));
  stretches[band.first] = {update, 0};
}

/// slice_update(slice_update(x, a), b) -> concat(the parts of x, a and b that are left), if they
/// write bands across one axis, and nothing else uses the inner one.
bool joinUpdates(Operation& op, Rewriter& rewriter) {
  const std::optional<Band> last = bandOf(&op);
  if (!last) return false;
  const auto isAlike = [&](const std::optional<Band>& band) {
    return band && band->axis == last->axis;
  };
  // A whole chain is joined at once from its last op, which keeps the work linear.
  if (const Value& result = *op.result(); result.hasOneUse()) {
    const Operand& use = result.uses().front();
    if (use.param == "x" && isAlike(bandOf(&use.user()))) return false;
  }
  std::vector<std::pair<const Operation*, Band>> chain{{&op, *last}};
  while (const Operation* inner = soleProducer(chain.back().first->operand("x"), op.kind())) {
    const std::optional<Band> band = bandOf(inner);
    if (!band || !isAlike(band)) break;
    chain.emplace_back(inner, *band);
  }
  if (chain.size() < 2) return false;

  Value* x = chain.back().first->operand("x");
  const int64_t length = x->shape()[last->axis];
  Stretches stretches{{0, {x, 0}}, {length, {x, length}}};
  for (const auto& [update, band] : llvm::reverse(chain)) {
    Shape box = x->shape();
    box[band.axis] = band.count;
    overwrite(stretches, band, rewriter.reshape(update->operand("update"), box));
  }
  Values parts;
  for (auto at = stretches.begin(); at->first < length; ++at) {
    const Run run{at->second.second, std::next(at)->first - at->first};
    parts.push_back(takeRun(at->second.first, last->axis, run, rewriter));
  }
  return rewriter.replace(op, join(parts, last->axis, rewriter));
}

}  // namespace

std::span<const Pattern> updatePatterns() {
  static constexpr Pattern patterns[] = {{"join-updates", Op::slice_update, joinUpdates}};
  return patterns;
}

}  // namespace milane::passes
