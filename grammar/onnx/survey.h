// A look over the whole model, before anything is converted.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringSet.h>

#include "generated/onnx.pb.h"
#include "support/location.h"

namespace milane::grammar::onnx {

/// Graphs inside nodes, and calls of functions, together.
inline constexpr int deepestNesting = 24;
/// With every call of a function written out.
inline constexpr std::int64_t mostNodes = 1'000'000;

using NodeList = google::protobuf::RepeatedPtrField<onnx_proto::Node>;

/// Empty for ONNX's own.
inline std::string_view domainNamed(std::string_view name) { return name == "ai.onnx" ? "" : name; }
/// Such as "'/encoder/Add_1' (Add)".
std::string titleOf(const onnx_proto::Node& node);

class Survey {
 public:
  /// Throws one Error with every operator that milane lacks, or if the model is beyond a limit.
  Survey(const onnx_proto::Model& model, const std::string& fileName);

  /// In a listing with a line for each node, so that any later diagnostic shows the node.
  Location locationOf(const onnx_proto::Node& node) const;
  /// The model's own function that `node` calls; null if it is an operator.
  const onnx_proto::Function* calleeOf(const onnx_proto::Node& node) const;
  /// Some node or graph reads a value of that name.
  bool isRead(std::string_view name) const { return !name.empty() && read_.contains(name); }

 private:
  struct Extent {
    std::int64_t nodes = 0;
    int depth = 0;
  };

  Extent visit(const NodeList& nodes, int depth);
  Extent visit(const onnx_proto::Graph& graph, int depth);
  Extent visit(const onnx_proto::Function& function, int depth);
  void list(const onnx_proto::Node& node);
  void reportLacking() const;

  Location file_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>,
           const onnx_proto::Function*>
      functions_;
  /// Nothing while it is being visited.
  std::map<const onnx_proto::Function*, std::optional<Extent>> extents_;
  llvm::StringSet<> read_;
  /// By operator.
  std::map<std::string, std::vector<const onnx_proto::Node*>> lacking_;
  std::string listing_;
  std::shared_ptr<const Source> source_;
  llvm::DenseMap<const onnx_proto::Node*, std::pair<std::uint32_t, std::uint32_t>> lines_;
};

}  // namespace milane::grammar::onnx
