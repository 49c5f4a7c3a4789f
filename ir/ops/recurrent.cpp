// Recurrent layers. `x` is [steps, batch, features].
#include <algorithm>
#include <cmath>

#include "ir/call.h"
#include "ir/kernels/activations.h"
#include "ir/kernels/gemm.h"
#include "ir/op_table.h"

namespace milane::ir {
namespace {

struct Activation {
  std::string_view name;
  float (*apply)(float);
};

/// A layer cannot pass coefficients, so "scaled_tanh", "hard_sigmoid" and "linear" have fixed ones.
constexpr Activation activations[] = {
    {"sigmoid", sigmoid},
    {"tanh", [](float x) { return std::tanh(x); }},
    {"relu", relu},
    {"scaled_tanh", [](float x) { return std::tanh(x); }},
    {"hard_sigmoid", [](float x) { return std::clamp(0.2F * x + 0.5F, 0.0F, 1.0F); }},
    {"linear", [](float x) { return x; }},
};

Param activationChoice(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Activation& activation : activations) names.push_back(activation.name);
  return choice(name, std::move(names));
}

auto activationOf(const Call& call, std::string_view param) {
  return std::ranges::find(activations, call.text(param), &Activation::name)->apply;
}

/// The parameters that one direction reads.
struct WeightNames {
  std::string_view input, hidden, bias, peephole;
};
constexpr WeightNames mainWeights{"weight_ih", "weight_hh", "bias", "peephole"};
constexpr WeightNames backWeights{"weight_ih_back", "weight_hh_back", "bias_back", "peephole_back"};

/// The input, forget, output and cell gates, in that order. The first three have peepholes.
constexpr int64_t gateCount = 4;

int64_t hiddenSize(const Call& call) { return call.shape("weight_hh")[1]; }
bool isBidirectional(const Call& call) { return call.text("direction") == "bidirectional"; }

void checkWeights(const Call& call, const WeightNames& names, std::string_view because) {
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

Types inferLstm(const Call& call) {
  const Shape& x = call.shape("x");
  const std::string because = fmt::format("for a {} layer of hidden size {} and 'x' of shape {}",
                                          call.text("direction"), hiddenSize(call), shapeText(x));
  checkWeights(call, mainWeights, because);
  if (isBidirectional(call)) checkWeights(call, backWeights, because);
  Shape state{x[1], multiplySizes(hiddenSize(call), isBidirectional(call) ? 2 : 1)};
  for (std::string_view param : {"initial_h", "initial_c"}) {
    call.requireShape(param, state, because);
    state[0] = refined(state[0], call.shape(param)[0]);
  }
  if (call.has("clip") && !(call.real("clip") >= 0)) {
    call.fail("clip", Code::argumentValue, "'clip' must be at least 0, but is {}",
              call.real("clip"));
  }
  const DType dtype = call.dtype("x");
  const int64_t steps = call.flag("output_sequence") ? x[0] : 1;
  return {{dtype, {steps, state[0], state[1]}}, {dtype, state}, {dtype, state}};
}

/// Runs an LSTM. Each direction owns `hidden_` neighbouring columns of the states and the sequence.
class Lstm {
 public:
  explicit Lstm(const Call& call)
      : call_(call),
        x_(call.floats("x")),
        steps_(x_.shape()[0]),
        batch_(x_.shape()[1]),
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
  /// What `x` and the bias add to the gates, for all steps in one product.
  Buffer<float> gatesFromInput(const WeightNames& names) const {
    const int64_t features = x_.shape()[2];
    const int64_t size = gateCount * hidden_;
    Buffer<float> gates({steps_, batch_, size});
    if (call_.has(names.bias)) {
      const Elements<float> bias = call_.floats(names.bias);
      for (float* row = gates.begin(); row != gates.end();) row = std::ranges::copy(bias, row).out;
    }
    addProduct(steps_ * batch_, size, features, {x_.data(), features},
               {call_.floats(names.input).data(), features, true}, gates.data(), size);
    return gates;
  }

  void sweep(const WeightNames& names, int64_t column, bool goesBack) {
    const int64_t size = gateCount * hidden_;
    const Elements<float> weight = call_.floats(names.hidden);
    const Elements<float> peephole(call_.has(names.peephole) ? call_.tensor(names.peephole)
                                                             : Tensor());
    Buffer<float> allGates = gatesFromInput(names);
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
  Elements<float> x_;
  int64_t steps_, batch_, hidden_, width_;
  float (*gate_)(float);
  float (*candidate_)(float);
  float (*output_)(float);
  float clip_;
  Buffer<float> sequence_, h_, c_;
};

}  // namespace

void declareRecurrentOps(OpTable& ops) {
  ops.declare(
         "lstm",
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
      .revise(Opset::ios17)
      .where(T, floats);
}

}  // namespace milane::ir
