// From IR to a Diagram: constants are folded into their users, and findings find their nodes.
#include "tools/picture/diagram.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/module.h"
#include "ir/schema/describe.h"
#include "ir/tensor/elements.h"
#include "milane/check.h"
#include "runtime/compile/plan.h"

namespace milane::picture {
namespace {

using namespace ir;

/// A constant with more elements is shown by its type.
constexpr int64_t mostElementsShown = 8;

std::string typeLabel(const Type& type) {
  std::string tensor =
      fmt::format("{}{}", type.dtype, type.rank() > 0 ? " " + shapeText(type.shape) : "");
  switch (type.kind()) {
    case TypeKind::tensor: return tensor;
    case TypeKind::state: return "state " + tensor;
    case TypeKind::buffer: return "buffer " + tensor;
    default: return type.text();
  }
}

/// Nothing unless it is a scalar or a short vector.
std::optional<std::string> elementsLabel(const Tensor* tensor) {
  if (!tensor || tensor->shape().size() > 1 || elementCount(tensor->shape()) > mostElementsShown) {
    return std::nullopt;
  }
  std::vector<std::string> words;
  if (tensor->dtype() == DType::string) {
    for (const std::string_view text : stringsOf(*tensor)) {
      words.push_back(fmt::format("\"{}\"", text));
    }
  } else {
    for (const double x : Elements<double>(*tensor)) {
      words.push_back(tensor->dtype() == DType::boolean ? fmt::format("{}", x != 0)
                      : isFloat(tensor->dtype())        ? fmt::format("{:.4g}", x)
                                                        : fmt::format("{:.0f}", x));
    }
  }
  return tensor->shape().empty() ? words.front() : fmt::format("[{}]", fmt::join(words, ", "));
}

bool restatesDefault(const Operation& op, const Operand& operand) {
  const Param* param = op.def() ? op.def()->param(operand.param) : nullptr;
  const Tensor* tensor = operand.value()->constant();
  const auto label = elementsLabel(tensor);
  if (!param || !label) return false;
  const std::string fallback = describeDefault(*param);
  if (fallback != "zeros" && fallback != "ones") return *label == fallback;
  const double each = fallback == "ones" ? 1 : 0;
  return llvm::all_of(Elements<double>(*tensor), [&](double x) { return x == each; });
}

class DiagramBuilder {
 public:
  explicit DiagramBuilder(std::string title) : diagram_{std::move(title)} {}

  Diagram ofFunction(const Program& program, const Function& function, std::optional<Chip> target) {
    if (target) collectFindings(program, *target);
    diagram_.findings = takeGeneralFindings(program.module(), function);
    addParams(function.body, "input", std::nullopt);
    addOps(function.body, std::nullopt);
    for (const Operand& output : function.body.outputs()) {
      const std::size_t node = addPort("output", output.param, output.value()->type);
      mark(diagram_.nodes[node], output.location);
      connect(*output.value(), node, "value", false);
    }
    return std::move(diagram_);
  }

  /// The plan's wiring has been checked, so each name that is looked up is there.
  Diagram ofPlan(const runtime::Plan& plan, Chip target) {
    std::map<std::string, std::size_t> givers;
    for (const Port& port : plan.inputs) givers[port.name] = addPort("input", port);
    for (std::size_t i = 0; i < plan.steps.size(); ++i) addStep(plan.steps[i], i, target, givers);
    const auto addOutput = [&](std::string title, const Port& port, const std::string& source) {
      diagram_.edges.push_back({givers.at(source), addPort(std::move(title), port)});
    };
    for (const Port& port : plan.outputs) addOutput("output", port, port.name);
    for (const Port& port : plan.inputs) {
      const auto next = plan.nextStates.find(port.name);
      if (next != plan.nextStates.end()) addOutput("next value", port, next->second);
    }
    return std::move(diagram_);
  }

 private:
  using Place = std::tuple<std::string, int, int>;
  using GroupIndex = std::optional<std::size_t>;

