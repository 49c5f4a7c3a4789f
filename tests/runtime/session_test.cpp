// State across runs: on the host, and in the memory of the test double.
#include "milane/session.h"

#include <fmt/format.h>

#include "harness/ane_double.h"
#include "harness/checks.h"
#include "harness/scratch.h"
#include "ir/tensor/dtype.h"
#include "milane/graph.h"
#include "milane/ops.h"
#include "milane/read.h"

namespace milane::test {
namespace {

/// A window of the last three inputs, and a count of the runs. `extra` gives `y`.
Program cache(std::string_view extra) {
  return parse(fmt::format(R"(program(1.3) {{
    func main<ios18>(state<tensor<fp16, [2, 3]>> keys, state<tensor<int32, [1]>> count,
                     tensor<fp16, [2, 1]> x) {{
      tensor<fp16, [2, 3]> old = read_state(input = keys);
      tensor<fp16, [2, 2]> kept = slice_by_size(x = old, begin = tensor<int32, [2]>([0, 1]),
                                                size = tensor<int32, [2]>([2, 2]));
      tensor<fp16, [2, 3]> joined = concat(values = (kept, x), axis = int32(1));
      write_state(input = keys, data = joined);
      tensor<fp16, [2, 3]> now = read_state(input = keys);
      tensor<int32, [1]> runs = read_state(input = count);
      tensor<int32, [1]> more = add(x = runs, y = int32(1));
      write_state(input = count, data = more);
      {}
    }} -> (y);
  }})",
                           extra));
}

constexpr std::string_view onAne = "tensor<fp16, [2, 3]> y = sub(x = now, y = old);";
constexpr std::string_view oldOnCpu = "tensor<int32, [2, 3]> y = argsort(x = old);";
constexpr std::string_view newOnCpu = "tensor<int32, [2, 3]> y = argsort(x = now);";

Tensors inputsOf(std::uint32_t seed) { return {{"x", seededTensor(fp16, {2, 1}, seed)}}; }

Tensors statesOf(Session& session) {
  return {{"count", session.buffer("count").read()}, {"keys", session.buffer("keys").read()}};
}

class Sessions : public AneDoubleTest {};

TEST_F(Sessions, FollowTheSourceRunByRun) {
  for (const std::string_view extra : {onAne, oldOnCpu, newOnCpu}) {
    SCOPED_TRACE(extra);
    const Model source(cache(extra), {.device = Device::cpu});
    const Scratch scratch;
    compile(cache(extra), {.device = Device::cpu}).save(scratch / "compiled");
    const Model opened = Model::open(scratch / "compiled", {.device = Device::ane});
    for (const Model& model : {source, opened, compile(cache(extra), {.device = Device::cpu})}) {
      EXPECT_EQ(model.inputs(), source.inputs());
      EXPECT_EQ(model.outputs(), source.outputs());
      Session session(model);
      Session other(model);
      Tensors states;
      for (std::uint32_t run = 0; run < 5; ++run) {
        Tensors inputs = inputsOf(run);
        if (run == 3) inputs["keys"] = seededTensor(fp16, {2, 3}, 9);
        const Tensors outputs = session.run(inputs);
        other.run(inputsOf(run + 100));

        inputs.merge(states);
        states = source.run(inputs);
        EXPECT_TRUE(areClose(model.run(inputs), states, 0));
        EXPECT_TRUE(areClose(outputs, {{"y", states.at("y")}}, 0));
        states.erase("y");
        EXPECT_TRUE(areClose(statesOf(session), states, 0));
      }
    }
  }
}

TEST_F(Sessions, SwapTwoSurfacesForAStateThatOnlyTheAneUses) {
  Session session(compile(cache(onAne), {.device = Device::ane}));
  std::vector<void*> surfaces;
  for (std::uint32_t run = 0; run < 3; ++run) {
    surfaces.push_back(session.buffer("keys").surface());
    session.run(inputsOf(run));
  }
  EXPECT_NE(surfaces[0], nullptr);
  EXPECT_NE(surfaces[0], surfaces[1]);
  EXPECT_EQ(surfaces[0], surfaces[2]);
  EXPECT_EQ(session.buffer("count").surface(), nullptr);
}

