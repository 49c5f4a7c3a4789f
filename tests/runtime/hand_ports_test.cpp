// `compile` does what a hand port would, and keeps the answer while it does.
#include "harness/checks.h"
#include "ir/tensor/kernels/strided.h"
#include "milane/graph.h"
#include "milane/model.h"
#include "milane/ops.h"
#include "milane/read.h"
#include "milane/statistics.h"
#include "passes/analysis/ranges/extent.h"

namespace milane::test {
namespace {

struct Ported {
  Statistics onAne;
  std::string devices;
};

Ported port(const Program& program, Chip chip) {
  const Model source(program, {.device = Device::cpu});
  const Model model = compile(program, {.target = chip, .device = Device::cpu, .measures = false});
  const Tensors inputs = seededInputs(source.inputs());
  EXPECT_LT(passes::errorOf(source.run(inputs).at("y"), model.run(inputs).at("y")), 0.005);
  Ported ported;
  for (const Step& step : model.steps()) {
    ported.devices += toString(step.device).front();
    if (step.device == Device::ane) ported.onAne += statistics(step.program, {.target = chip});
  }
  return ported;
}

template <class Body>
Ported port(const Shape& shape, Body body, Chip chip = Chip::m4) {
  Graph g;
  g.output("y", body(g.input("x", fp16, shape)));
  return port(g, chip);
}

Tensor weight(const Shape& shape, std::uint32_t seed = 1) {
  return seededTensor(fp16, shape, seed);
}

TEST(HandPorts, ASliceComesBeforeTheHeadUnlessTheRestIsNeeded) {
  const auto head = [](const Value& x) {
    return linear(layer_norm(x, {.axes = {-1}}), weight({10, 8}));
  };
  const auto last = [](const Value& x) { return slice_by_size(x, {0, 15, 0}, {1, 1, 10}); };
  EXPECT_EQ(
      port({1, 16, 8}, [&](const Value& x) { return last(head(x)); }).onAne.multiplyAccumulates,
      80);
  EXPECT_EQ(port({1, 16, 8}, [&](const Value& x) { return last(softmax(head(x), {.axis = 1})); })
                .onAne.multiplyAccumulates,
            16 * 80);
}

TEST(HandPorts, LongAttentionIsTiledAndShortAttentionIsNot) {
  const auto attend = [](const Value& x) {
    const Value mask = weight({x.shape()[2], 1}, 2) *
                       slice_by_size(transpose(x, {0, 1, 3, 2}), {0, 0, 0, 0}, {1, 1, 1, -1});
    return matmul(softmax(matmul(x, x, {.transpose_y = true}) + mask, {.axis = -1}), x);
  };
  EXPECT_EQ(port({1, 2, 1100, 2}, attend).onAne.opsByKind["softmax"], 4);
  EXPECT_EQ(port({1, 2, 100, 2}, attend).onAne.opsByKind["softmax"], 1);
}

TEST(HandPorts, ALongHistoryIsTiledByKeys) {
  const auto attend = [](const Value& history) {
    const Value query = slice_by_size(history, {0, 0, 0, 0}, {1, 2, 1, 4}) * 4.0;
    const Value scores = matmul(query, history, {.transpose_y = true});
    return matmul(softmax(scores + weight({history.shape()[2]}), {.axis = -1}), history);
  };
  Ported ported = port({1, 2, 8200, 4}, attend);
  EXPECT_EQ(ported.devices, "a");
  EXPECT_EQ(ported.onAne.opsByKind["exp"], 5);
  EXPECT_EQ(port({1, 2, 4096, 4}, attend).onAne.opsByKind["softmax"], 1);
}

TEST(HandPorts, ALayerOnWindowsNeedsOneTranspose) {
  const auto windows = [](const Value& x) {
    const Value cut = transpose(reshape(x, {2, 3, 4, 5, 8}), {0, 2, 1, 3, 4});
    return transpose(linear(reshape(cut, {8, 15, 8}), weight({6, 8})), {0, 2, 1});
  };
  EXPECT_EQ(port({1, 6, 20, 8}, windows).onAne.opsByKind["transpose"], 1);
}

TEST(HandPorts, GroupedQueryAttentionTransposesOnlyItsPorts) {
  const auto attend = [](const Value& x) {
    const auto headsOf = [&](std::int64_t count, std::uint32_t seed) {
      return transpose(reshape(linear(x, weight({count * 64, 4}, seed)), {1, 32, count, 64}),
                       {0, 2, 1, 3});
    };
    const auto repeated = [](const Value& heads) {
      return reshape(tile(expand_dims(heads, {2}), {1, 1, 3, 1, 1}), {1, 6, 32, 64});
    };
    const Value keys = repeated(tanh(headsOf(2, 2)) * weight({32, 64}));
    const Value heads = scaled_dot_product_attention(headsOf(6, 1), keys, repeated(headsOf(2, 3)));
    return linear(reshape(transpose(heads, {0, 2, 1, 3}), {1, 32, 384}), weight({4, 384}));
  };
  EXPECT_EQ(port({1, 32, 4}, attend).onAne.opsByKind["transpose"], 2);
}

TEST(HandPorts, AWeightThatWouldStallIsSplit) {
  const Tensor large = ir::broadcastTo(weight({4096}), {2048, 4096});
  const auto layer = [&](const Value& x) { return linear(x, large); };
  EXPECT_EQ(port({1, 4096}, layer).onAne.opsByKind["conv"], 2);
  EXPECT_EQ(port({1, 4096}, layer, Chip::m5).onAne.opsByKind["conv"], 1);
}

TEST(HandPorts, UpsamplingAndLongNormsStayOnAnM1) {
  const auto between = [](auto middle) {
    return [=](const Value& x) {
      return conv(middle(conv(x, weight({2, 2, 1, 1}))), weight({2, 2, 1, 1}, 2));
    };
  };
  EXPECT_EQ(port({1, 2, 5, 7}, between([](const Value& x) {
                   return upsample_bilinear(
                       x,
                       {.scale_factor_height = 2, .scale_factor_width = 3, .align_corners = false});
                 }),
                 Chip::m1)
                .devices,
            "a");
  EXPECT_EQ(port({1, 2, 5, 7}, between([](const Value& x) {
                   return upsample_nearest_neighbor(
                       x, {.scale_factor_height = 3, .scale_factor_width = 2});
                 }),
                 Chip::m1)
                .devices,
            "a");
  EXPECT_EQ(port({1, 2, 1, 17000},
                 between([](const Value& x) { return instance_norm(x, {.gamma = weight({2})}); }),
                 Chip::m1)
                .devices,
            "cac");
}

TEST(HandPorts, Int8ActivationsStayWhereTheyAreRecordedToRun) {
  const auto layers = [](const Value& x) {
    const Tensor scale = Tensor({}, std::vector{0.03125}).to(fp16);
    return conv(dequantize(quantize(conv(x, weight({4, 4, 1, 1})), scale, "int8"), scale),
                weight({4, 4, 1, 1}));
  };
  EXPECT_EQ(port({1, 4, 2, 2}, layers).devices, "a");
  EXPECT_EQ(port({1, 4, 2, 2}, layers, Chip::m1).devices, "aca");
}

TEST(HandPorts, AReductionTimesZeroBecomesADifference) {
  Ported ported =
      port({2, 4}, [](const Value& x) { return x + reduce_sum(x, {.axes = {0}}) * 0.0; }, Chip::m5);
  EXPECT_EQ(ported.devices, "a");
  EXPECT_EQ(ported.onAne.opsByKind["mul"], 0);
}

TEST(HandPorts, AMaskThatIsGatheredAsInt8StaysOnTheAne) {
  const auto masked = [](const Value& x) {
    const Value codes = cast(greater(x, 0.0), "int8");
    const Tensor places({2, 2}, std::vector<std::int32_t>{0, 1, 1, 0});
    return select(cast(gather_nd(codes, places), "bool"), x, x * 2.0);
  };
  EXPECT_EQ(port({2, 2}, masked).devices, "a");
}

TEST(HandPorts, AListKeepsOnlyItsOwnOpsOffTheAne) {
  const Program program =
      parse(R"(program(1.3) { func main<ios18>(tensor<fp16, [4, 4]> x, int32 i) {
    tensor<fp16, [4, 4]> a = matmul(x = x, y = x);
    list<tensor<fp16, [4, 4]>, 4> empty = make_list(init_length = int32(4), dtype = string("fp16"),
                                                    elem_shape = (int32(4), int32(4)));
    list<tensor<fp16, [4, 4]>, 4> full = list_write(ls = empty, index = i, value = a);
    tensor<fp16, [4, 4]> b = list_read(ls = full, index = i);
    tensor<fp16, [4, 4]> y = matmul(x = b, y = x);
  } -> (y); })");
  EXPECT_EQ(port(program, Chip::m4).devices, "aca");
}

TEST(HandPorts, AMergedLoraIsOneWeight) {
  const Ported ported = port({1, 300}, [](const Value& x) {
    const Value update = matmul(x.graph().constant(weight({300, 2})), weight({2, 300}, 2)) * 0.5;
    return matmul(x, update + weight({300, 300}, 3));
  });
  EXPECT_EQ(ported.onAne.multiplyAccumulates, 300 * 300);
}

TEST(HandPorts, APoolAndAModKeepTheirAnswerInAFormThatAllAgreeOn) {
  EXPECT_EQ(port({1, 1, 6},
                 [](const Value& x) {
                   return avg_pool(x, {3}, "custom",
                                   {.strides = {2}, .pad = {1, 1}, .ceil_mode = true});
                 })
                .onAne.opsByKind["mul"],
            1);
  port({16}, [](const Value& x) { return mod(x, -0.375); });
}

}  // namespace
}  // namespace milane::test
