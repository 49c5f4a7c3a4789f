// Takes the nodes of a graph to their operators, and keeps track of names.
#pragma once

#include <optional>
#include <string>

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/StringMap.h>

#include "formats/onnx/onnx_file.h"
#include "grammar/onnx/node.h"
#include "grammar/onnx/survey.h"

namespace milane::grammar::onnx {

/// The names of one graph, or of one call of a function.
class Scope {
 public:
  /// By domain.
  using Opsets = std::map<std::string_view, int64_t>;

  /// A graph sees the names of `outer`. A function has none.
  Scope(Converter& converter, Scope* outer);
  Scope(const Scope&) = delete;

  /// Notes its initializers, each of which becomes a constant when it is first used.
  void declare(const onnx_proto::Graph& graph);
  void import(const google::protobuf::RepeatedPtrField<onnx_proto::Opset>& opsets);
  /// A null term is an optional input that the caller left out.
  void define(std::string_view name, const Term& term) { entries_[name] = {term}; }
  /// Throws Error if nothing has that name.
  Term find(std::string_view name);
  /// Null if the call leaves it out.
  const onnx_proto::Attribute* callersAttribute(std::string_view name) const;
  std::optional<int64_t> declaredRank(std::string_view name) const;

  Converter& converter;
  Opsets opsets;
  AttributeMap callersAttributes;
  int depth = 0;

 private:
  struct Entry {
    Term term{};
    const onnx_proto::Tensor* initializer = nullptr;
    bool isSparse = false;
  };

  Scope* outer_;
  Block& block_;
  llvm::StringMap<Entry> entries_;
  llvm::StringMap<int64_t> ranks_;
};

/// A value in which int32's limits stand for integers beyond them.
struct Misfit {
  /// One of those, in decimal.
  std::string example;
  /// If the value is a constant that the file holds.
  std::optional<Tensor> original{};
};

class Converter {
 public:
  Converter(formats::OnnxFile& file, const Survey& survey, Block& body)
      : emitter(body), file_(file), survey_(survey) {}

  /// The outputs of `graph`, whose inputs `scope` has.
  Terms convert(const onnx_proto::Graph& graph, Scope& scope);
  Terms convertNested(const onnx_proto::Graph& graph, Scope& outer, const Terms& arguments);

  /// In MIL's types, before `position`.
  Term constant(const onnx_proto::Tensor& stored, Operation& position);
  Term constant(const Tensor& elements, Operation& position);

  const Misfit* misfitOf(const Value* value) const;
  /// Throws Error if it is a Misfit.
  void requireFits(const Value* value, std::string_view name) const;
  bool isRead(std::string_view name) const { return survey_.isRead(name); }

  Emitter emitter;
  /// Some int32 so far stands for a uint32 or a uint64.
  bool hasUnsigned = false;

 private:
  void convert(const NodeList& nodes, Scope& scope);
  Terms outputsOf(const onnx_proto::Node& proto, Scope& scope);
  Terms call(const onnx_proto::Function& function, const Node& node, const Scope& caller);
  void passMisfits(const Node& node, const Terms& results);

  formats::OnnxFile& file_;
  const Survey& survey_;
  llvm::DenseMap<const Value*, Misfit> misfits_;
  /// The data that has added to the emitter's allowance.
  llvm::DenseSet<const void*> counted_;
  /// The body of a loop may be converted more than once.
  int64_t nodesLeft_ = 2 * mostNodes;
};

}  // namespace milane::grammar::onnx