  static Place placeOf(const Position& at) { return {at.file, at.line, at.column}; }

  void collectFindings(const Program& program, Chip target) {
    for (Finding& finding : checkForAne(program, {target})) {
      findings_[placeOf(finding.diagnostic.position)].push_back(std::move(finding.diagnostic));
    }
  }

  std::vector<Diagnostic> takeGeneralFindings(const Module& module, const Function& function) {
    std::vector<Diagnostic> general;
    for (const Location* location : {&module.location, &function.location}) {
      if (auto found = findings_.extract(placeOf(location->position()))) {
        std::ranges::move(found.mapped(), std::back_inserter(general));
      }
    }
    return general;
  }

  /// An op and its result may share a place, and a constant may be passed twice.
  void mark(Node& node, const Location& location) const {
    if (findings_.empty()) return;
    const auto found = findings_.find(placeOf(location.position()));
    if (found == findings_.end()) return;
    for (const Diagnostic& finding : found->second) {
      if (std::ranges::count(node.findings, finding.message, &Diagnostic::message) == 0) {
        node.findings.push_back(finding);
      }
    }
  }

  std::size_t addNode(Node node) {
    diagram_.nodes.push_back(std::move(node));
    return diagram_.nodes.size() - 1;
  }

  std::size_t addGroup(Group group) {
    diagram_.groups.push_back(std::move(group));
    return diagram_.groups.size() - 1;
  }

  std::size_t addPort(std::string title, const std::string& name, const Type& type,
                      GroupIndex group = {}) {
    return addNode({Node::Kind::port, std::move(title), group, {{name, typeLabel(type)}}});
  }

  std::size_t addPort(std::string title, const Port& port) {
    const Type tensor(port.dtype, port.shape);
    return addPort(std::move(title), port.name, port.isState ? Type::state(tensor) : tensor);
  }

  void addParams(const Block& block, const std::string& title, GroupIndex group) {
    for (const Value& param : block.params()) {
      const std::size_t node = addPort(title, param.name, param.type, group);
      mark(diagram_.nodes[node], param.location);
      nodeOf_[&param] = node;
    }
  }

  void addStep(const Step& step, std::size_t index, Chip target,
               std::map<std::string, std::size_t>& givers) {
    const bool onAne = step.device == Device::ane;
    const Function& function = step.program.module().function();
    findings_.clear();
    if (onAne) collectFindings(step.program, target);
    const std::size_t group =
        addGroup({onAne ? Group::Kind::aneStep : Group::Kind::cpuStep,
                  fmt::format("step {}: {}", index, onAne ? "ANE" : "CPU"), std::nullopt,
                  takeGeneralFindings(step.program.module(), function)});
    // A step's ports have no nodes of their own, so their findings are the step's.
    Node ports;
    for (const Value& param : function.body.params()) {
      nodeOf_[&param] = givers.at(param.name);
      mark(ports, param.location);
    }
    addOps(function.body, group);
    for (const Operand& output : function.body.outputs()) {
      if (!nodeOf_.contains(output.value())) addOp(*output.value()->producer(), group);
      givers[output.param] = nodeOf_.at(output.value());
      mark(ports, output.location);
    }
    std::ranges::move(ports.findings, std::back_inserter(diagram_.groups[group].findings));
  }

  void addOps(const Block& block, GroupIndex group) {
    for (const Operation& op : block) {
      if (!isFoldedIntoUsers(op)) addOp(op, group);
    }
  }

  /// A constant, plain or compressed. One that nothing uses has a node only to show a finding.
  bool isFoldedIntoUsers(const Operation& op) const {
    if (!op.literal() && !(op.def() && op.def()->isCompressed)) return false;
    const auto hasNode = [&](const Operand& operand) { return nodeOf_.contains(operand.value()); };
    if (llvm::any_of(op.operands(), hasNode)) return false;
    if (op.isInline || !llvm::all_of(op.results(), [](const Value& v) { return v.isUnused(); })) {
      return true;
    }
    Node unused;
    absorb(unused, op);
    return unused.findings.empty();
  }

