// Recurrent layers. `x` is [steps, batch, features].
#include <algorithm>
#include <cmath>
#include <functional>

#include "ir/schema/call.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/activations.h"
#include "ir/tensor/kernels/gemm.h"

namespace milane::ir {
namespace {

struct Activation {
  std::string_view name;
  float (*apply)(float);
};

float hardSigmoid(float x) { return std::clamp(0.2F * x + 0.5F, 0.0F, 1.0F); }

/// A layer cannot pass coefficients, so "scaled_tanh", "hard_sigmoid" and "linear" have fixed ones.
/// Apple spells the hard sigmoid in two ways.
constexpr Activation activations[] = {
    {"sigmoid", sigmoid},
    {"tanh", hyperbolicTangent},
    {"relu", relu},
    {"scaled_tanh", hyperbolicTangent},
    {"hard_sigmoid", hardSigmoid},
    {"linear", [](float x) { return x; }},
    {"sigmoid_hard", hardSigmoid},
};

Param activationChoice(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Activation& activation : activations) names.push_back(activation.name);
  return choice(name, std::move(names));
}

auto activationOf(const Call& call, std::string_view param) {
  return std::ranges::find(activations, call.text(param), &Activation::name)->apply;
}

/// Adds the product of `a` (rows x inner) and `b` (inner x columns) to `sums`.
void addProduct(int64_t rows, int64_t columns, int64_t inner, MatrixView a, MatrixView b,
                float* sums, int64_t stride) {
  multiply({rows, columns, inner, sums, stride, {sums, stride, 1}}, a, b);
}

/// The parameters that one direction reads.
struct WeightNames {
  std::string_view input, hidden, bias, peephole;
};
constexpr WeightNames mainWeights{"weight_ih", "weight_hh", "bias", "peephole"};
constexpr WeightNames backWeights{"weight_ih_back", "weight_hh_back", "bias_back", "peephole_back"};

/// The input, forget, output and cell gates, in that order. The first three have peepholes.
constexpr int64_t lstmGates = 4;
/// The reset, output and update gates, in that order.
constexpr int64_t gruGates = 3;

int64_t hiddenSize(const Call& call) { return call.shape("weight_hh")[1]; }
bool isBidirectional(const Call& call) { return call.text("direction") == "bidirectional"; }

void checkWeights(const Call& call, const WeightNames& names, int64_t gateCount,
                  std::string_view because) {
  for (std::string_view param : {names.input, names.hidden}) {
    if (call.has(param)) continue;
    call.fail("direction", Code::missingArgument,
              "the argument '{}' is missing, which \"bidirectional\" needs", param);
  }
  const int64_t hidden = hiddenSize(call);
  const int64_t gates = multiplySizes(gateCount, hidden);
  call.requireShape(names.hidden, Shape{gates, hidden}, because);
  call.requireShape(names.input, Shape{gates, call.shape("x")[2]}, because);
  if (call.has(names.bias)) call.requireShape(names.bias, Shape{gates}, because);
  if (call.has(names.peephole)) {
    call.requireShape(names.peephole, Shape{multiplySizes(gateCount - 1, hidden)}, because);
  }
}

/// Checks the weights and the initial `states`. Gives the sequence's type, then each state's.
Types inferLayer(const Call& call, int64_t gateCount,
                 std::initializer_list<std::string_view> states) {
  const Shape& x = call.shape("x");
  const std::string because = fmt::format("for a {} layer of hidden size {} and 'x' of shape {}",
                                          call.text("direction"), hiddenSize(call), shapeText(x));
  checkWeights(call, mainWeights, gateCount, because);
  if (isBidirectional(call)) checkWeights(call, backWeights, gateCount, because);
  Shape state{x[1], multiplySizes(hiddenSize(call), isBidirectional(call) ? 2 : 1)};
  for (std::string_view param : states) {
    call.requireShape(param, state, because);
    state[0] = refined(state[0], call.shape(param)[0]);
  }
  Types results(1 + states.size(), Type{call.dtype("x"), state});
  results[0].shape.insert(results[0].shape.begin(), call.flag("output_sequence") ? x[0] : 1);
  return results;
}

Types inferGru(const Call& call) {
  Types results = inferLayer(call, gruGates, {"initial_h"});
  if (call.has("input_bias")) {
    call.requireShape("input_bias", Shape{call.shape("weight_hh")[0]},
                      "for the rows of 'weight_hh'");
  }
  return results;
}

Types inferLstm(const Call& call) {
  if (call.has("clip") && !(call.real("clip") >= 0)) {
    call.fail("clip", Code::argumentValue, "'clip' must be at least 0, but is {}",
              call.real("clip"));
  }
  return inferLayer(call, lstmGates, {"initial_h", "initial_c"});
}

/// Adds the vector `param`, if the call has it, to each row of `gates`.
void addBias(const Call& call, std::string_view param, Buffer<float>& gates) {
  if (!call.has(param)) return;
  const Elements<float> bias = call.floats(param);
  for (float* row = gates.begin(); row != gates.end();) {
    row = std::transform(bias.begin(), bias.end(), row, row, std::plus());
  }
}

/// What `x` and `bias` add to the gates, as [steps, batch, gates], for all steps in one product.
Buffer<float> gatesFromInput(const Call& call, std::string_view weight, std::string_view bias) {
  const Shape& x = call.shape("x");
  const int64_t size = call.shape(weight)[0];
  Buffer<float> gates({x[0], x[1], size});
  addBias(call, bias, gates);
  addProduct(x[0] * x[1], size, x[2], {call.floats("x").data(), x[2]},
             {call.floats(weight).data(), x[2], true}, gates.data(), size);
  return gates;
}

/// Runs a layer with one state and one direction. `advance(gates, h)` takes the whole batch one
/// step on, from that step's part of `allGates`, which it may overwrite.
template <class Advance>
Data runSteps(const Call& call, Buffer<float> allGates, Advance advance) {
  const int64_t steps = call.shape("x")[0];
  const bool goesBack = call.text("direction") == "reverse";
  Buffer<float> h(call.resultShape(1));
  std::ranges::copy(call.floats("initial_h"), h.begin());
  Buffer<float> sequence({steps, h.shape()[0], h.shape()[1]});
  for (int64_t step = 0; step * h.size() < sequence.size(); ++step) {
    const int64_t time = goesBack ? steps - 1 - step : step;
    advance(allGates.data() + time * (allGates.size() / steps), h.data());
    std::ranges::copy(h, sequence.data() + step * h.size());
  }
  const Tensor last = h.finish();
  return {call.flag("output_sequence") ? sequence.finish() : last.reshaped(call.resultShape()),
          last};
}

Data evaluateRnn(const Call& call) {
  const int64_t batch = call.shape("x")[1];
  const int64_t hidden = hiddenSize(call);
  const Elements<float> weight = call.floats("weight_hh");
  const auto activation = activationOf(call, "activation");
  return runSteps(call, gatesFromInput(call, "weight_ih", "bias"), [&](float* sums, float* h) {
    addProduct(batch, hidden, hidden, {h, hidden}, {weight.data(), hidden, true}, sums, hidden);
    std::transform(sums, sums + batch * hidden, h, activation);
  });
}

class Gru {
 public:
  explicit Gru(const Call& call)
      : call_(call),
        batch_(call.shape("x")[1]),
        hidden_(hiddenSize(call)),
        weight_(call.floats("weight_hh")),
        gate_(activationOf(call, "recurrent_activation")),
        candidate_(activationOf(call, "activation")),
        resetsAfter_(call.has("reset_after") && call.flag("reset_after")),
        bias_({batch_, gruGates * hidden_}),
        fromState_(bias_.shape()) {
    addBias(call, "bias", bias_);
  }

