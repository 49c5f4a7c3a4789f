// Procedures, native state and run-time positions, and the plain form in their place.
#include "ane/fixture.h"
#include "milane/graph.h"
#include "milane/ops.h"
#include "milane/session.h"
#include "runtime/ane/cache.h"
#include "runtime/route_choice.h"

namespace milane::ane {
namespace {

/// As coremltools writes a KV cache: `rows` new rows go into layer 1, from the position `at` on.
void addCaching(Graph g, std::int64_t rows) {
  const Value cache = g.state("cache", fp16, {2, 8, 32});
  const Value keys = linear(g.input("x", fp16, {rows, 32}), seededTensor(fp16, {32, 32}, 1));
  const Value at = g.input("at", int32, {1});
  const auto one = [&](int number) { return g.constant(Tensor({1}, std::vector{number})); };
  const Value begin = concat({one(1), at, one(0)}, 0);
  const Value end = concat({one(2), at + rows, one(32)}, 0);
  write_state(cache, slice_update(read_state(cache), keys, begin, end,
                                  {.squeeze_mask = {true, false, false}}));
  const Value all = read_state(cache);
  g.output("y", matmul(slice_by_size(all, begin, {1, rows, 32}), all, {.transpose_y = true}));
}

class NativeForms : public Ane, public testing::WithParamInterface<Route> {
 protected:
  NativeForms() {
    Graph g;
    addCaching(g.function("prefill"), 3);
    addCaching(g.function("decode"), 1);
    compile(g, {.device = Device::cpu, .measures = false}).save(folder);
  }

  Model open() const { return Model::open(folder, {.device = Device::ane, .route = GetParam()}); }

  static Tensors inputsAt(int position, int rows) {
    return {{"x", seededTensor(fp16, {rows, 32}, position + 10)},
            {"at", Tensor({1}, std::vector{position})}};
  }

  /// Bit for bit as the simulator, over both functions. Returns how `decode` is described.
  std::string expectRight(const Model& model, Chip chip = Chip::h16) const {
    Session session(model), simulated(Model::open(folder, {.device = Device::sim, .target = chip}));
    for (const auto& [position, rows] : {std::pair(0, 3), {3, 1}, {4, 3}, {-2, 1}}) {
      const char* function = rows == 1 ? "decode" : "prefill";
      EXPECT_EQ(session.select(function).run(inputsAt(position, rows)),
                simulated.select(function).run(inputsAt(position, rows)));
      EXPECT_EQ(session.buffer("cache").read(), simulated.buffer("cache").read());
    }
    const Tensor before = session.buffer("cache").read();
    EXPECT_THROW(session.select("prefill").run(inputsAt(6, 3)), Error);
    EXPECT_EQ(session.buffer("cache").read(), before);
    return model.select("decode").deviceDescription();
  }

  const std::filesystem::path folder = scratch / "compiled";
};

INSTANTIATE_TEST_SUITE_P(Ane, NativeForms,
                         testing::Values(Route::client, Route::inMemory, Route::coreMl),
                         [](const auto& run) { return std::to_string(run.index); });

constexpr const char* allForms = "weights shared by functions, native state, run-time positions";

TEST_P(NativeForms, MakeOneProgramOfBothFunctions) {
  const Model model = open();
  EXPECT_SAYS(expectRight(model), allForms);
  if (GetParam() != Route::coreMl) {
    EXPECT_EQ(aneCount(aneLoadedPrograms), 1);
  }
  // What is saved still suits every chip.
  model.save(scratch / "again");
  EXPECT_EQ(test::contentsOf(scratch / "again/manifest.json"),
            test::contentsOf(folder / "manifest.json"));
}

TEST_P(NativeForms, AreLeftOutOnRequest) {
  const ScopedVariable plain("MILANE_ANE_PLAIN", "1");
  const std::string description = expectRight(open());
  EXPECT_EQ(description.find(", native"), std::string::npos) << description;
  EXPECT_SAYS(description, "1 of 3 steps on cpu");
}

using RefusedForms = NativeForms;
ON_BOTH_ROUTES(RefusedForms);

TEST_P(RefusedForms, AFunctionThatCannotLoadIsNotSelected) {
  Session session(
      Model::open(folder, {.device = Device::ane, .route = GetParam(), .function = "decode"}));
  injectAneFaults("load-fails");
  EXPECT_THROW(session.select("prefill"), DeviceError);
  injectAneFaults("");
  EXPECT_EQ(session.buffer("x").read().shape(), (Shape{1, 32}));
}

TEST_P(RefusedForms, AreEachDoneWithout) {
  for (const auto& [fault, left] :
       {std::pair("refuse=states", "route, weights shared by functions, run-time positions;"),
        {"refuse=procedures", "route, native state, run-time positions;"},
        {"refuse=positions", "route, weights shared by functions;"}}) {
    tools::clearCache();
    runtime::forgetWhatWorks();
    injectAneFaults(fault);
    EXPECT_SAYS(expectRight(open()), left);
  }
}

TEST_P(RefusedForms, AreNotAskedForAgainByALaterProcess) {
  const ScopedVariable m1("MILANE_ANE_DOUBLE_CHIP", "h13");
  EXPECT_EQ(expectRight(open(), Chip::h13).find("native state"), std::string::npos);
  runtime::forgetWhatWorks();
  const long before = aneCount(aneCompilations);
  expectRight(open(), Chip::h13);
  EXPECT_EQ(aneCount(aneCompilations), before);
}

TEST_P(RefusedForms, OfOneModelFallBackThoughTheChipTakesThem) {
  using runtime::Forms;
  for (const auto form : {&Forms::procedures, &Forms::states, &Forms::positions})
    EXPECT_TRUE(runtime::takes(GetParam(), form));
  injectAneFaults("unsupported=1");
  EXPECT_SAYS(expectRight(open()), "route, weights shared by functions;");
}

TEST_P(RefusedForms, IncludeThoseThatGiveWrongNumbers) {
  injectAneFaults(fmt::format("wrong-values={}", toString(GetParam())));
  EXPECT_FALSE(runtime::takes(GetParam(), &runtime::Forms::states));
}

}  // namespace
}  // namespace milane::ane
