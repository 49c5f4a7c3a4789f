// The ANE device against the test double: what is refused, and what is checked.
#include "ane/fixture.h"
#include "ir/ports.h"
#include "milane/read.h"
#include "runtime/ane/frameworks.h"
#include "runtime/ane/host.h"
#include "runtime/ane/machine.h"
#include "runtime/ane/packing.h"
#include "runtime/ane/reported_ports.h"

namespace milane::ane {
namespace {

using namespace tools;

TEST(AnePacking, PutsInterleavedChannelsSideBySide) {
  const Shape shape{3, 2, 2};
  const auto layout =
      target::portLayout(ir::Type::buffer({DType::uint8, shape}, {10, 5, 2}, {2, 1, 1}));
  std::vector<std::uint8_t> memory(layout.bytes);
  pack(ramp(shape), DType::uint8, layout, reinterpret_cast<std::byte*>(memory.data()));
  EXPECT_EQ(memory, (std::vector<std::uint8_t>{1, 5, 2,  6, 0, 3,  7, 4,  8, 0,  //
                                               9, 0, 10, 0, 0, 11, 0, 12, 0, 0}));
}

TEST_F(Ane, RefusesWhatAppleRefuses) {
  const ScopedVariable explain("MILANE_ANE_DOUBLE_EXPLAIN", "1");
  const ir::Type half(fp16, {2});
  const char* const invalid = "InvalidMILProgram";
  const char* const unsupported = "CompilationFailure";
  const struct {
    std::string text;
    const char* failure;
    const char* reason;
  } cases[] = {
      {oneOp(half, "add(x = x, y = z)"), invalid, "undefined-value"},
      {oneOp(half, "rms_norm(x = x)"), invalid, "'rms_norm' is unknown"},
      {oneOp(half, "rsqrt(x = x)"), invalid, "leaves out 'epsilon'"},
      {"func main<ios18>(tensor<fp16, [2]> x) { tensor<fp16, [2]> y = relu(x = x); }", invalid,
       "shorthand"},
      {programOf(R"(func main<ios18>(tensor<fp16, [2, 1, 1]> x, tensor<fp16, [1, 1]> s) {
         tensor<fp16, [4, 1]> w = const()[val = tensor<fp16, [4, 1]>([[1], [1], [1], [1]])];
         tensor<fp16, [2, 1, 1]> y, tensor<fp16, [1, 1]> h, tensor<fp16, [1, 1]> c = lstm(
             activation = string("tanh"), cell_activation = string("tanh"),
             direction = string("forward"), initial_c = s, initial_h = s,
             output_sequence = bool(true), recurrent_activation = string("sigmoid"),
             weight_hh = w, weight_ih = w, x = x); } -> (y);)"),
       unsupported, "no 'lstm'"},
      {oneOp({fp16, {unknownSize}}), unsupported, "size is unknown"},
      {oneOp({fp16, {1, 1, 1, 1, 1, 2}}), unsupported, "above 5"},
      {oneOp({fp32, {2}}), unsupported, "no such elements"},
      {programOf(R"(func main<ios18>(tensor<fp16, [2]> x) {
         tensor<int32, [2]> i = cast(dtype = string("int32"), x = x);
         tensor<fp16, [2]> y = cast(dtype = string("fp16"), x = i); } -> (y);)"),
       unsupported, "'i' is tensor<int32"},
  };
  for (const auto& refused : cases) {
    SCOPED_TRACE(refused.text);
    testing::internal::CaptureStderr();
    const std::string message = deviceFailure([&] { load(refused.text, {2}); });
    EXPECT_SAYS(testing::internal::GetCapturedStderr(), refused.reason);
    EXPECT_SAYS(message, "model.mil: error: Apple's framework could not compile");
    EXPECT_SAYS(message, "[device-failed]");
    EXPECT_SAYS(message, "ANECCompile() FAILED");
    EXPECT_SAYS(message, refused.failure);
  }
  EXPECT_NO_THROW(load(oneOp(half, "rsqrt(epsilon = fp16(0.5), x = x)"), {2}));
}

