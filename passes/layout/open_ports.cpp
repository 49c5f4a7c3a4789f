#include "passes/layout/open_ports.h"

#include <llvm/ADT/STLExtras.h>

namespace milane::passes {
namespace {

bool isCandidate(const Value& value) {
  return hasForm(value) && value.dtype() == fp16 && (value.rank() == 2 || value.rank() == 3);
}

/// Of `[N, S, C]` or `[S, C]`, in the terms of `view`'s flow.
Form channelsFirst(const FlowView& view) {
  return renamed(view.axes.size() == 3 ? Form{0, 2, unit, 1} : Form{unit, 1, unit, 0}, view.axes);
}

bool saves(const FlowView& view, const Form& neighbour) {
  return haveSameOrder(neighbour, channelsFirst(view)) && !haveSameOrder(neighbour, view.axes);
}

}  // namespace

OpenPorts::OpenPorts(Problem& problem, const std::set<std::string>& names) : problem_(problem) {
  for (Value& port : problem.block.params()) {
    if (!names.contains(port.name)) continue;
    Value* inner = &port;
    if (port.dtype() == fp32 && port.hasOneUse() && port.uses().front().user().is(Op::cast)) {
      inner = port.uses().front().user().result();
    }
    if (!isCandidate(*inner) || !problem.views.count(inner)) continue;
    inputs_.push_back({&port, inner});
    problem.flows[problem.views[inner].flow].isFree = true;
  }
  for (Operand& port : problem.block.outputs()) {
    if (!names.contains(port.param)) continue;
    Operand* inner = &port;
    const Operation* cast = port.value()->producer(Op::cast);
    if (cast && port.value()->dtype() == fp32 && port.value()->hasOneUse()) {
      inner = &*llvm::find_if(cast->operands(), [](const Operand& o) { return o.param == "x"; });
    }
    if (!isCandidate(*inner->value()) || !problem.views.count(inner->value())) continue;
    outputs_.push_back({&port, inner});
    const FlowView& view = problem.views[inner->value()];
    problem.flows[view.flow].addNeed(view.axes, false, -1);
  }
}

bool OpenPorts::close() {
  for (const Input& input : inputs_) {
    const FlowView& view = problem_.views[input.inner];
    Flow& flow = problem_.flows[view.flow];
    flow.isFree = false;
    const auto isSaved = [&](const Flow::Need& need) { return saves(view, need.form); };
    if (llvm::any_of(flow.needs, isSaved)) flow.made = channelsFirst(view);
  }
  for (const Output& output : outputs_) {
    const FlowView& view = problem_.views[output.inner->value()];
    Flow& flow = problem_.flows[view.flow];
    const bool changes = saves(view, flow.made);
    if (changes) problem_.reformedUses[output.inner] = channelsFirst(view);
    flow.addNeed(changes ? channelsFirst(view) : view.axes, false);
  }
  return !inputs_.empty() || !outputs_.empty();
}

void OpenPorts::retypeInputs() {
  for (const auto& [port, inner] : inputs_) {
    const Flow& flow = problem_.flows[problem_.views[inner].flow];
    port->type.shape = inner->type.shape = storedShape(flow.made, flow.shape);
  }
}

void OpenPorts::retypeOutputs() {
  for (const auto& [port, inner] : outputs_) port->value()->type.shape = inner->value()->shape();
}

}  // namespace milane::passes
