// Procedures, native state and run-time positions, and the plain form in their place.
#include "ane/fixture.h"
#include "milane/read.h"
#include "milane/session.h"
#include "runtime/ane/cache.h"
#include "runtime/route_choice.h"

namespace milane::ane {
namespace {

/// As coremltools writes a KV cache: `rows` new rows go into layer 1, from the position `at` on.
std::string cachingFunction(std::string_view name, int rows) {
  std::string weight;
  for (const float element : seededTensor(fp16, {32, 32}, 1).values<float>())
    weight += fmt::format("{}{}", weight.empty() ? "" : ", ", element);
  return fmt::format(R"(
    func {0}<ios18>(state<tensor<fp16, [2, 8, 32]>> cache, tensor<fp16, [{1}, 32]> x,
                    tensor<int32, [1]> at) {{
      flat = const()[val = tensor<fp16, [1024]>([{2}])];
      w = reshape(x = flat, shape = [32, 32]);
      keys = linear(x = x, weight = w);
      after = add(x = at, y = {1});
      begin = concat(values = ([1], at, [0]), axis = 0);
      end = concat(values = ([2], after, [32]), axis = 0);
      old = read_state(input = cache);
      fresh = slice_update(x = old, update = keys, begin = begin, end = end,
                           squeeze_mask = [true, false, false]);
      write_state(input = cache, data = fresh);
      all = read_state(input = cache);
      own = slice_by_size(x = all, begin = begin, size = [1, {1}, 32]);
      y = matmul(x = own, y = all, transpose_y = true);
    }} -> (y);)",
                     name, rows, weight);
}

class NativeForms : public Ane, public testing::WithParamInterface<Route> {
 protected:
  NativeForms() {
    compile(parse(programOf(cachingFunction("prefill", 3) + cachingFunction("decode", 1))),
            {.device = Device::cpu, .measures = false})
        .save(folder);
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
