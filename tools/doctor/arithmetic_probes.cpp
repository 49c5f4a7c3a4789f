// The programs that are compared with the simulator. Each has one op in question, so that a refusal
// or a difference has one cause.
#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <memory>
#include <utility>

#include <fmt/format.h>

#include "milane/graph.h"
#include "tools/doctor/arithmetic.h"
#include "tools/doctor/examine.h"
#include "tools/doctor/probe_text.h"
#include "tools/doctor/telling_inputs.h"

namespace milane::probing {
namespace {

/// A program and its inputs, which grow together.
class Draft {
 public:
  Value input(const Tensor& value) {
    const std::string name = inputs_.empty() ? "x" : fmt::format("x{}", inputs_.size() + 1);
    inputs_[name] = value;
    return graph_.input(name, value.dtype(), value.shape());
  }
  Value op(std::string_view name, const NamedArguments& arguments) {
    return graph_.op(name, arguments).back();
  }
  /// An op whose result is an output.
  void give(std::string_view name, const NamedArguments& arguments) {
    ++outputs_;
    graph_.output(outputs_ == 1 ? "y" : fmt::format("y{}", outputs_), op(name, arguments));
  }
  Experiment finish() const { return {withDefaults(graph_), inputs_}; }

  Value halves() { return input(everyHalf()); }
  /// Their products with `weights` lie on both sides of the accumulator's step.
  Value factors(const Shape& shape) { return input(scatteredHalves(shape, ++seed_, -10, 2)); }
  Tensor weights(const Shape& shape) { return scatteredHalves(shape, ++seed_, -10, 0); }
  /// Of every magnitude, subnormals included.
  Value anything() { return input(scatteredHalves({1, 16, 32, 32}, ++seed_, -15, 15)); }
  Tensor moderate(const Shape& shape) { return scatteredHalves(shape, ++seed_, -3, 2); }
  Tensor positive(const Shape& shape) {
    const std::vector<double> values = moderate(shape).values<double>();
    return tabulate(shape, [&](std::int64_t i) { return std::abs(values[i]); });
  }
  Value image() { return input(scatteredHalves({1, 8, 16, 32}, ++seed_, -6, 6)); }

 private:
  Graph graph_;
  Tensors inputs_;
  int outputs_ = 0;
  std::uint32_t seed_ = 0;
};

class ProbeList {
 public:
  /// `write` gets the name of the op.
  using Writer = std::function<void(Draft&, const char*)>;

  void add(std::string_view name, std::string subject, const Writer& write, const char* op = "") {
    std::string full = fmt::format("bits-{}", name);
    std::ranges::replace(full, '_', '-');
    probes.push_back({std::move(full), std::move(subject), [write, op] {
                        Draft draft;
                        write(draft, op);
                        return draft.finish();
                      }});
  }
  void each(std::initializer_list<const char*> ops, std::string_view inputs, const Writer& write) {
    for (const char* op : ops) add(op, fmt::format("{} of {}", op, inputs), write, op);
  }

