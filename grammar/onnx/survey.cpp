#include "grammar/onnx/survey.h"

#include <fmt/ranges.h>

#include "grammar/onnx/operators.h"
#include "support/printable.h"

namespace milane::grammar::onnx {

std::string titleOf(const onnx_proto::Node& node) {
  if (!node.name().empty()) return fmt::format("'{}' ({})", node.name(), node.op());
  return fmt::format("that gives '{}' ({})", node.outputs().empty() ? "" : node.outputs(0),
                     node.op());
}

Survey::Survey(const onnx_proto::Model& model, const std::string& fileName)
    : file_(Location::inFile(fileName)) {
  for (const onnx_proto::Function& function : model.functions())
    functions_[{domainNamed(function.domain()), function.name(), function.overload()}] = &function;
  visit(model.graph(), 0);
  source_ = std::make_shared<Source>(fileName, std::move(listing_));
  reportLacking();
}

Location Survey::locationOf(const onnx_proto::Node& node) const {
  const auto [offset, length] = lines_.lookup(&node);
  return {source_, offset, length};
}

const onnx_proto::Function* Survey::calleeOf(const onnx_proto::Node& node) const {
  const auto found = functions_.find({domainNamed(node.domain()), node.op(), node.overload()});
  return found == functions_.end() ? nullptr : found->second;
}

Survey::Extent Survey::visit(const onnx_proto::Graph& graph, int depth) {
  for (const onnx_proto::Declaration& output : graph.outputs()) read_.insert(output.name());
  return visit(graph.nodes(), depth);
}

Survey::Extent Survey::visit(const onnx_proto::Function& function, int depth) {
  const auto [known, isNew] = extents_.try_emplace(&function);
  if (isNew) {
    for (const std::string& output : function.outputs()) read_.insert(output);
    known->second = visit(function.nodes(), depth);
  }
  if (!known->second) fail(file_, Code::badOnnx, "the function '{}' calls itself", function.name());
  return *known->second;
}

Survey::Extent Survey::visit(const NodeList& nodes, int depth) {
  Extent whole;
  const auto add = [&](Extent part) {
    whole = {whole.nodes + part.nodes, std::max(whole.depth, part.depth)};
    if (whole.nodes > mostNodes) {
      fail(file_, Code::limitExceeded,
           "with its functions written out, the model has more nodes than the limit of {}",
           mostNodes);
    }
    if (depth + whole.depth > deepestNesting) {
      fail(file_, Code::limitExceeded,
           "graphs and functions are nested deeper than the limit of {}", deepestNesting);
    }
  };
  const auto addInner = [&](const auto& inner) {
    const Extent extent = visit(inner, depth + 1);
    add({extent.nodes, extent.depth + 1});
  };
  for (const onnx_proto::Node& node : nodes) {
    add({1, 0});
    list(node);
    for (const std::string& input : node.inputs()) read_.insert(input);
    for (const onnx_proto::Attribute& attribute : node.attributes()) {
      if (attribute.has_graph()) addInner(attribute.graph());
    }
    const std::string_view domain = domainNamed(node.domain());
    if (const onnx_proto::Function* callee = calleeOf(node)) {
      addInner(*callee);
    } else if (!findOperator(domain, node.op())) {
      lacking_[fmt::format("{}{}{}", domain, domain.empty() ? "" : ".", node.op())].push_back(
          &node);
    }
  }
  return whole;
}

void Survey::list(const onnx_proto::Node& node) {
  constexpr std::size_t longestLine = 400;
  const std::string line = printable(
      fmt::format("{}{}{} = {}({})", node.name(), node.name().empty() ? "" : ": ",
                  fmt::join(node.outputs(), ", "), node.op(), fmt::join(node.inputs(), ", "))
          .substr(0, longestLine));
  const std::size_t caret = node.name().empty() ? line.find(" = ") : line.find(": ");
  lines_[&node] = {listing_.size(), std::min(caret, line.size())};
  listing_.append(line).append("\n");
}

void Survey::reportLacking() const {
  Diagnostics diagnostics;
  for (const auto& [name, nodes] : lacking_) {
    diagnostics.error(locationOf(*nodes.front()), Code::unsupportedOnnx,
                      "milane cannot convert the operator {}, which {} {}", name,
                      countOf(std::ssize(nodes), "node"), nodes.size() == 1 ? "uses" : "use");
  }
  diagnostics.flush(ignoreWarning);
}

}  // namespace milane::grammar::onnx
