#include "grammar/onnx/converter.h"

#include <llvm/ADT/STLExtras.h>

#include "grammar/onnx/element_types.h"
#include "grammar/onnx/operators.h"
#include "grammar/onnx/order.h"
#include "ir/names.h"

namespace milane::grammar::onnx {
namespace {

/// It names its node already.
struct NodeError : Error {
  using Error::Error;
};

}  // namespace

Scope::Scope(Converter& converter, Scope* outer)
    : converter(converter), outer_(outer), block_(converter.emitter.block()) {
  if (outer) std::tie(opsets, depth) = std::pair(outer->opsets, outer->depth + 1);
}

void Scope::declare(const onnx_proto::Graph& graph) {
  for (const onnx_proto::Tensor& stored : graph.initializers())
    entries_[stored.name()] = {.initializer = &stored};
  for (const onnx_proto::SparseTensor& stored : graph.sparse_initializers())
    entries_[stored.values().name()] = {.isSparse = true};
  for (const auto* declarations : {&graph.outputs(), &graph.others()}) {
    for (const onnx_proto::Declaration& value : *declarations) {
      const onnx_proto::TensorType& type = value.type().tensor();
      if (type.has_shape()) ranks_[value.name()] = type.shape().axes_size();
    }
  }
}

void Scope::import(const google::protobuf::RepeatedPtrField<onnx_proto::Opset>& imported) {
  for (const onnx_proto::Opset& opset : imported)
    opsets[domainNamed(opset.domain())] = opset.version();
}

Term Scope::find(std::string_view name) {
  const auto found = entries_.find(name);
  const Location& location = converter.emitter.location;
  if (found == entries_.end() && outer_) return outer_->find(name);
  if (found == entries_.end()) fail(location, Code::badOnnx, "nothing gives the value '{}'", name);
  Entry& entry = found->second;
  if (entry.isSparse)
    fail(location, Code::unsupportedOnnx, "milane cannot convert the sparse tensor '{}'", name);
  if (!entry.term && entry.initializer) {
    // At the front, every block inside this one can see it.
    const bool isHere = &block_ == &converter.emitter.block();
    entry.term =
        converter.constant(*entry.initializer, isHere ? block_.terminator() : block_.front());
  }
  return entry.term;
}

const onnx_proto::Attribute* Scope::callersAttribute(std::string_view name) const {
  if (outer_) return outer_->callersAttribute(name);
  const auto found = callersAttributes.find(name);
  return found == callersAttributes.end() ? nullptr : found->second;
}

std::optional<int64_t> Scope::declaredRank(std::string_view name) const {
  const auto found = ranks_.find(name);
  return found == ranks_.end() ? std::nullopt : std::optional(found->second);
}

Term Converter::constant(const onnx_proto::Tensor& stored, Operation& position) {
  const Tensor& elements = file_.load(stored, emitter.location);
  if (counted_.insert(elements.bytes().data()).second) emitter.allow(elements.size());
  const Term term = constant(elements, position);
  if (elements.size() > longestInline) {
    term->name = stored.name();
    term->producer()->isInline = stored.name().empty();
  }
  return term;
}

Term Converter::constant(const Tensor& elements, Operation& position) {
  const DType dtype = heldAs(elements.dtype());
  hasUnsigned |= isWideUnsigned(elements.dtype());
  const std::optional<double> misfit =
      dtype == elements.dtype() ? std::nullopt : firstMisfit(elements, dtype);
  if (misfit && dtype != int32) {
    fail(emitter.location, Code::unsupportedOnnx, "a constant holds {}, which fp32 cannot",
         *misfit);
  }
  OpBuilder builder(emitter.opset(), position);
  builder.location = emitter.location;
  // A float becomes an integer by saturating.
  Value* value = builder.constant((misfit ? elements.to(DType::fp64) : elements).to(dtype));
  if (misfit) misfits_[value] = {fmt::format("{:.0f}", *misfit), elements};
  return {emitter, value};
}

const Misfit* Converter::misfitOf(const Value* value) const {
  const auto found = misfits_.find(value);
  return found == misfits_.end() ? nullptr : &found->second;
}

void Converter::requireFits(const Value* value, std::string_view name) const {
  if (const Misfit* misfit = misfitOf(value)) {
    fail(emitter.location, Code::unsupportedOnnx,
         "'{}' holds an integer near {}, and MIL's integers are int32", name, misfit->example);
  }
}

Terms Converter::convert(const onnx_proto::Graph& graph, Scope& scope) {
  convert(graph.nodes(), scope);
  Terms outputs;
  for (const onnx_proto::Declaration& output : graph.outputs()) {
    outputs.push_back(scope.find(output.name()));
    if (!outputs.back())
      fail(emitter.location, Code::badOnnx, "nothing gives the output '{}'", output.name());
    requireFits(outputs.back(), output.name());
  }
  return outputs;
}

Terms Converter::convertNested(const onnx_proto::Graph& graph, Scope& outer,
                               const Terms& arguments) {
  Scope scope(*this, &outer);
  scope.declare(graph);
  if (std::cmp_not_equal(graph.inputs_size(), arguments.size())) {
    fail(emitter.location, Code::badOnnx, "its graph takes {}, but gets {}",
         countOf(graph.inputs_size(), "input"), arguments.size());
  }
  for (auto&& [input, argument] : llvm::zip(graph.inputs(), arguments))
    scope.define(input.name(), argument);
  return convert(graph, scope);
}

void Converter::convert(const NodeList& nodes, Scope& scope) {
  const Location around = emitter.location;
  nodesLeft_ -= nodes.size();
  // A graph that a function takes as an attribute can get past the survey.
  if (scope.depth > deepestNesting || nodesLeft_ < 0) {
    fail(around, Code::limitExceeded, "nested graphs come to more than {} levels or {} nodes",
         deepestNesting, mostNodes);
  }
  for (const onnx_proto::Node* node : inOrder(nodes, survey_)) {
    emitter.location = survey_.locationOf(*node);
    try {
      Terms results = outputsOf(*node, scope);
      results.resize(node->outputs_size());
      for (auto&& [name, result] : llvm::zip(node->outputs(), results)) {
        if (!result && isRead(name))
          fail(emitter.location, Code::unsupportedOnnx, "milane cannot give its output '{}'", name);
        if (!result || name.empty()) continue;
        if (result->name.empty() && !result->constant()) result->name = name;
        scope.define(name, result);
      }
    } catch (const NodeError&) {
      throw;
    } catch (const Error& error) {
      std::vector<Diagnostic> problems = error.diagnostics();
      problems.front().message.insert(0, fmt::format("node {}: ", titleOf(*node)));
      problems.front().position = survey_.locationOf(*node).position();
      throw NodeError(std::move(problems));
    }
  }
  emitter.location = around;
}

Terms Converter::outputsOf(const onnx_proto::Node& proto, Scope& scope) {
  const std::string_view domain = domainNamed(proto.domain());
  const auto opset = scope.opsets.find(domain);
  Node node(proto, scope, opset == scope.opsets.end() ? 0 : opset->second);
  if (const onnx_proto::Function* callee = survey_.calleeOf(proto))
    return call(*callee, node, scope);
  const Operator* entry = findOperator(domain, proto.op());
  if (!entry) node.refuse("this operator");
  node.require(!domain.empty() || node.opset() > 0,
               "the model imports no version of ONNX's operators");
  node.takesAnyInteger_ = entry->onlyMoves;
  Terms results = entry->convert(node);
  for (const auto& [name, attribute] : node.attributes_) {
    if (!node.asked_.contains(name)) node.refuse(fmt::format("its attribute '{}'", name));
  }
  if (entry->onlyMoves) passMisfits(node, results);
  return results;
}

void Converter::passMisfits(const Node& node, const Terms& results) {
  const auto isAtLimit = [](int32_t value) { return value == INT32_MAX || value == INT32_MIN; };
  // What comes after a tensor's own elements are its bounds, but for Concat.
  const int64_t sources = node.op() == "Concat" ? node.inputCount() : 1;
  for (int64_t i = 0; i < sources; ++i) {
    const Misfit* misfit = misfitOf(node.bound(i));
    if (!misfit) continue;
    const std::string example = misfit->example;
    for (const Term& result : results) {
      const std::optional<Tensor> known = result.known();
      if (result.dtype() == int32 && (!known || llvm::any_of(Elements<int32_t>(*known), isAtLimit)))
        misfits_.try_emplace(result, Misfit{example});
    }
  }
}

Terms Converter::call(const onnx_proto::Function& function, const Node& node, const Scope& caller) {
  node.require(node.inputCount() <= function.inputs_size(), "its function takes only {}",
               countOf(function.inputs_size(), "input"));
  Scope scope(*this, nullptr);
  scope.opsets = caller.opsets;
  scope.import(function.opsets());
  scope.depth = caller.depth + 1;
  scope.callersAttributes = node.attributes_;
  for (const onnx_proto::Attribute& byDefault : function.defaults())
    scope.callersAttributes.try_emplace(byDefault.name(), &byDefault);
  for (int i = 0; i < function.inputs_size(); ++i) scope.define(function.inputs(i), node.bound(i));
  convert(function.nodes(), scope);
  Terms outputs;
  for (const std::string& name : function.outputs()) outputs.push_back(scope.find(name));
  return outputs;
}

}  // namespace milane::grammar::onnx
