// What both routes must do alike, what only the in-memory one must, and choosing between them.
#include "fixture.h"
#include "milane/graph.h"
#include "milane/ops.h"
#include "milane/read.h"
#include "milane/write.h"
#include "runtime/ane/device_program.h"
#include "runtime/ane/machine.h"
#include "runtime/route_choice.h"

namespace milane::ane {
namespace {

using namespace tools;
namespace fs = std::filesystem;

using Routes = EitherRoute;
ON_BOTH_ROUTES(Routes);

TEST_P(Routes, ComputesAtEveryRankAndOddWidths) {
  for (const Shape& shape : std::vector<Shape>{{},
                                               {1},
                                               {77},
                                               {3, 5},
                                               {5, 1},
                                               {2, 3, 33},
                                               {1, 300, 1, 1},
                                               {1, 4, 1, 32},
                                               {2, 3, 4, 31},
                                               {2, 3, 2, 5, 7},
                                               {2, 1, 9, 1, 1}}) {
    SCOPED_TRACE(ir::shapeText(shape));
    const Runnable program = doubling(shape);
    for (const DType dtype : {fp16, fp32, DType::fp64}) {
      const float step = dtype == fp32 ? -1 : 1;  // So that the last run's input will not do.
      const Tensors results = program.run({{"x", ramp(shape, step).to(dtype)}, {"other", {}}});
      EXPECT_EQ(results, (Tensors{{"y", ramp(shape, 2 * step)}}));
    }
  }
}

TEST_P(Routes, BindsPortsByName) {
  // In one program, main's symbols come after another procedure's of the same names.
  std::string first = crossedPorts;
  first.replace(first.find("main"), 4, "first").replace(first.find("sub"), 3, "mul");
  const Shape shape{2, 3};
  for (const std::string& functions :
       {std::string(crossedPorts), first + crossedPorts, crossedPorts + first}) {
    const Runnable program(folderWith(programOf(functions)),
                           {{"b", fp16, shape}, {"a", fp16, shape}},
                           {{"y", fp16, shape}, {"y2", fp16, shape}}, route);
    EXPECT_EQ(program.run({{"a", ramp(shape)}, {"b", ramp(shape, 5)}}),
              (Tensors{{"y", ramp(shape, 4)}, {"y2", ramp(shape, 6)}}));
  }
}

TEST_P(Routes, CarriesBoolPorts) {
  const Shape shape{3, 67};
  const std::string text = programOf(R"(
    func main<ios18>(tensor<bool, [3, 67]> mask, tensor<fp16, [3, 67]> x) {
      tensor<fp16, [3, 67]> ones = cast(dtype = string("fp16"), x = mask);
      tensor<bool, [3, 67]> nonZero = cast(dtype = string("bool"), x = x);
    } -> (ones, nonZero);)");
  const Runnable program(folderWith(text), {{"mask", boolean, shape}, {"x", fp16, shape}},
                         {{"ones", fp16, shape}, {"nonZero", boolean, shape}}, route);
  const Tensor mask = seededTensor(boolean, shape, 1);
  const Tensor x = seededTensor(boolean, shape, 2);
  EXPECT_EQ(program.run({{"mask", mask}, {"x", x.to(fp32)}}),
            (Tensors{{"ones", mask.to(fp16)}, {"nonZero", x}}));
}

TEST_P(Routes, PacksByTheStridesThatTheModelReports) {
  const Port x{"x", fp16, {2, 5, 3, 7}};
  for (const ir::Type& type : {ir::Type::buffer({fp16, x.shape}, {2048, 384, 96, 1}, {1, 1, 1, 1}),
                               ir::Type::buffer({fp16, x.shape}, {192, 96, 32, 4}, {1, 4, 1, 1})}) {
    const std::string text = programOf(fmt::format("func main<ios18>({} x) {{}} -> (x);", type));
    const Runnable program(folderWith(text), {x}, {x}, route);
    EXPECT_EQ(program.run({{"x", ramp(x.shape).to(fp32)}}).at("x"), ramp(x.shape));
  }
}

TEST_P(Routes, FollowsOtherStridesAndAnotherPortOrder) {
  injectAneFaults("row-alignment=256,port-order=reversed");
  const Shape shape{2, 3};
  const Runnable program(folderWith(programOf(crossedPorts)),
                         {{"b", fp16, shape}, {"a", fp16, shape}},
                         {{"y", fp16, shape}, {"y2", fp16, shape}}, route);
  EXPECT_EQ(program.inputs().at(0).port.name, "b");
  EXPECT_EQ(program.inputs().at(0).layout.rowStride, 256);
  EXPECT_EQ(program.run({{"a", ramp(shape)}, {"b", ramp(shape, 5)}}),
            (Tensors{{"y", ramp(shape, 4)}, {"y2", ramp(shape, 6)}}));
}

const Shape wide{1, 8, 1, 32};

/// The same text for every `step`, with other weights.
Graph adding(float step) {
  Graph g;
  g.output("y", g.input("x", fp16, wide) + g.constant(ramp(wide, step)));
  return g;
}

TEST_P(Routes, TellsProgramsApartByTheirWeightsAlone) {
  injectAneFaults("identifier=text-only");
  const Model one = compile(adding(1), {.device = Device::ane, .route = route});
  const Model other = compile(adding(3), {.device = Device::ane, .route = route});
  EXPECT_EQ(one.run({{"x", ramp(wide)}}).at("y"), ramp(wide, 2));
  EXPECT_EQ(other.run({{"x", ramp(wide)}}).at("y"), ramp(wide, 4));
}

TEST_P(Routes, LoadsAFolderWhoseWeightsAreALink) {
  compile(adding(1), {.device = Device::cpu}).save(scratch / "compiled");
  const fs::path weights = scratch / "compiled/step0-ane/weights/weight.bin";
  fs::rename(weights, scratch / "blob");
  fs::create_symlink(scratch / "blob", weights);
  const Model model = Model::open(scratch / "compiled", {.device = Device::ane, .route = route});
  EXPECT_EQ(model.run({{"x", ramp(wide)}}).at("y"), ramp(wide, 2));
}

TEST_P(Routes, IsTheOneThatTheOptionsName) {
  const Route other = route == Route::client ? Route::inMemory : Route::client;
  injectAneFaults(fmt::format("wrong-values={}", toString(other)));
  const Tensors inputs{{"x", ramp(wide)}};
  EXPECT_EQ(Model(adding(1), {.route = route}).run(inputs).at("y"), ramp(wide, 2));
  EXPECT_NE(Model(adding(1), {.route = other}).run(inputs).at("y"), ramp(wide, 2));
}

TEST_P(Routes, ReportsItsQueueDepth) {
  const fs::path& folder = folderWith(oneOp({fp16, {1}}));
  injectAneFaults("queue-depth=5");
  const DeviceProgram first(folder, route);
  EXPECT_EQ(first.queueDepth(), 5);
  injectAneFaults("queue-depth=5,missing=queueDepth");
  const DeviceProgram second(folder, route);
  EXPECT_EQ(second.queueDepth(), 127);
}

class InMemory : public Ane {
 protected:
  InMemory() { route = Route::inMemory; }