TEST_F(Ane, RefusesSizesBeyondThoseOfItsChip) {
  const ScopedVariable explain("MILANE_ANE_DOUBLE_EXPLAIN", "1");
  // Each gives the inputs and the statement of a program for one size.
  const auto width = [](std::int64_t n) {
    return fmt::format("tensor<fp16, [1, {0}]> x) {{ tensor<fp16, [1, {0}]> y = relu(x = x);", n);
  };
  const auto channels = [](std::int64_t n) {
    return fmt::format("{0} x) {{ {0} y = relu(x = x);", ir::Type(fp16, {1, n, 1, 1}));
  };
  const auto kernel = [](std::int64_t high, std::int64_t wide) {
    return fmt::format(
        R"({0} w, {0} x) {{ tensor<fp16, [1, 1, 1, 1]> y = conv(x = x, weight = w, groups = int32(1),
           strides = {1}, dilations = {1}, pad_type = string("valid"),
           pad = tensor<int32, [4]>([0, 0, 0, 0]));)",
        ir::Type(fp16, {1, 1, high, wide}), "tensor<int32, [2]>([1, 1])");
  };
  const auto pool = [](std::int64_t n) {
    return fmt::format(
        R"(tensor<fp16, [1, 1, 20]> x) {{ tensor<fp16, [1, 1, 20]> y = max_pool(x = x,
           kernel_sizes = tensor<int32, [1]>([{}]), strides = tensor<int32, [1]>([1]),
           pad_type = string("same"), pad = tensor<int32, [2]>([0, 0]), ceil_mode = bool(false));)",
        n);
  };
  const auto inner = [](std::int64_t n) {
    return fmt::format(R"(tensor<fp16, [1, {}]> x) {{ tensor<fp16, [1, 1]> y = matmul(x = x, y = x,
                          transpose_x = bool(false), transpose_y = bool(true));)",
                       n);
  };
  const auto refusalOf = [&](const std::string& body) {
    const std::string text = programOf("func main<ios18>(" + body + " } -> (y);");
    const Program program = parse(text);
    const ir::Function& function = program.module().function();
    testing::internal::CaptureStderr();
    const std::string failure = deviceFailure(
        [&] { Runnable(folderWith(text), ir::inputPorts(function), ir::outputPorts(function)); });
    return testing::internal::GetCapturedStderr() + failure;
  };
  const struct {
    const char* chip;
    std::string refused, taken;
    const char* reason;
  } cases[] = {
      {"h13", width(16385), width(16384), "supported range"},
      {"h13", channels(65537), channels(65536), "supported range"},
      {"h13", kernel(1, 14), kernel(1, 13), "too wide"},
      {"h13", kernel(30, 1), kernel(29, 1), "too high"},
      {"h16", width(65537), width(65536), "supported range"},
      {"h16", kernel(1, 16), kernel(1, 15), "too wide"},
      {"h16", kernel(32, 1), kernel(31, 1), "too high"},
      {"h16", pool(9), pool(8), "too wide"},
      {"h16", inner(32769), inner(32768), "kernel memory"},
  };
  for (const auto& [chip, refused, taken, reason] : cases) {
    const ScopedVariable played("MILANE_ANE_DOUBLE_CHIP", chip);
    EXPECT_SAYS(refusalOf(refused), reason) << chip << ": " << refused;
    EXPECT_EQ(refusalOf(taken), "no DeviceError") << chip << ": " << taken;
  }
}

TEST_F(Ane, ChecksTheLoadedModelAgainstThePorts) {
  const Port x{"x", fp16, {2, 3}};
  const Port y{"y", fp16, {2, 3}};
  const auto& folder = folderWith(oneOp({fp16, x.shape}));
  const auto failure = [&](const std::vector<Port>& inputs, const std::vector<Port>& outputs) {
    return deviceFailure([&] { const Runnable program(folder, inputs, outputs); });
  };
  EXPECT_SAYS(failure({{"x", fp16, {3, 2}}}, {y}), "NCDHW extents [1, 1, 1, 2, 3]");
  EXPECT_SAYS(failure({x}, {{"y", fp32, y.shape}}), "'y' should be fp32 [2, 3]");
  EXPECT_SAYS(failure({{"w", fp16, x.shape}}, {y}), "unexpected input 'x'");
  EXPECT_SAYS(failure({x}, {y, {"z", fp16, {1}}}), "no output 'z'");
  EXPECT_SAYS(failure({x, {"s", fp16, {1}, true}}, {y}), "the state 's'");
  EXPECT_TRUE(failsWith([&] { Runnable(folder / "none", {x}, {y}); }, "unreadable-file"));

  const Runnable program(folder, {x}, {y});
  EXPECT_EQ(program.run({{"x", ramp(x.shape)}}).at("y"), ramp(y.shape, 2));
}