  Data run() {
    return runSteps(call_, gatesFromInput(call_, "weight_ih", "input_bias"),
                    [this](const float* fromInput, float* h) { advance(fromInput, h); });
  }

 private:
  enum Gate : std::uint8_t { reset, output, update };

  /// Adds `state` times one gate's weights to that gate's part of `fromState_`.
  void project(const float* state, Gate gate) {
    addProduct(batch_, hidden_, hidden_, {state, hidden_},
               {weight_.data() + gate * hidden_ * hidden_, hidden_, true},
               fromState_.data() + gate * hidden_, gruGates * hidden_);
  }

  /// Calls `visit(at, atGates)` with each place in the state, and its reset gate's among the gates.
  template <class Visit>
  void forEachUnit(Visit visit) const {
    for (int64_t row = 0; row < batch_; ++row) {
      for (int64_t i = 0; i < hidden_; ++i) visit(row * hidden_ + i, row * gruGates * hidden_ + i);
    }
  }

  void advance(const float* fromInput, float* h) {
    const auto opening = [&](int64_t at) { return gate_(fromInput[at] + fromState_[at]); };
    std::ranges::copy(bias_, fromState_.begin());
    project(h, reset);
    project(h, update);
    if (!resetsAfter_) {
      resetState_.resize(batch_ * hidden_);
      forEachUnit([&](int64_t at, int64_t atGates) { resetState_[at] = opening(atGates) * h[at]; });
    }
    project(resetsAfter_ ? h : resetState_.data(), output);
    forEachUnit([&](int64_t at, int64_t atGates) {
      const int64_t atOutput = atGates + output * hidden_;
      const float recalled = fromState_[atOutput] * (resetsAfter_ ? opening(atGates) : 1);
      const float kept = opening(atGates + update * hidden_);
      h[at] = (1 - kept) * candidate_(fromInput[atOutput] + recalled) + kept * h[at];
    });
  }

