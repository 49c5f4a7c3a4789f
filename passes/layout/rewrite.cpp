// Carries out a layout, once all of it is decided.
#include <stdexcept>

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/walk.h"
#include "passes/layout/problem.h"

namespace milane::passes {
namespace {

bool hasMoved(const Node& node) {
  for (std::size_t i = 0; i < node.views.size(); ++i) {
    if (node.formOf(i) != node.views[i].axes) return true;
  }
  return false;
}

class Rewrite {
 public:
  Rewrite(Problem& problem, Opset opset)
      : problem_(problem),
        builder_(opset, problem.block.terminator()),
        states_(problem.flows.size()) {
    for (std::size_t i = 0; i < states_.size(); ++i) {
      const Flow& flow = problem.flows[i];
      states_[i].copies.emplace_back(flow.made, flow.root);
      states_[i].isRedone = flow.made != plainForm(flow.shape) ||
                            (!flow.isFree && problem.conversionsOf(flow).count < flow.viewCount);
    }
    for (const Node& node : problem.nodes) {
      if (!hasMoved(node)) continue;
      for (const FlowView& view : node.views) states_[view.flow].isRedone = true;
    }
    for (const auto& [use, form] : problem.reformedUses) {
      states_[problem.views[use->value()].flow].isRedone = true;
    }
  }

  bool run() {
    auto node = problem_.nodes.begin();
    for (Operation& op : problem_.block) {
      if (op.is(Op::const_) || problem_.isView(op)) continue;
      builder_.moveBefore(op);
      const Node* own =
          node != problem_.nodes.end() && &node->flexible->op == &op ? &*node++ : nullptr;
      if (own && hasMoved(*own)) {
        rebuild(*own);
      } else {
        walkWithin(op, [&](Operation& user) { resupply(user, nullptr); });
      }
    }
    builder_.moveBefore(problem_.block.terminator());
    resupply(problem_.block.terminator(), nullptr);
    return llvm::any_of(states_, std::mem_fn(&State::isRedone));
  }

 private:
  struct State {
    bool isRedone = false;
    /// The forms that it exists in so far, from the one that it is made in.
    llvm::SmallVector<std::pair<Form, Value*>, 2> copies;
  };

  Value* inForm(int flow, const Form& form) {
    State& state = states_[flow];
    auto source = state.copies.front();
    for (const auto& copy : llvm::reverse(state.copies)) {
      if (copy.first == form) return copy.second;
      if (haveSameOrder(copy.first, form)) source = copy;
    }
    Value* value = convert(builder_, source.second, problem_.flows[flow].shape, source.first, form);
    state.copies.emplace_back(form, value);
    return value;
  }

  /// Gives `user` each operand as it is written, apart from the tensors of `moved`.
  void resupply(Operation& user, const FlexibleOp* moved) {
    for (Operand& use : user.operands()) {
      const auto entry = problem_.views.find(use.value());
      if (entry == problem_.views.end() || !states_[entry->second.flow].isRedone) continue;
      if (moved && use.value()->rank() > 0 && user.def()->param(use.param)->role == Role::data &&
          llvm::is_contained(moved->tensors, use.value())) {
        continue;
      }
      const auto reformed = problem_.reformedUses.find(&use);
      const bool isPlain = reformed == problem_.reformedUses.end();
      Value* value = inForm(entry->second.flow, isPlain ? entry->second.axes : reformed->second);
      if (value->name.empty() && isPlain && !value->constant()) value->name = use.value()->name;
      use.set(value);
    }
  }

  void rebuild(const Node& node) {
    const FlexibleOp& flexible = *node.flexible;
    resupply(flexible.op, &flexible);
    Values operands;
    for (std::size_t i = 0; i < flexible.operandCount(); ++i) {
      const int flow = node.views[i].flow;
      const Form form = node.formOf(i);
      operands.push_back(inForm(flow, flexible.isRegrouping ? anyUnits(flow, form) : form));
    }
    std::size_t index = operands.size();
    for (Value* result : flexible.rebuild(builder_, operands)) {
      const Value& old = *flexible.tensors[index];
      const Form form = node.formOf(index);
      if (result->shape() != storedShape(form, old.shape())) {
        throw std::logic_error(
            fmt::format("layout made {} of {}'s {}", result->type, flexible.op.name(), old.type));
      }
      if (result->name.empty()) result->name = old.name;
      states_[node.views[index++].flow].copies = {{form, result}};
    }
  }

  /// The form of this order that takes the fewest ops to get.
  Form anyUnits(int flow, const Form& form) const {
    const auto& copies = states_[flow].copies;
    for (const auto& [held, value] : copies) {
      if (haveSameOrder(held, form)) return held;
    }
    return refilled(copies.front().first, orderOf(form));
  }

  Problem& problem_;
  OpBuilder builder_;
  std::vector<State> states_;
};

}  // namespace

bool rewrite(Problem& problem, Opset opset) { return Rewrite(problem, opset).run(); }

}  // namespace milane::passes
