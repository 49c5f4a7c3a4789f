// State across runs: on the host, and in the memory of the test double.
#include <fmt/format.h>

#include "milane/model.h"
#include "milane/read.h"
#include "support/ane_double.h"
#include "support/checks.h"
#include "support/scratch.h"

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
        EXPECT_TRUE(areClose(session.states(), states, 0));
      }
    }
  }
}

TEST_F(Sessions, KeepAStateOnTheDeviceIfOneStepOwnsIt) {
  const auto surfacesOfSession = [](std::string_view extra) {
    const Model model = compile(cache(extra), {.device = Device::ane});
    const long before = aneCount(aneLiveSurfaces);
    const Session session(model);
    return aneCount(aneLiveSurfaces) - before;
  };
  EXPECT_EQ(surfacesOfSession(onAne), 2);
  EXPECT_EQ(surfacesOfSession(oldOnCpu), 0);
  EXPECT_EQ(surfacesOfSession(newOnCpu), 0);
}

TEST_F(Sessions, KeepTheirStatesWhenARunFails) {
  Session session(compile(cache("tensor<fp16, [2, 3]> d = sub(x = now, y = old);"
                                "tensor<fp16, [1, 3]> y = gather(x = d, indices = more);"),
                          {.device = Device::ane}));
  session.run(inputsOf(1));
  const Tensors states = session.states();
  EXPECT_TRUE(failsWith([&] { session.run({}); }, "bad-input", "'x' is missing"));
  EXPECT_TRUE(failsWith([&] { session.run(inputsOf(2)); }, "index-out-of-range"));
  EXPECT_TRUE(areClose(session.states(), states, 0));
}

}  // namespace
}  // namespace milane::test
