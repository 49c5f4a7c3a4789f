// `CompileOptions::interleave`, from the text that it gives to the bytes in a surface.
#include <fmt/format.h>

#include "harness/ane_double.h"
#include "harness/checks.h"
#include "harness/scratch.h"
#include "milane/model.h"
#include "milane/read.h"
#include "milane/write.h"
#include "runtime/ane/device_program.h"
#include "runtime/ane/packing.h"
#include "runtime/ane/runnable.h"
#include "runtime/ane/surface.h"
#include "support/json_writer.h"
#include "target/port_layout.h"

namespace milane::test {
namespace {

#define EXPECT_SAYS(text, words) EXPECT_PRED_FORMAT2(testing::IsSubstring, words, text)

Program doubling(const Shape& shape, std::string_view opset = "ios18") {
  return parse(fmt::format(
      "program(1.3) {{ func main<{1}>({0} x) {{ {0} y = add(x = x, y = x); }} -> (y); }}",
      ir::Type(fp32, shape), opset));
}

Model interleaved(const Program& program, int factor) {
  return compile(program, {.device = Device::cpu, .interleave = factor});
}

TEST(BufferType, PadsRowsAndGroupsChannels) {
  const auto strides = [](const ir::Type& type, int factor) {
    return target::bufferType(type, factor).strides();
  };
  EXPECT_EQ(strides({fp16, {2, 5, 3, 33}}, 1), (Shape{960, 192, 64, 1}));
  EXPECT_EQ(strides({boolean, {2, 5, 3, 65}}, 1), (Shape{1920, 384, 128, 1}));
  // Two planes, whose rows of 11 * 3 elements take 128 bytes.
  EXPECT_EQ(strides({fp16, {2, 5, 3, 11}}, 3), (Shape{384, 192, 64, 3}));
  EXPECT_EQ(strides({fp16, {2, 5, 7, 3, 8}}, 4), (Shape{1344, 672, 96, 32, 4}));
  // The example in Apple's documentation of Core AI.
  EXPECT_EQ(strides({fp16, {8, 256, 256}}, 4), (Shape{262144, 1024, 4}));

  EXPECT_EQ(target::bufferType({fp16, {2, 5, 7, 3, 8}}, 4).interleave(), (Shape{1, 4, 1, 1, 1}));
  EXPECT_EQ(target::bufferType({fp16, {8, 1, 1}}, 4).interleave(), (Shape{4, 1, 1}));
  EXPECT_EQ(target::bufferType({fp16, {8, 9}}, 4),
            ir::Type::buffer({fp16, {8, 9}}, {32, 1}, {1, 1}));
  EXPECT_EQ(target::portLayout(target::bufferType({fp16, {1, 768, 1, 1}}, 8)).bytes, 6144);
}

TEST(Interleave, WritesTheConversionsOfCoreMl) {
  const std::string buffer =
      "tensor_buffer<fp16, shape=[1, 6, 2, 3], strides=[128, 64, 32, 4], "
      "interleave_factors=[1, 4, 1, 1]>";
  for (const char* opset : {"ios15", "ios18"}) {
    const Model model = interleaved(doubling({1, 6, 2, 3}, opset), 4);
    const std::string text = toMil(model.steps().at(0).program);
    EXPECT_SAYS(text, fmt::format("func main<{}>({} x) {{", opset, buffer));
    EXPECT_SAYS(text, "[1, 6, 2, 3]> x_tensor = tensor_buffer_to_tensor<ios17>(input = x)");
    EXPECT_SAYS(text, buffer +
                          " y = tensor_to_tensor_buffer<ios17>(input = y_tensor, "
                          "interleave_factors = tensor<uint8, [4]>([1, 4, 1, 1]), "
                          "strides = tensor<int64, [4]>([128, 64, 32, 4]))");
    EXPECT_EQ(toMil(parse(text)), text);
  }
}

TEST(Interleave, IsListedInTheManifest) {
  const Scratch scratch;
  interleaved(doubling({1, 6, 2, 3}), 4).save(scratch / "compiled");
  const Json step = Json::parse(contentsOf(scratch / "compiled/manifest.json"))["steps"][0];
  for (const char* ports : {"inputs", "outputs"}) {
    EXPECT_SAYS(step[ports][0]["layout"].dump(),
                R"("batchStride":256,"planeStride":128,"depthStride":128,)"
                R"("rowStride":64,"interleave":4,"bytes":256})");
  }
}

TEST(Interleave, IsOffUnlessAskedFor) {
  const Model model = compile(doubling({1, 6, 2, 3}), {.device = Device::cpu});
  EXPECT_EQ(toMil(model.steps().at(0).program).find("tensor_buffer"), std::string::npos);
  for (const int factor : {-1, 0, 5, 16}) {
    EXPECT_TRUE(failsWith([&] { interleaved(doubling({2}), factor); }, "bad-option", "4 or 8"));
  }
}

class InterleavedPorts : public AneDoubleTest {
 protected:
  /// `program` gives the same bits with and without interleaving, on either device.
  void expectNoChange(const Program& program) const {
    const Model plain = compile(program, {.device = Device::cpu});
    const Model simulated = compile(program, {.device = Device::sim});
    const Tensors inputs = seededInputs(plain.inputs());
    for (const int factor : {1, 2, 3, 4, 8}) {
      interleaved(program, factor).save(folder);
      for (const Device device : {Device::cpu, Device::ane}) {
        const Model model = Model::open(folder, {.device = device});
        EXPECT_EQ(model.inputs(), plain.inputs());
        EXPECT_EQ(model.outputs(), plain.outputs());
        EXPECT_EQ(model.run(inputs), (device == Device::cpu ? plain : simulated).run(inputs))
            << factor << " on " << toString(device);
      }
    }
  }