  const Call& call_;
  int64_t batch_, hidden_;
  Elements<float> weight_;
  float (*gate_)(float);
  float (*candidate_)(float);
  bool resetsAfter_;
  Buffer<float> bias_, fromState_;  // [batch, gates]
  std::vector<float> resetState_;
};

/// Runs an LSTM. Each direction owns `hidden_` neighbouring columns of the states and the sequence.
class Lstm {
 public:
  explicit Lstm(const Call& call)
      : call_(call),
        steps_(call.shape("x")[0]),
        batch_(call.shape("x")[1]),
        hidden_(hiddenSize(call)),
        width_(call.resultShape(1)[1]),
        gate_(activationOf(call, "recurrent_activation")),
        candidate_(activationOf(call, "cell_activation")),
        output_(activationOf(call, "activation")),
        clip_(call.has("clip") ? static_cast<float>(call.real("clip")) : INFINITY),
        sequence_({steps_, batch_, width_}),
        h_({batch_, width_}),
        c_({batch_, width_}) {
    std::ranges::copy(call.floats("initial_h"), h_.begin());
    std::ranges::copy(call.floats("initial_c"), c_.begin());
  }

  Data run() {
    if (sequence_.size() > 0) {
      sweep(mainWeights, 0, call_.text("direction") == "reverse");
      if (isBidirectional(call_)) sweep(backWeights, hidden_, true);
    }
    const Tensor h = h_.finish();
    return {call_.flag("output_sequence") ? sequence_.finish() : h.reshaped(call_.resultShape()), h,
            c_.finish()};
  }

 private:
  void sweep(const WeightNames& names, int64_t column, bool goesBack) {
    const int64_t size = lstmGates * hidden_;
    const Elements<float> weight = call_.floats(names.hidden);
    const Elements<float> peephole(call_.has(names.peephole) ? call_.tensor(names.peephole)
                                                             : Tensor());
    Buffer<float> allGates = gatesFromInput(call_, names.input, names.bias);
    for (int64_t step = 0; step < steps_; ++step) {
      const int64_t time = goesBack ? steps_ - 1 - step : step;
      float* gates = allGates.data() + time * batch_ * size;
      addProduct(batch_, size, hidden_, {h_.data() + column, width_},
                 {weight.data(), hidden_, true}, gates, size);
      // "reverse" lists its outputs in the order of its steps, "bidirectional" in that of `x`.
      float* outputs = sequence_.data() + (column == 0 ? step : time) * batch_ * width_;
      for (int64_t row = 0; row < batch_; ++row) {
        const int64_t at = row * width_ + column;
        advance(gates + row * size, peephole, c_.data() + at, h_.data() + at);
        std::copy_n(h_.data() + at, hidden_, outputs + at);
      }
    }
  }

  void advance(const float* gates, const Elements<float>& peephole, float* c, float* h) const {
    for (int64_t i = 0; i < hidden_; ++i) {
      const auto gate = [&](int64_t number) {
        const int64_t at = number * hidden_ + i;
        return gate_(peephole.size() == 0 ? gates[at] : gates[at] + peephole[at] * c[i]);
      };
      const float cell = gate(0) * candidate_(gates[3 * hidden_ + i]) + gate(1) * c[i];
      c[i] = std::clamp(cell, -clip_, clip_);
      h[i] = gate(2) * output_(c[i]);
    }
  }