  std::vector<ArithmeticProbe> probes;
};

void addUnaryProbes(ProbeList& list) {
  constexpr std::string_view all = "every fp16 number";
  list.each({"sigmoid", "silu", "gelu",   "tanh",     "exp",      "exp2",  "log",
             "inverse", "sqrt", "rsqrt",  "softplus", "softsign", "erf",   "sin",
             "cos",     "atan", "square", "ceil",     "floor",    "round", "sign"},
            all, [](Draft& d, const char* op) { d.give(op, {{"x", d.halves()}}); });
  list.each({"leaky_relu", "elu", "thresholded_relu"}, all,
            [](Draft& d, const char* op) { d.give(op, {{"x", d.halves()}, {"alpha", 0.3}}); });
  list.each({"linear_activation", "clamped_relu", "scaled_tanh", "sigmoid_hard"}, all,
            [](Draft& d, const char* op) {
              d.give(op, {{"x", d.halves()}, {"alpha", 0.3}, {"beta", 0.7}});
            });
  list.each({"prelu"}, all, [](Draft& d, const char* op) {
    d.give(op, {{"x", d.halves()}, {"alpha", d.moderate({64})}});
  });
  list.each({"softplus_parametric"}, all, [](Draft& d, const char* op) {
    d.give(op, {{"x", d.halves()}, {"alpha", d.positive({64})}, {"beta", d.positive({64})}});
  });
  list.each({"pad"}, all, [](Draft& d, const char* op) {
    d.give("abs",
           {{"x", d.op(op, {{"x", d.halves()}, {"pad", {1, 1, 1, 1}}, {"constant_val", 0.3}})}});
  });
  list.each({"space_to_batch"}, all, [](Draft& d, const char* op) {
    const Tensor none = Tensor::zeros(int32, {2, 2});
    d.give("abs",
           {{"x", d.op(op, {{"x", d.halves()}, {"block_shape", {2, 2}}, {"paddings", none}})}});
  });
  list.add("gelu-tanh", "gelu in its tanh form", [](Draft& d, const char*) {
    d.give("gelu", {{"x", d.halves()}, {"mode", "TANH_APPROXIMATION"}});
  });
  list.add("gelu-sigmoid", "gelu in its sigmoid form", [](Draft& d, const char*) {
    d.give("gelu", {{"x", d.halves()}, {"mode", "SIGMOID_APPROXIMATION"}});
  });
  list.add("gated-sigmoid", "x * sigmoid(x), which may become silu", [](Draft& d, const char*) {
    const Value x = d.halves();
    d.give("mul", {{"x", x}, {"y", d.op("sigmoid", {{"x", x}})}});
  });
  list.add("quantize", "quantize and dequantize of every fp16 number", [](Draft& d, const char*) {
    const Value x = d.halves();
    // The first has ties, and the second tells a quotient from a product with the inverse.
    for (const double scale : {1.0, 0.3}) {
      const Value codes =
          d.op("quantize", {{"input", x}, {"scale", scale}, {"output_dtype", "int8"}});
      d.give("dequantize",
             {{"input", codes}, {"scale", tabulate({}, [=](auto) { return scale; })}});
    }
  });
}

void addBinaryProbes(ProbeList& list) {
  list.each(
      {"mul", "real_div", "floor_div"}, "pairs of every magnitude",
      [](Draft& d, const char* op) { d.give(op, {{"x", d.anything()}, {"y", d.anything()}}); });
  list.each({"pow"}, "every fp16 number", [](Draft& d, const char* op) {
    const Value x = d.halves();
    d.give(op, {{"x", x}, {"y", d.input(d.moderate(x.shape()))}});
  });
  list.each({"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"},
            "zeros, infinities and NaNs", [](Draft& d, const char* op) {
              // Every pair of 32 numbers: each sign of these, and of their upper neighbours.
              constexpr std::int64_t edges[] = {0,      0x03FF, 0x3C00, 0x4000,
                                                0x7BFE, 0x7C00, 0x7E00, 0x7FFE};
              const auto bits = [&](std::int64_t i) {
                return edges[i % 8] + i / 8 % 2 + i / 16 % 2 * 0x8000;
              };
              const auto halves = [&](std::int64_t run) {
                const auto codes = std::make_shared<Tensor>(tabulate(
                    {1, 32, 1, 32}, [&](std::int64_t i) { return bits(i / run); }, DType::uint16));
                return Tensor::view(fp16, codes->shape(), codes->bytes(), codes);
              };
              d.give(op, {{"x", d.input(halves(32))}, {"y", d.input(halves(1))}});
            });
}

/// Each starts inside the last axis, where some chips lose large magnitudes. The `abs` is there
/// since a program with no arithmetic may be refused.
void addSliceProbes(ProbeList& list) {
  constexpr std::string_view large = "large numbers, inside the last axis";
  const auto give = [](Draft& d, const char* op, const NamedArguments& arguments) {
    d.give("abs", {{"x", d.op(op, arguments)}});
  };
  list.each({"slice_by_index"}, large, [=](Draft& d, const char* op) {
    give(d, op, {{"x", d.halves()}, {"begin", {0, 0, 0, 1}}, {"end", {1, 64, 32, 32}}});
  });
  list.each({"slice_by_size"}, large, [=](Draft& d, const char* op) {
    give(d, op, {{"x", d.halves()}, {"begin", {0, 0, 0, 8}}, {"size", {1, 64, 32, 24}}});
  });
  list.each({"split"}, large, [=](Draft& d, const char* op) {
    give(d, op, {{"x", d.halves()}, {"num_splits", 2}, {"axis", 3}});
  });
  list.each({"crop"}, large, [=](Draft& d, const char* op) {
    give(d, op, {{"x", d.halves()}, {"crop_height", {0, 0}}, {"crop_width", {3, 0}}});
  });
}

void addProductProbes(ProbeList& list) {
  constexpr std::string_view small = "large and small products";
  list.add("conv-1x1", "a 1x1 conv, which is thought exact", [](Draft& d, const char*) {
    d.give("conv", {{"x", d.factors({1, 64, 1, 64})},
                    {"weight", d.weights({32, 64, 1, 1})},
                    {"bias", d.weights({32})}});
  });
  list.add("conv-3x3", "a 3x3 conv, which may use Winograd's method", [](Draft& d, const char*) {
    d.give("conv", {{"x", d.factors({1, 32, 18, 18})}, {"weight", d.weights({32, 32, 3, 3})}});
  });
  list.add("conv-strided", "a 5x5 conv with a stride of 2", [](Draft& d, const char*) {
    d.give("conv", {{"x", d.factors({1, 8, 19, 35})},
                    {"weight", d.weights({8, 8, 5, 5})},
                    {"strides", {2, 2}}});
  });
  list.each({"conv_transpose"}, small, [](Draft& d, const char* op) {
    d.give(op, {{"x", d.factors({1, 16, 8, 16})},
                {"weight", d.weights({16, 8, 3, 3})},
                {"strides", {2, 2}}});
  });
  list.each({"einsum"}, small, [](Draft& d, const char* op) {
    d.give(op, {{"values", {d.factors({1, 32, 2, 64}), d.factors({1, 64, 2, 32})}},
                {"equation", "nchw,nwhu->nchu"}});
  });
  list.add("attention", "scaled_dot_product_attention", [](Draft& d, const char*) {
    // The scale for a width of 48 is no power of two, so it shows where it is applied.
    const Shape shape{1, 2, 32, 48};
    d.give("scaled_dot_product_attention",
           {{"query", d.factors(shape)}, {"key", d.factors(shape)}, {"value", d.factors(shape)}});
  });
  for (const char* layer : {"conv", "linear"}) {
    for (const bool hasCodedInput : {false, true}) {
      const auto write = [=](Draft& d, const char* op) {
        const bool isConv = std::string_view(op) == "conv";
        Value x = d.input(d.moderate(isConv ? Shape{1, 64, 1, 32} : Shape{32, 64}));
        if (hasCodedInput) {
          const Tensor scale = tabulate({}, [](std::int64_t) { return 0.07; });
          x = d.op("quantize", {{"input", x}, {"scale", scale}, {"output_dtype", "int8"}});
          x = d.op("dequantize", {{"input", x}, {"scale", scale}});
        }
        const Tensor scales =
            tabulate({32}, [](std::int64_t i) { return 0.0007 * static_cast<double>(i + 1); });
        const Value weight = d.op(
            "constexpr_affine_dequantize",
            {{"quantized_data", scatteredCodes(isConv ? Shape{32, 64, 1, 1} : Shape{32, 64}, 1)},
             {"zero_point", Tensor::zeros(DType::int8, {32})},
             {"scale", scales},
             {"axis", 0}});
        d.give(op, {{"x", x}, {"weight", weight}});
      };
      list.add(fmt::format("{}-{}", layer, hasCodedInput ? "w8a8" : "w8"),
               fmt::format("{} of int8 weights{}", layer, hasCodedInput ? " and inputs" : ""),
               write, layer);
    }
  }
}

/// The channels and the last axis may be summed by different parts of the chip, so both are tried.
void addSumProbes(ProbeList& list) {
  constexpr std::string_view rows = "rows that show how it sums";
  list.each(
      {"reduce_sum", "reduce_mean", "reduce_l1_norm", "reduce_l2_norm", "reduce_sum_square",
       "reduce_log_sum", "reduce_log_sum_exp"},
      rows, [](Draft& d, const char* op) {
        for (const int axis : {3, 1}) {
          d.give(op,
                 {{"x", d.input(tellingRows(axis))}, {"axes", Shape{axis}}, {"keep_dims", true}});
        }
      });
  list.each({"softmax"}, rows, [](Draft& d, const char* op) {
    for (const int axis : {3, 1}) d.give(op, {{"x", d.input(tellingRows(axis))}, {"axis", axis}});
  });
  list.each({"layer_norm"}, rows, [](Draft& d, const char* op) {
    for (const int axis : {3, 1})
      d.give(op, {{"x", d.input(tellingRows(axis))}, {"axes", Shape{axis}}});
  });
  list.each({"instance_norm"}, rows,
            [](Draft& d, const char* op) { d.give(op, {{"x", d.input(tellingRows(3))}}); });
  list.each({"l2_norm"}, rows, [](Draft& d, const char* op) {
    d.give(op, {{"x", d.input(tellingRows(3).reshaped({128, 1, 1, 128}))}});
  });
  list.add("squared-mean", "a square after a mean, which may skip a rounding",
           [](Draft& d, const char*) {
             const Value mean =
                 d.op("reduce_mean",
                      {{"x", d.input(tellingRows(1))}, {"axes", Shape{1}}, {"keep_dims", true}});
             d.give("square", {{"x", mean}});
           });
}

void addImageProbes(ProbeList& list) {
  constexpr std::string_view noise = "a noisy image";
  list.each({"batch_norm"}, noise, [](Draft& d, const char* op) {
    d.give(op, {{"x", d.image()},
                {"mean", d.moderate({8})},
                {"variance", d.positive({8})},
                {"gamma", d.moderate({8})},
                {"beta", d.moderate({8})}});
  });
  list.each({"local_response_norm"}, noise,
            [](Draft& d, const char* op) { d.give(op, {{"x", d.image()}, {"size", 3}}); });
  list.each({"avg_pool", "l2_pool"}, noise, [](Draft& d, const char* op) {
    d.give(op, {{"x", d.image()}, {"kernel_sizes", {3, 3}}, {"pad_type", "valid"}});
  });
  list.each({"upsample_bilinear"}, noise, [](Draft& d, const char* op) {
    d.give(op, {{"x", d.image()},
                {"scale_factor_height", 2},
                {"scale_factor_width", 2},
                {"align_corners", false}});
  });
  list.each({"resize_bilinear"}, noise, [](Draft& d, const char* op) {
    d.give(op, {{"x", d.image()}, {"target_size_height", 32}, {"target_size_width", 64}});
  });
  list.each({"resize"}, noise, [](Draft& d, const char* op) {
    d.give(op, {{"x", d.image()}, {"shape", {32, 64}}, {"resized_dims", 2}});
  });
  list.each({"resample"}, noise, [](Draft& d, const char* op) {
    d.give(op, {{"x", d.image()},
                {"coordinates", d.input(scatteredHalves({1, 16, 32, 2}, 9, -3, -1))},
                {"sampling_mode", "bilinear"},
                {"padding_mode", "constant"},
                {"padding_value", 0.0},
                {"coordinates_mode", "normalized_minus_one_to_one"},
                {"align_corners", true}});
  });
  list.each({"affine"}, noise, [](Draft& d, const char* op) {
    d.give(op, {{"x", d.image()},
                {"transform_matrix", scatteredHalves({1, 6}, 9, -2, -1)},
                {"output_height", 16},
                {"output_width", 32},
                {"sampling_mode", "bilinear"},
                {"padding_mode", "constant"},
                {"padding_value", 0.0},
                {"coordinates_mode", "normalized_minus_one_to_one"},
                {"align_corners", true}});
  });
}

}  // namespace

std::vector<ArithmeticProbe> arithmeticProbes() {
  ProbeList list;
  addProductProbes(list);
  addUnaryProbes(list);
  addBinaryProbes(list);
  addSliceProbes(list);
  addSumProbes(list);
  addImageProbes(list);
  return std::move(list.probes);
}

}  // namespace milane::probing