TEST_F(Ane, DistrustsWhatAModelReports) {
  const Frameworks frameworks;
  const AutoreleasePool pool(frameworks.runtime);
  const Class string(frameworks.runtime, "NSString", Class::unchecked);
  const Class reader(frameworks.runtime, "NSJSONSerialization", Class::unchecked);
  const Method<Id(std::size_t)> encode(string, "dataUsingEncoding:");
  const ClassMethod<Id(Id, std::size_t, Id*)> parse(reader, "JSONObjectWithData:options:error:");
  const auto readWith = [&](std::string_view old, std::string_view changed) {
    // The strides are those that a Mac reported for fp16 [1, 4, 1, 4].
    std::string json = R"({"ANEFModelDescription": {
        "kANEFModelInputSymbolsArrayKey": ["x"], "kANEFModelOutputSymbolsArrayKey": [],
        "ANEFModelProcedures": [{"ANEFModelProcedureID": 0, "ANEFModelInputSymbolIndexArray": [0],
                                 "ANEFModelOutputSymbolIndexArray": []}]},
      "NetworkStatusList": [{"Name": "main", "LiveOutputList": [], "LiveInputList": [{
        "Symbol": "x", "Type": "Float16", "Batches": 1, "Channels": 4, "Depth": 1, "Height": 1,
        "Width": 4, "BatchStride": 256, "DepthStride": 256, "PlaneStride": 64, "RowStride": 64,
        "Interleave": 1}]}]})";
    json.replace(json.find(old), old.size(), changed);
    constexpr std::size_t utf8 = 4;
    Id attributes = parse(encode(frameworks.foundation.string(json), utf8), 0, nullptr);
    return readProcedures(frameworks.foundation, attributes, {}).at(0);
  };
  EXPECT_EQ(readWith("", "").inputs.at(0).layout.bytes, 256);
  // Working programs do without these.
  EXPECT_EQ(readWith(R"("Symbol")", R"("Name")").inputs.at(0).name, "x");
  EXPECT_EQ(readWith("DepthStride", "Other").inputs.at(0).layout.bytes, 256);
  EXPECT_EQ(readWith("Interleave", "Other").inputs.at(0).layout.interleave, 1);
  EXPECT_TRUE(readWith("LiveInputList", "LiveStateList").inputs.at(0).isState);
  const auto failure = [&](std::string_view old, std::string_view changed) {
    return deviceFailure([&] { readWith(old, changed); });
  };
  EXPECT_SAYS(failure(R"("PlaneStride": 64)", R"("PlaneStride": 4)"), "do not fit");
  EXPECT_SAYS(failure(R"("BatchStride": 256)", R"("BatchStride": 192)"), "do not fit");
  EXPECT_SAYS(failure(R"("Interleave": 1)", R"("Interleave": 0)"), "Interleave is 0");
  EXPECT_SAYS(failure(R"("Width": 4)", R"("Width": "4")"), "no number Width");
  EXPECT_SAYS(failure("Float16", "Float8"), "type Float8");
  EXPECT_SAYS(failure("[0]", "[1]"), "no symbol 1");
  EXPECT_SAYS(failure("NetworkStatusList", "Other"), "no array NetworkStatusList");
}

TEST_F(Ane, ChecksMethodsBeforeCallingThem) {
  const Frameworks frameworks;
  const AutoreleasePool pool(frameworks.runtime);
  const Class model(frameworks.runtime, "_ANEModel", Class::checked);
  EXPECT_SAYS(deviceFailure([&] { Class(frameworks.runtime, "_ANENothing", Class::checked); }),
              "no class _ANENothing");
  EXPECT_SAYS(deviceFailure([&] { Method<Id()>(model, "nothing"); }),
              "no method -[_ANEModel nothing]");
  EXPECT_SAYS(deviceFailure([&] { ClassMethod<Id(Id, std::uint32_t)>(model, "modelAtURL:key:"); }),
              "encoding @@:@@, but milane expects @@:@I");
  const ClassMethod<Id(Id, Id)> modelAt(model, "modelAtURL:key:");
  EXPECT_SAYS(deviceFailure([&] { modelAt(frameworks.foundation.number(1), nullptr); }),
              "+[_ANEModel modelAtURL:key:] raised NSInvalidArgumentException: expected NSURL");
}

TEST_F(Ane, SaysThatTheDoubleIsNotHardware) {
  EXPECT_EQ(whyNoAne(), std::nullopt);
  EXPECT_EQ(aneDescription(), "ANE test double (not hardware)");
}

TEST_F(Ane, SaysWhyThereIsNoDevice) {
  const auto expectReason = [&](const std::optional<std::string>& library, const char* words) {
    const ScopedVariable variable("MILANE_ANE_LIBRARY", library);
    EXPECT_SAYS(whyNoAne().value_or(""), words);
    EXPECT_SAYS(deviceFailure(aneDescription), words);
    EXPECT_TRUE(failsWith([&] { doubling({1}); }, "no-device", words));
  };
  expectReason(std::nullopt, "not a Mac");  // The double is built only on Linux.
  expectReason(scratch / "none.so", "MILANE_ANE_LIBRARY cannot be opened");
  expectReason("libm.so.6", "there is no function");
}

TEST(AneHost, ReadsTheChipFromTheProcessorsName) {
  EXPECT_EQ(chipOfBrand("Apple M1"), Chip::m1);
  EXPECT_EQ(chipOfBrand("Apple M4 Pro"), Chip::m4);
  EXPECT_EQ(chipOfBrand("Apple M12 Max"), Chip::h18);
  EXPECT_EQ(chipOfBrand("Apple A14"), Chip::h13);
  EXPECT_EQ(chipOfBrand("Apple A12Z"), std::nullopt);
  EXPECT_EQ(chipOfBrand("Intel(R) Core(TM) i9"), std::nullopt);
}

}  // namespace
}  // namespace milane::ane