  const Call& call_;
  int64_t steps_, batch_, hidden_, width_;
  float (*gate_)(float);
  float (*candidate_)(float);
  float (*output_)(float);
  float clip_;
  Buffer<float> sequence_, h_, c_;
};

int64_t workOfLayer(const Call& call) {
  int64_t weights = 0;
  for (const auto* param : {"weight_ih", "weight_hh", "weight_ih_back", "weight_hh_back"}) {
    if (call.count(param) > 0) weights = addSizes(weights, elementCount(call.shape(param)));
  }
  return multiplySizes(elementCount(Ints(call.shape("x")).first(2)), weights);
}

/// Declares a layer with one state and one direction.
Declaration declareLayer(OpTable& ops, Op op, std::string_view doc) {
  return ops.declare(op, doc)
      .where(T, DTypeSet{fp32})
      .param(input("x", T).rank(3))
      .param(input("initial_h", T).rank(2))
      .param(constant("weight_ih", T).rank(2))
      .param(constant("weight_hh", T).rank(2))
      .param(constant("bias", T).rank(1).optional())
      .param(choice("direction", {"forward", "reverse"}).byDefault("forward"))
      .param(flag("output_sequence", false));
}

}  // namespace

void declareRecurrentOps(OpTable& ops) {
  declareLayer(
      ops, Op::rnn,
      "`h = activation(weight_ih * x + weight_hh * h + bias)` for each step of `x`, which is "
      "[steps, batch, features]. Gives `h` for every step or for the last, then the last `h`.")
      .param(activationChoice("activation").byDefault("tanh"))
      .infer(2, [](const Call& call) { return inferLayer(call, 1, {"initial_h"}); })
      .evaluate(evaluateRnn)
      .work(workOfLayer)
      .revise(Opset::ios17)
      .where(T, floats);

  declareLayer(ops, Op::gru,
               "A gated recurrent unit, with the results of `rnn`. Weights stack the reset, output "
               "and update gates. The reset gate scales `h` before its product with `weight_hh`; "
               "with `reset_after` it scales that product plus `bias`, as in PyTorch.")
      .param(activationChoice("recurrent_activation").byDefault("sigmoid"))
      .param(activationChoice("activation").byDefault("tanh"))
      .infer(2, inferGru)
      .evaluate([](const Call& call) { return Gru(call).run(); })
      .work(workOfLayer)
      .revise(Opset::ios17)
      .where(T, floats)
      .revise(Opset::ios18)
      .param(scalar("reset_after", boolean).optional())
      .param(constant("input_bias", T).rank(1).optional());

  ops.declare(
         Op::lstm,
         "Long short-term memory over `x`, which is [steps, batch, features]. Gives the hidden "
         "state of every step or of the last, then the last hidden and cell states. Weights "
         "stack the input, forget, output and cell gates. `clip` bounds the cell state.")
      .where(T, DTypeSet{fp32})
      .param(input("x", T).rank(3))
      .param(input("initial_h", T).rank(2))
      .param(input("initial_c", T).rank(2))
      .param(constant("weight_ih", T).rank(2))
      .param(constant("weight_hh", T).rank(2))
      .param(constant("bias", T).rank(1).optional())
      .param(constant("peephole", T).rank(1).optional())
      .param(constant("weight_ih_back", T).rank(2).optional())
      .param(constant("weight_hh_back", T).rank(2).optional())
      .param(constant("bias_back", T).rank(1).optional())
      .param(constant("peephole_back", T).rank(1).optional())
      .param(choice("direction", {"forward", "reverse", "bidirectional"}).byDefault("forward"))
      .param(flag("output_sequence", false))
      .param(activationChoice("recurrent_activation").byDefault("sigmoid"))
      .param(activationChoice("cell_activation").byDefault("tanh"))
      .param(activationChoice("activation").byDefault("tanh"))
      .param(scalar("clip", T).optional())
      .infer(3, inferLstm)
      .evaluate([](const Call& call) { return Lstm(call).run(); })
      .work(workOfLayer)
      .revise(Opset::ios17)
      .where(T, floats);
}

}  // namespace milane::ir
