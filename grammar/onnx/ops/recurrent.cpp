// Recurrent layers. Each direction becomes one op of MIL.
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "grammar/onnx/operators.h"

namespace milane::grammar::onnx {
namespace {

struct Cell {
  Op op;
  /// For each of MIL's gates, its place among ONNX's.
  Shape gates;
  /// MIL's parameters for ONNX's `activations`, and their defaults.
  std::vector<std::pair<std::string_view, std::string_view>> activations;
};

/// One direction of a layer.
class Pass {
 public:
  Pass(const Node& node, const Cell& cell, int64_t index)
      : node_(node),
        cell_(cell),
        index_(index),
        isBatchFirst_(node.flag("layout")),
        hidden_(node[2].fixedExtent(-1)) {}

  /// Every step's hidden state, the last one, and for an LSTM the last cell state.
  Terms run(bool isReversed) const {
    const Term x = isBatchFirst_ ? node_[0].moveAxis(0, 1) : node_[0];
    const Term lengths = unequalLengths(x);
    const auto turned = [&](const Term& sequence) {
      if (!isReversed) return sequence;
      if (!lengths) return sequence.apply(Op::reverse, {{"axes", Shape{0}}});
      return sequence.apply(Op::reverse_sequence,
                            {{"lengths", lengths}, {"seq_axis", 0}, {"batch_axis", 1}});
    };
    Arguments arguments{{"x", turned(x)},
                        {"initial_h", initial(5, x)},
                        {"weight_ih", inMilOrder(own(1), cell_.gates)},
                        {"weight_hh", inMilOrder(own(2), cell_.gates)},
                        {"output_sequence", true}};
    addBiases(arguments);
    addActivations(arguments);
    if (cell_.op == Op::lstm) arguments.emplace_back("initial_c", initial(6, x));
    if (cell_.op == Op::lstm && node_.has(7))
      arguments.emplace_back("peephole", inMilOrder(own(7), {0, 2, 1}));
    Terms results = node_.emitter().makeAll(cell_.op, arguments);
    if (lengths) {
      const Term steps = countTo(x.size(0)).along(0, 3), ends = lengths.along(1, 3);
      results = {select(less(steps, ends), results[0], 0),
                 select(equal(steps + 1, ends), results[0], 0).reduce(Op::reduce_sum, {0}, false)};
    }
    results[0] = turned(results[0]);
    return results;
  }

 private:
  Term own(int64_t input, int64_t axis = 0) const {
    return node_[input].slice(axis, index_, index_ + 1).squeeze({axis});
  }

  /// Null if every sequence is known to take every step.
  Term unequalLengths(const Term& x) const {
    if (!node_.has(4)) return {};
    const std::optional<Tensor> isFull = equal(node_[4], x.size(0)).known();
    return isFull && !llvm::is_contained(Elements<bool>(*isFull), false) ? Term() : node_[4];
  }

  Term initial(int64_t input, const Term& x) const {
    if (node_.has(input)) return own(input, isBatchFirst_ ? 1 : 0);
    return node_.emitter().fill(concat({x.size(1), node_.emitter().integers({hidden_})}), x.dtype(),
                                0);
  }

  Term inMilOrder(const Term& stacked, const Shape& gates) const {
    Terms parts;
    for (const int64_t gate : gates)
      parts.push_back(stacked.slice(0, gate * hidden_, (gate + 1) * hidden_));
    return concat(parts);
  }

  void addBiases(Arguments& arguments) const {
    const bool resetsAfter = cell_.op == Op::gru && node_.flag("linear_before_reset");
    if (resetsAfter) arguments.emplace_back("reset_after", true);
    if (!node_.has(3)) return;
    const int64_t half = rankOf(cell_.gates) * hidden_;
    const Term ofInput = inMilOrder(own(3).slice(0, 0, half), cell_.gates);
    const Term ofState = inMilOrder(own(3).slice(0, half), cell_.gates);
    if (resetsAfter) arguments.emplace_back("input_bias", ofInput);
    arguments.emplace_back("bias", resetsAfter ? ofState : ofInput + ofState);
  }

  void addActivations(Arguments& arguments) const {
    const std::vector<std::string> given = node_.texts("activations");
    auto place = static_cast<std::size_t>(index_) * cell_.activations.size();
    for (const auto& [param, byDefault] : cell_.activations) {
      const std::string name =
          place < given.size() ? llvm::StringRef(given[place]).lower() : std::string(byDefault);
      ++place;
      if (name != "sigmoid" && name != "tanh" && name != "relu")
        node_.refuse(fmt::format("the activation '{}'", name));
      arguments.emplace_back(param, stringTensor(name));
    }
  }

  const Node& node_;
  const Cell& cell_;
  int64_t index_;
  bool isBatchFirst_;
  int64_t hidden_;
};

Results layer(const Node& node, const Cell& cell) {
  node.ignore({"hidden_size", "activation_alpha", "activation_beta"});
  node.requireRank(0, 3, 3);
  if (node.flag("input_forget")) node.refuse("coupled input and forget gates");
  const std::string_view direction =
      node.choice("direction", {"forward", "reverse", "bidirectional"});
  std::vector<Terms> passes{Pass(node, cell, 0).run(direction == "reverse")};
  if (direction == "bidirectional") passes.push_back(Pass(node, cell, 1).run(true));
  const bool isBatchFirst = node.flag("layout");
  Terms results;
  for (std::size_t output = 0; output < passes[0].size(); ++output) {
    // The axis of the directions comes just before that of the batch.
    const int64_t axis = output == 0 ? 1 : 0;
    Terms parts;
    for (const Terms& pass : passes) parts.push_back(pass[output].unsqueeze({axis}));
    const Term joined = concat(parts, axis);
    results.push_back(isBatchFirst ? joined.moveAxis(axis + 1, 0) : joined);
  }
  return results;
}

Results lstm(const Node& node) {
  return layer(
      node,
      {Op::lstm,
       {0, 2, 1, 3},
       {{"recurrent_activation", "sigmoid"}, {"cell_activation", "tanh"}, {"activation", "tanh"}}});
}

Results gru(const Node& node) {
  return layer(node,
               {Op::gru, {1, 2, 0}, {{"recurrent_activation", "sigmoid"}, {"activation", "tanh"}}});
}

constexpr std::string_view layerLimits = "Constant weights; Sigmoid, Tanh and Relu only; no `clip`";

}  // namespace

Operators recurrentOperators() {
  static constexpr Operator all[] = {
      {"GRU", gru, layerLimits},
      {"LSTM", lstm, "As GRU; no `input_forget`, and no last cell state with `sequence_lens`"},
      {"RNN",
       [](const Node& n) -> Results { return layer(n, {Op::rnn, {0}, {{"activation", "tanh"}}}); },
       layerLimits},
  };
  return all;
}

}  // namespace milane::grammar::onnx