  void addOp(const Operation& op, GroupIndex group) {
    std::vector<std::string> blockNames;
    for (const Block& block : op.blocks()) {
      blockNames.push_back(fmt::format("block {}", blockNames.size()));
      const std::size_t inner =
          addGroup({Group::Kind::block, op.name() + ", " + blockNames.back(), group});
      addParams(block, "parameter", inner);
      addOps(block, inner);
    }

    const std::size_t index = addNode({Node::Kind::op, op.name(), group});
    Node& node = diagram_.nodes[index];
    mark(node, op.location);
    for (const Value& result : op.results()) {
      node.results.push_back({result.name, typeLabel(result.type)});
      mark(node, result.location);
      nodeOf_[&result] = index;
    }
    const auto edges = llvm::count_if(
        op.operands(), [&](const Operand& operand) { return nodeOf_.contains(operand.value()); });
    for (const Operand& operand : op.operands()) {
      if (restatesDefault(op, operand)) {
        absorb(node, *operand.value()->producer());
      } else {
        connect(*operand.value(), index, operand.param, edges > 1);
      }
    }
    for (std::size_t i = 0; i < op.blockCount(); ++i) {
      for (const Operand& output : op.block(i).outputs()) {
        connect(*output.value(), index, blockNames[i], true);
      }
    }
  }

  /// Passes `value` to a node: along an edge, or as a line of text if it is a constant.
  void connect(const Value& value, std::size_t user, const std::string& param, bool isLabelled) {
    if (const auto source = nodeOf_.find(&value); source != nodeOf_.end()) {
      diagram_.edges.push_back({source->second, user, isLabelled ? param : ""});
      return;
    }
    Node& node = diagram_.nodes[user];
    const Operation& constant = *value.producer();
    std::string line =
        param + " = " + elementsLabel(value.constant()).value_or(typeLabel(value.type));
    if (const Value* stored = largestOperand(constant)) {
      line += fmt::format(", from {}", stored->dtype());
    }
    node.constants.push_back(std::move(line));
    absorb(node, constant);
  }

  /// What most of a compressed constant is stored as. Null for a plain one.
  static const Value* largestOperand(const Operation& compressed) {
    const Value* largest = nullptr;
    for (const Operand& operand : compressed.operands()) {
      if (!largest || elementCount(operand.value()->shape()) > elementCount(largest->shape())) {
        largest = operand.value();
      }
    }
    return largest;
  }

  /// Gives `node` the names and findings of a constant, and of the constants that it is made from.
  void absorb(Node& node, const Operation& constant) const {
    std::vector<const Operation*> parts{&constant};
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const Operation& part = *parts[i];
      mark(node, part.location);
      for (const Value& result : part.results()) {
        if (!part.isInline) node.constantNames.push_back(result.name);
      }
      for (const Operand& operand : part.operands()) {
        const Operation* source = operand.value()->producer();
        if (!llvm::is_contained(parts, source)) parts.push_back(source);
      }
    }
  }

  Diagram diagram_;
  /// A value that is not here is a folded constant.
  std::unordered_map<const Value*, std::size_t> nodeOf_;
  std::map<Place, std::vector<Diagnostic>> findings_;
};

}  // namespace

Diagram diagramOf(const Program& program, const Function& function, std::optional<Chip> target) {
  const std::string title = fmt::format("{}<{}>", function.name, nameOf(function.opset));
  return DiagramBuilder(target ? fmt::format("{}, checked for {}", title, toString(*target))
                               : title)
      .ofFunction(program, function, target);
}

Diagram diagramOf(const runtime::Plan& plan, Chip target) {
  std::string title = fmt::format("compiled for {}", toString(*plan.target));
  if (target != *plan.target) title += fmt::format(", checked for {}", toString(target));
  return DiagramBuilder(std::move(title)).ofPlan(plan, target);
}

}  // namespace milane::picture
