#include "grammar/onnx/order.h"

#include <llvm/ADT/StringMap.h>

#include "support/diagnostics.h"

namespace milane::grammar::onnx {
namespace {

using NameList = std::vector<std::string_view>;

/// Its inputs, and what its graphs take from outside.
NameList namesReadBy(const onnx_proto::Node& node) {
  NameList names(node.inputs().begin(), node.inputs().end());
  for (const onnx_proto::Attribute& attribute : node.attributes()) {
    const onnx_proto::Graph& graph = attribute.graph();
    llvm::StringSet<> own;
    NameList read;
    for (const auto& input : graph.inputs()) own.insert(input.name());
    for (const auto& initializer : graph.initializers()) own.insert(initializer.name());
    for (const auto& output : graph.outputs()) read.push_back(output.name());
    for (const onnx_proto::Node& inner : graph.nodes()) {
      for (const std::string& output : inner.outputs()) own.insert(output);
      for (const std::string_view name : namesReadBy(inner)) read.push_back(name);
    }
    for (const std::string_view name : read) {
      if (!own.contains(name)) names.push_back(name);
    }
  }
  return names;
}

}  // namespace

std::vector<const onnx_proto::Node*> inOrder(const NodeList& nodes, const Survey& survey) {
  llvm::StringMap<int> producers;
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].outputs()) {
      if (output.empty() || producers.try_emplace(output, i).second) continue;
      fail(survey.locationOf(nodes[i]), Code::badOnnx, "node {}: an earlier node gives '{}' too",
           titleOf(nodes[i]), output);
    }
  }
  enum Progress : std::uint8_t { unseen, waiting, placed };
  std::vector<Progress> progress(nodes.size());
  std::vector<const onnx_proto::Node*> order;
  std::vector<std::pair<int, NameList>> path;
  const auto open = [&](int index) {
    if (progress[index] == waiting) {
      fail(survey.locationOf(nodes[index]), Code::badOnnx,
           "node {}: it is on a cycle, so it needs its own output", titleOf(nodes[index]));
    }
    if (progress[index] == placed) return;
    progress[index] = waiting;
    path.emplace_back(index, namesReadBy(nodes[index]));
  };
  for (int root = 0; root < nodes.size(); ++root) {
    for (open(root); !path.empty();) {
      auto& [index, needs] = path.back();
      if (needs.empty()) {
        progress[index] = placed;
        order.push_back(&nodes[index]);
        path.pop_back();
        continue;
      }
      const auto producer = producers.find(needs.back());
      needs.pop_back();
      if (producer != producers.end()) open(producer->second);
    }
  }
  return order;
}

}  // namespace milane::grammar::onnx
