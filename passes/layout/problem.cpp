#include "passes/layout/problem.h"

#include <algorithm>
#include <tuple>

#include <llvm/ADT/STLExtras.h>

#include "ir/walk.h"
#include "passes/ane/support.h"
#include "passes/rewrite/match.h"
#include "passes/rewrite/weights.h"

namespace milane::passes {
namespace {

/// What an op costs before it has moved a byte. These rank choices, and predict nothing. Off the
/// ANE they make the count of ops decide among small tensors.
struct Overheads {
  Cost transpose, reshape;
};
constexpr Overheads onAne{64 << 10, 4 << 10};
constexpr Overheads anywhere{1 << 20, 1000 << 10};

constexpr int64_t rowBytes = 64;

std::unique_ptr<FlexibleOp> makeFlexible(Operation& op, bool forAne) {
  switch (op.def()->axes) {
    case AxisRule::elementwise:
    case AxisRule::aligned:
    case AxisRule::reduced: return makeAlignedOp(op, forAne);
    case AxisRule::regrouped: return makeRegroupingOp(op);
    case AxisRule::contracted: return makeContractingOp(op);
    case AxisRule::permuted:
    case AxisRule::fixed: break;
  }
  return forAne && op.is(Op::conv) ? makePointwiseOp(op) : nullptr;
}

bool hasOnlyForms(const Operation& op) {
  return op.def() && !op.hasEffects() && op.resultCount() > 0 &&
         llvm::all_of(op.results(), hasForm) &&
         llvm::all_of(op.operands(), [](const Operand& use) { return hasForm(*use.value()); });
}

}  // namespace

void Flow::addNeed(const Form& form, bool isLoose, int count) {
  auto* need = llvm::find_if(needs, [&](const Need& other) {
    return std::tie(other.isLoose, other.form) >= std::tie(isLoose, form);
  });
  if (need == needs.end() || need->isLoose != isLoose || need->form != form) {
    needs.insert(need, {isLoose, form, count});
  } else {
    need->count += count;
    if (need->count == 0) needs.erase(need);
  }
}

Problem::Problem(Block& block, std::optional<Chip> chip) : block(block), chip_(chip) {
  const auto needAsWritten = [&](const Operation& user) {
    for (const Operand& use : user.operands()) {
      if (use.value()->constant()) continue;
      if (const FlowView* view = viewOf(*use.value())) flows[view->flow].addNeed(view->axes, false);
    }
  };
  for (Operation& op : block) {
    if (op.is(Op::const_)) continue;
    if (hasOnlyForms(op) && (!chip || fitsAneButForSize(op, *chip)) && (addView(op) || addNode(op)))
      continue;
    // What a nested block defines is a flow of its own with no link, and so stays as it is.
    walkWithin(op, needAsWritten);
  }
  needAsWritten(block.terminator());
}

const FlowView* Problem::viewOf(Value& value) {
  if (!hasForm(value)) return nullptr;
  const auto [entry, isNew] = views.try_emplace(&value);
  if (isNew) {
    entry->second = {static_cast<int>(flows.size()), plainForm(value.shape())};
    flows.push_back({.root = &value,
                     .shape = value.shape(),
                     .made = entry->second.axes,
                     .isFree = canRearrange(value)});
  }
  return &entry->second;
}

bool Problem::addView(const Operation& op) {
  Value* x = op.operand("x");
  Form axes;
  if (const std::optional<Shape> perm = permOf(op)) {
    axes = renamed(Form(perm->begin(), perm->end()), viewOf(*x)->axes);
  } else if (onlyMovesUnits(op)) {
    axes = refilled(plainForm(op.result()->shape()), orderOf(viewOf(*x)->axes));
  } else {
    return false;
  }
  const int flow = viewOf(*x)->flow;
  views[op.result()] = {flow, axes};
  ++flows[flow].viewCount;
  return true;
}

bool Problem::isView(const Operation& op) const {
  const auto entry = op.resultCount() == 1 ? views.find(op.result()) : views.end();
  return entry != views.end() && flows[entry->second.flow].root != op.result();
}

bool Problem::addNode(Operation& op) {
  Node node{makeFlexible(op, chip_.has_value()), {}};
  if (!node.flexible) return false;
  const FlexibleOp& flexible = *node.flexible;
  for (Value* tensor : flexible.tensors) {
    const FlowView& view = node.views.emplace_back(*viewOf(*tensor));
    Flow& flow = flows[view.flow];
    flow.links.push_back({static_cast<int>(nodes.size()), static_cast<int>(node.views.size() - 1)});
    if (node.views.size() <= flexible.operandCount()) {
      flow.addNeed(view.axes, flexible.isRegrouping);
    } else {
      flow.isMadeLoosely = flexible.isRegrouping;
    }
  }
  // Other operands, such as a runtime scalar, stay as they are written.
  for (const Operand& use : op.operands()) {
    if (use.value()->constant() || llvm::is_contained(flexible.tensors, use.value())) continue;
    const FlowView* view = viewOf(*use.value());
    flows[view->flow].addNeed(view->axes, false);
  }
  nodes.push_back(std::move(node));
  return true;
}

Cost Problem::bytesOf(const Value& tensor, const Form& form) const {
  const int64_t count = elementCount(tensor.shape());
  if (!chip_) return byteSize(tensor.dtype(), count);
  const int64_t width = form.empty() || form.back() == unit ? 1 : tensor.shape()[form.back()];
  return count / width * ((byteSize(tensor.dtype(), width) + rowBytes - 1) / rowBytes * rowBytes);
}

Cost Problem::transposeOverhead() const { return (chip_ ? onAne : anywhere).transpose; }

Problem::Conversions Problem::conversionsOf(const Flow& flow) const {
  if (flow.isFree) return {};
  const Overheads& overhead = chip_ ? onAne : anywhere;
  Conversions total;
  bool hasFreeReshape = flow.isMadeLoosely;
  for (const Flow::Need& need : flow.needs) {
    if (need.form == flow.made) {
      hasFreeReshape &= need.isLoose;
      continue;
    }
    const bool isNewOrder = !haveSameOrder(need.form, flow.made) &&
                            std::none_of(flow.needs.begin(), &need, [&](const Flow::Need& other) {
                              return haveSameOrder(other.form, need.form);
                            });
    if (isNewOrder) {
      ++total.count;
      total.cost +=
          overhead.transpose + bytesOf(*flow.root, flow.made) + bytesOf(*flow.root, need.form);
    }
    const bool reshapes = !need.isLoose && (!isNewOrder || need.form.size() != flow.made.size());
    if (reshapes && !std::exchange(hasFreeReshape, false)) {
      ++total.count;
      total.cost += overhead.reshape;
    }
  }
  return total;
}

Cost Problem::costAround(const Node& node) const {
  Cost cost = 0;
  for (const FlowView& view : node.views) {
    const bool isRepeated = std::any_of(
        node.views.begin(), &view, [&](const FlowView& other) { return other.flow == view.flow; });
    if (!isRepeated) cost += conversionsOf(flows[view.flow]).cost;
  }
  const FlexibleOp& flexible = *node.flexible;
  for (std::size_t i = 0; flexible.caresForForm && i < flexible.tensors.size(); ++i) {
    cost += bytesOf(*flexible.tensors[i], flexible.placement.forms[i]);
  }
  return cost;
}

Cost Problem::swapPlacement(Node& node, Placement& other) {
  FlexibleOp& flexible = *node.flexible;
  const Cost before = costAround(node);
  std::swap(flexible.placement, other);
  for (std::size_t i = 0; i < node.views.size(); ++i) {
    if (flexible.placement.forms[i] == other.forms[i]) continue;
    Flow& flow = flows[node.views[i].flow];
    if (i >= flexible.operandCount()) {
      flow.made = node.formOf(i);
      continue;
    }
    flow.addNeed(renamed(other.forms[i], node.views[i].axes), flexible.isRegrouping, -1);
    flow.addNeed(node.formOf(i), flexible.isRegrouping);
  }
  return costAround(node) - before;
}

}  // namespace milane::passes