  test::Scratch temporary;
  ScopedVariable temporaryFolder{"TMPDIR", temporary.path().string()};
};

TEST_F(InMemory, EqualProgramsShareAFolderUntilTheLastGoes) {
  std::optional<Runnable> first = scaling(3);
  const std::vector<std::string> names = namesIn(temporary.path());
  EXPECT_EQ(names.size(), 2);  // With the lock file.
  std::optional<Runnable> second = scaling(3);
  first.reset();
  EXPECT_EQ(namesIn(temporary.path()), names);
  EXPECT_EQ(answerOf(*second), 3);
  second.reset();
  EXPECT_TRUE(fs::is_empty(temporary.path()));
}

TEST_F(InMemory, SaysWhenThereIsNoTemporaryFolder) {
  const ScopedVariable absent("TMPDIR", (temporary / "absent").string());
  EXPECT_SAYS(deviceFailure([&] { scaling(3); }),
              "needs a writable temporary folder, and " + (temporary / "absent").string());
  EXPECT_SAYS(whyNoRoute(Route::inMemory).value_or(""), "needs a writable temporary folder");
  EXPECT_EQ(whyNoRoute(Route::client), std::nullopt);
  injectAneFaults("temporary-folder=none");
  EXPECT_SAYS(deviceFailure([&] { scaling(3); }), "macOS gives none");
}

TEST_F(InMemory, NeverRemovesTheTemporaryFolderItself) {
  temporary.write("precious", "");
  injectAneFaults("identifier=empty");
  EXPECT_SAYS(deviceFailure([&] { scaling(3); }), "cannot name a folder");
  EXPECT_EQ(namesIn(temporary.path()), std::vector<std::string>{"precious"});
}

TEST_F(InMemory, DoesWithoutTheMethodsOfTheDaemonsCache) {
  injectAneFaults("missing=compiledModelExists,changed=purgeCompiledModel");
  const long before = aneCount(aneCompilations);
  EXPECT_EQ(answerOf(scaling(3)), 3);
  EXPECT_EQ(answerOf(scaling(3)), 3);
  EXPECT_EQ(aneCount(aneCompilations) - before, 2);
}

class RouteChoice : public Ane {
 protected:
  static Tensor answer() {
    return compile(adding(1), {.device = Device::ane}).run({{"x", ramp(wide)}}).at("y");
  }
};

TEST_F(RouteChoice, PrefersTheClientAndAsksOnce) {
  const long before = aneCount(aneLoads);
  EXPECT_EQ(answer(), ramp(wide, 2));
  EXPECT_EQ(answer(), ramp(wide, 2));
  EXPECT_EQ(chosenRoute(), Route::client);
  EXPECT_EQ(aneCount(aneLoads) - before, 3);
  for (const Route any : {Route::automatic, Route::client, Route::inMemory, Route::coreMl}) {
    EXPECT_EQ(whyNoRoute(any), std::nullopt);
  }
}

TEST_F(RouteChoice, FallsBackWhenTheClientDoesNotWork) {
  for (const auto& [fault, reason, next] : {
           std::tuple("missing=sharedConnection", "no method +[_ANEClient sharedConnection]",
                      Route::inMemory),
           {"changed=loadModel:options:qos:error:", "but milane expects B@:@@I^@", Route::inMemory},
           {"wrong-values=client", "ran, but gave 0", Route::inMemory},
           {"wrong-values=client,wrong-values=in-memory", "ran, but gave 0", Route::coreMl},
           {"missing-class=_ANERequest", "no class _ANERequest", Route::coreMl},
           {"missing-class=_ANEDeviceInfo", "no class _ANEDeviceInfo", Route::coreMl},
       }) {
    SCOPED_TRACE(fault);
    runtime::forgetWhatWorks();
    injectAneFaults(fault);
    EXPECT_EQ(whyNoAne(), std::nullopt);
    EXPECT_SAYS(whyNoRoute(Route::client).value_or(""), reason);
    EXPECT_EQ(answer(), ramp(wide, 2));
    EXPECT_EQ(chosenRoute(), next);
  }
}

TEST_F(RouteChoice, GivesEveryReasonAndTriesAgainLater) {
  injectAneFaults("wrong-values=client,missing=hexStringIdentifier,missing-class=MLModel");
  const std::string message = deviceFailure(answer);
  EXPECT_SAYS(message, "client: a small convolution ran, but gave");
  EXPECT_SAYS(message, "in-memory: Apple's frameworks have no method");
  EXPECT_SAYS(message, "coreml: Apple's frameworks have no class MLModel");
  EXPECT_SAYS(whyNoRoute(Route::automatic).value_or(""), "no route to the Neural Engine works");
  injectAneFaults("missing=sharedConnection,missing=hexStringIdentifier,missing-class=MLModel");
  EXPECT_SAYS(whyNoAne().value_or(""), "no route to the Neural Engine works");
  injectAneFaults("");
  EXPECT_EQ(answer(), ramp(wide, 2));
}

TEST_F(RouteChoice, CoreMlMustDoTheWorkOnTheAneIfThatIsDemanded) {
  const auto open = [](Device device) {
    return compile(adding(1), {.device = device, .route = Route::coreMl});
  };
  EXPECT_SAYS(open(Device::ane).deviceDescription(), "coreml route; Core ML plans 1 of 1");
  injectAneFaults("coreml=cpu");
  EXPECT_SAYS(deviceFailure([&] { open(Device::ane); }), "Core ML would do the work elsewhere");
  const Model lenient = open(Device::automatic);
  EXPECT_EQ(lenient.device(), Device::cpu);
  EXPECT_TRUE(lenient.deviceDescription().starts_with("cpu (Core ML's)"));
  EXPECT_EQ(lenient.run({{"x", ramp(wide)}}).at("y"), ramp(wide, 2));
  injectAneFaults("missing-class=MLComputePlan");
  EXPECT_SAYS(deviceFailure([&] { open(Device::ane); }), "it does not tell");
}

}  // namespace
}  // namespace milane::ane