TEST_F(Sessions, PassASurfaceFromOneAneStepToAnother) {
  Graph g;
  const Value x = g.input("x", fp32, {4, 4});
  const Value square = matmul(x, x);
  g.output("y", matmul(gather(square, g.input("rows", int32, {4})), square));
  const Model model = compile(g, {.device = Device::ane});
  ASSERT_EQ(model.steps().size(), 3);
  Session session(model);
  // x, the square, the gathered rows and y. The second step has no copy of the square.
  EXPECT_EQ(aneCount(aneLiveSurfaces), 4);
  const Tensors inputs = seededInputs(model.inputs());
  EXPECT_TRUE(areClose(session.run(inputs), Model(g, {.device = Device::cpu}).run(inputs), 1e-2));
}

/// By the formula of PortMemory, for element `flat` in row-major order.
std::byte* addressOf(const PortMemory& memory, int64_t flat) {
  int64_t offset = 0;
  for (std::size_t axis = memory.shape.size(); axis-- > 0; flat /= memory.shape[axis]) {
    const int64_t index = flat % memory.shape[axis];
    const int64_t factor = memory.interleave[axis];
    offset +=
        index / factor * memory.strides[axis] + index % factor * ir::byteSize(memory.dtype, 1);
  }
  return &memory.bytes[offset];
}

TEST_F(Sessions, LetUsersFillAndReadPortsInPlace) {
  for (const Shape& shape :
       {Shape{5}, Shape{2, 7, 1, 3}, Shape{8, 2, 600}, Shape{2, 3, 2, 2, 32}}) {
    Graph g;
    g.output("y", g.input("x", fp32, shape) * 2);
    const Tensor x = seededTensor(fp16, shape, 1).to(fp32);
    std::vector<float> doubled = x.values<float>();
    for (float& value : doubled) value *= 2;
    std::vector models{Model(g, {.device = Device::cpu}), compile(g)};
    for (const int factor : {2, 3, 4, 8}) models.push_back(compile(g, {.interleave = factor}));
    for (const Model& model : models) {
      Session session(model);
      EXPECT_EQ(session.buffer("x").surface() != nullptr, model.device() == Device::ane);
      session.buffer("x").access([&](const PortMemory& memory) {
        const Tensor stored = x.to(memory.dtype);
        const int64_t size = ir::byteSize(memory.dtype, 1);
        for (int64_t i = 0; i < x.size(); ++i) {
          std::copy_n(&stored.bytes()[i * size], size, addressOf(memory, i));
        }
      });
      std::vector<float> y(x.size());
      session.runInPlace();
      session.buffer("y").read(y);
      EXPECT_EQ(y, doubled);

      session.buffer("x").write(doubled);
      EXPECT_EQ(session.buffer("x").read(), session.buffer("y").read());
    }
  }
}

TEST_F(Sessions, RefuseDataThatDoesNotFitAPort) {
  for (const Device device : {Device::cpu, Device::ane}) {
    Session session(compile(cache(onAne), {.device = device}));
    std::vector<float> three(3);
    PortBuffer& x = session.buffer("x");
    EXPECT_TRUE(failsWith([&] { x.write(three); }, "bad-input", "not 3 elements"));
    EXPECT_TRUE(failsWith([&] { x.read(three); }, "bad-input", "not 3 elements"));
    EXPECT_TRUE(failsWith([&] { x.write(Tensor({3}, three)); }, "bad-input", "shape [2, 1]"));
    EXPECT_TRUE(failsWith([&] { session.buffer("count").write(three); }, "bad-input", "int32"));
    EXPECT_TRUE(failsWith([&] { session.buffer("kees"); }, "bad-input", "did you mean 'keys'"));
  }
}

TEST_F(Sessions, KeepTheirStatesWhenARunFails) {
  Session session(compile(cache("tensor<fp16, [2, 3]> d = sub(x = now, y = old);"
                                "tensor<fp16, [1, 3]> y = gather(x = d, indices = more);"),
                          {.device = Device::ane}));
  session.run(inputsOf(1));
  const Tensors states = statesOf(session);
  EXPECT_TRUE(failsWith([&] { session.run({}); }, "bad-input", "'x' is missing"));
  EXPECT_TRUE(failsWith([&] { session.run(inputsOf(2)); }, "index-out-of-range"));
  EXPECT_TRUE(areClose(statesOf(session), states, 0));
}

}  // namespace
}  // namespace milane::test
