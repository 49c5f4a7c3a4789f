// Recurrent layers, written out step by step. States are kept as [1, batch, hidden], so that the
// sequence is their concat.
#include <algorithm>

#include "ir/eval/known_values.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/expression.h"
#include "passes/rewrite/selection.h"
#include "passes/rewrite/weights.h"

namespace milane::passes {
namespace {

/// One direction of a layer, and the states that it has reached.
class Sweep {
 public:
  /// The second direction of a bidirectional layer `isBack`.
  Sweep(const Call& call, bool isBack, OpBuilder& builder)
      : call_(call),
        builder_(builder),
        isBack_(isBack),
        hidden_(call.shape("weight_hh")[1]),
        h_(initialState("initial_h")),
        c_(initialState("initial_c")) {}

  /// Gives what the layer's results hold for this direction.
  Values run() {
    const Operation& op = call_.op();
    const int64_t steps = call_.shape("x")[0];
    const bool goesBack = isBack_ || call_.text("direction") == "reverse";
    Value* allGates = project(op.operand("x"), weight("weight_ih"),
                              weight(op.is(Op::gru) ? "input_bias" : "bias"));
    Values sequence;
    for (int64_t step = 0; step < steps; ++step) {
      Value* gates = takeRun(allGates, 0, {goesBack ? steps - 1 - step : step, 1}, builder_);
      if (op.is(Op::rnn)) advanceRnn(gates);
      if (op.is(Op::gru)) advanceGru(gates);
      if (op.is(Op::lstm)) advanceLstm(gates);
      sequence.push_back(h_);
    }
    // "reverse" lists its outputs in the order of its steps, "bidirectional" in that of `x`.
    if (isBack_) std::ranges::reverse(sequence);
    Values results{call_.flag("output_sequence") ? join(sequence, 0, builder_) : h_, h_};
    if (c_) results.push_back(c_);
    return results;
  }

 private:
  Value* weight(std::string_view param) const {
    return call_.op().operand(std::string(param) + (isBack_ ? "_back" : ""));
  }

  Value* initialState(std::string_view param) {
    Value* both = call_.op().operand(param);
    if (!both) return nullptr;
    Value* own = takeRun(both, 1, {isBack_ ? hidden_ : 0, hidden_}, builder_);
    return builder_.reshape(own, {1, own->shape()[0], hidden_});
  }

  Value* project(Value* x, Value* matrix, Value* bias = nullptr) {
    return builder_.create(Op::linear, {{"x", x}, {"weight", matrix}, {"bias", bias}});
  }

  /// One gate's part of the last axis.
  Value* gateOf(Value* all, int64_t gate) {
    return takeRun(all, all->rank() - 1, {gate * hidden_, hidden_}, builder_);
  }

  Expression activate(std::string_view param, const Expression& x) const {
    const std::string_view name = call_.text(param);
    if (name == "linear") return x;
    if (name == "scaled_tanh") return unary(Op::tanh, x);
    if (name == "hard_sigmoid" || name == "sigmoid_hard") {
      return unary(Op::sigmoid_hard, x, {{"alpha", 0.2}, {"beta", 0.5}});
    }
    return unary(opNamed(name), x);
  }

  Value* addState(Value* fromInput) {
    return (Expression(fromInput) + project(h_, weight("weight_hh"))).build(builder_);
  }

  void advanceRnn(Value* fromInput) {
    h_ = activate("activation", addState(fromInput)).build(builder_);
  }

  void advanceLstm(Value* fromInput) {
    Value* sums = addState(fromInput);
    const auto opening = [&](int64_t gate) {
      Expression sum = gateOf(sums, gate);
      if (Value* peephole = weight("peephole")) sum = sum + Expression(c_) * gateOf(peephole, gate);
      return activate("recurrent_activation", sum);
    };
    const Expression admitted = opening(0);
    const Expression kept = opening(1);
    Expression cell = admitted * activate("cell_activation", gateOf(sums, 3)) + kept * c_;
    if (call_.has("clip")) {
      // The op `clip` refuses equal bounds, which a limit of 0 would give it.
      const double limit = call_.real("clip");
      cell = limit > 0 ? unary(Op::clip, cell, {{"alpha", -limit}, {"beta", limit}}) : cell * 0.0;
    }
    c_ = cell.build(builder_);
    const Expression shown = opening(2);  // Its peephole sees the new cell state.
    h_ = (shown * activate("activation", c_)).build(builder_);
  }

  /// What `state` and `bias` add to one gate. If the gate's rows cannot be cut out of a compressed
  /// weight, it takes the whole product.
  Value* projectGate(Value* state, int64_t gate) {
    Value* matrix = weight("weight_hh");
    Value* bias = weight("bias");
    View rows = View::whole(matrix->shape());
    rows.first[0] = gate * hidden_;
    rows.count[0] = hidden_;
    if (!canRearrange(*matrix, rows) || (bias && !bias->constant())) {
      return gateOf(project(state, matrix, bias), gate);
    }
    if (!gateWeights_[gate]) gateWeights_[gate] = rearrange(*matrix, rows, builder_);
    return project(state, gateWeights_[gate], bias ? gateOf(bias, gate) : nullptr);
  }

  void advanceGru(Value* fromInput) {
    enum Gate : std::uint8_t { reset, output, update };
    const auto opening = [&](Gate gate) {
      const Expression fromState = projectGate(h_, gate);
      return activate("recurrent_activation", gateOf(fromInput, gate) + fromState);
    };
    const Expression recall = opening(reset);
    const Expression kept = opening(update);
    const bool resetsAfter = call_.has("reset_after") && call_.flag("reset_after");
    const Expression recalled = resetsAfter ? recall * projectGate(h_, output)
                                            : projectGate((recall * h_).build(builder_), output);
    const Expression candidate = activate("activation", gateOf(fromInput, output) + recalled);
    h_ = ((1 - kept) * candidate + kept * h_).build(builder_);
  }

  const Call& call_;
  OpBuilder& builder_;
  bool isBack_;
  int64_t hidden_;
  Value* h_;
  Value* c_;  // Null but in an LSTM.
  std::array<Value*, 3> gateWeights_{};
};

/// rnn, gru, lstm -> one `linear` of `x` for all steps, then for each step a `linear` of the state
/// and the arithmetic of the gates, if the steps are few enough. Compressed weights stay so.
/// Gates and states are rounded in every step.
bool unrollLayer(Operation& op, Rewriter& rewriter) {
  if (!hasAneOperands(op) || op.operand("x")->shape()[0] > rewriter.settings().unrolledSteps)
    return false;
  const StaticCall call(op);
  Values results = Sweep(call, false, rewriter).run();
  const bool isBidirectional = call.text("direction") == "bidirectional";
  const Values back = isBidirectional ? Sweep(call, true, rewriter).run() : Values();
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (isBidirectional) results[i] = join({results[i], back[i]}, 2, rewriter);
    results[i] = rewriter.reshape(results[i], op.result(i)->shape());
  }
  return rewriter.replace(op, results);
}

}  // namespace

std::span<const Pattern> recurrentPatterns() {
  static constexpr Pattern patterns[] = {
      {"unroll-rnn", Op::rnn, unrollLayer},
      {"unroll-gru", Op::gru, unrollLayer},
      {"unroll-lstm", Op::lstm, unrollLayer},
  };
  return patterns;
}

}  // namespace milane::passes