  Scratch scratch;
  const std::filesystem::path folder = scratch / "compiled";
};

TEST_F(InterleavedPorts, CarryEveryRank) {
  for (const Shape& shape : std::vector<Shape>{{},
                                               {35},
                                               {3, 5},
                                               {5, 2, 9},
                                               {1, 1, 3, 3},
                                               {1, 24, 1, 1},
                                               {2, 7, 3, 17},
                                               {2, 5, 2, 3, 4}}) {
    SCOPED_TRACE(ir::shapeText(shape));
    expectNoChange(doubling(shape));
  }
}

TEST_F(InterleavedPorts, JoinStepsOnBothDevices) {
  // `y` is an output that its own step reads, and `x_tensor` is a name that a conversion wants.
  const Program program = parse(R"(program(1.3) {
    func main<ios16>(tensor<fp32, [5, 2, 3]> x, tensor<bool, [5, 2, 3]> mask,
                     tensor<int32, [5]> order, tensor<fp32, [3, 3]> square) {
      tensor<fp32, [5, 2, 3]> y = matmul(x = x, y = square);
      tensor<fp32, [5, 2, 3]> x_tensor = select(cond = mask, a = y, b = x);
      tensor<fp32, [5, 2, 3]> picked = gather(x = x_tensor, indices = order);
      tensor<fp32, [5, 2, 3]> sums = matmul(x = picked, y = square);
      tensor<bool, [5, 2, 3]> above = greater(x = sums, y = y);
    } -> (y, x_tensor, above, x);
  })");
  expectNoChange(program);
  const Model model = interleaved(program, 2);
  EXPECT_EQ(model.steps().size(), 3);
  for (const Step& step : model.steps()) {
    EXPECT_EQ(toMil(step.program).find("tensor_buffer") != std::string::npos,
              step.device == Device::ane);
  }
}

TEST_F(InterleavedPorts, GiveWrongNumbersToACallerWhoPacksWrongly) {
  const Shape shape{1, 6, 2, 3};
  interleaved(doubling(shape), 4).save(folder);
  const target::PortLayout right = target::portLayout(target::bufferType({fp16, shape}, 4));
  const target::PortLayout planar = target::portLayout({fp16, shape});
  const Tensor x = seededTensor(fp16, shape, 1);

  const ane::Frameworks frameworks;
  const ane::AutoreleasePool pool(frameworks.runtime);
  const ane::DeviceProgram model(folder / "step0-ane", Route::client);
  const auto run = [&](const target::PortLayout& in, const target::PortLayout& out) {
    ane::Surface input(frameworks.surfaces, frameworks.foundation, planar.bytes);
    const ane::Surface output(frameworks.surfaces, frameworks.foundation, planar.bytes);
    input.write([&](std::byte* memory) { ane::pack(x, fp16, in, memory); });
    const std::vector<ane::Binding> inputs{{0, input.get()}};
    const std::vector<ane::Binding> outputs{{0, output.get()}};
    model.evaluate({frameworks.runtime, frameworks.requests.make(0, inputs, outputs)});
    Tensor y;
    output.read([&](const std::byte* memory) { y = ane::unpack(memory, out, fp16, shape); });
    return y;
  };
  const Tensor expected = interleaved(doubling(shape), 4).run({{"x", x}}).at("y").to(fp16);
  EXPECT_EQ(run(right, right), expected);
  EXPECT_NE(run(planar, right), expected);
  EXPECT_NE(run(right, planar), expected);
  EXPECT_NE(run(planar, planar), expected);
}

}  // namespace
}  // namespace milane::test
