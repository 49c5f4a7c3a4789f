// The test double against callers that are wrong on purpose.
#include <cstdlib>
#include <cstring>

#include "fixture.h"
#include "runtime/ane/client_route.h"
#include "runtime/ane/device_program.h"
#include "runtime/ane/in_memory_route.h"
#include "runtime/ane/packing.h"

namespace milane::ane {
namespace {

/// Calls the double with no LoadedProgram in between, so that a test can get one thing wrong.
struct BareCaller {
  explicit BareCaller(const std::filesystem::path& folder, Symbols symbols = openLibraries())
      : frameworks(std::move(symbols)), model(folder, Route::client) {}

  Surface surface(std::int64_t bytes = 1) const {
    return {frameworks.surfaces, frameworks.foundation, bytes};
  }

  Surface holding(const Tensor& value) const {
    const target::PortLayout layout = target::portLayout(ir::Type::of(value));
    Surface made = surface(layout.bytes);
    made.write([&](std::byte* memory) { pack(value, fp16, layout, memory); });
    return made;
  }

  static Tensor contents(const Surface& surface, const Shape& shape) {
    Tensor value;
    surface.read([&](const std::byte* memory) {
      value = unpack(memory, target::portLayout({fp16, shape}), fp16, shape);
    });
    return value;
  }

  /// Binds surfaces to symbols 0, 1, ...
  void evaluate(const std::vector<SurfaceRef>& inputs,
                const std::vector<SurfaceRef>& outputs) const {
    const auto inOrder = [](const std::vector<SurfaceRef>& surfaces) {
      std::vector<Binding> bindings;
      bindings.reserve(surfaces.size());
      for (SurfaceRef surface : surfaces) bindings.push_back({std::ssize(bindings), surface});
      return bindings;
    };
    model.evaluate(
        {frameworks.runtime, frameworks.requests.make(0, inOrder(inputs), inOrder(outputs))});
  }

  Frameworks frameworks;
  AutoreleasePool pool{frameworks.runtime};
  DeviceProgram model;
};

TEST_F(Ane, WorksWithoutMsgSend) {
  const auto others = [all = openLibraries()](const char* name) {
    return std::string_view(name) == "objc_msgSend" ? nullptr : all(name);
  };
  const BareCaller caller(folderWith(oneOp({fp16, {3}})), others);
  const Surface y = caller.surface();
  caller.evaluate({caller.holding(ramp({3})).get()}, {y.get()});
  EXPECT_EQ(caller.contents(y, {3}), ramp({3}, 2));
}

using AneDouble = Ane;

TEST_F(AneDouble, FailsACallerThatPacksRowsDensely) {
  const Shape shape{3, 5};
  const BareCaller caller(folderWith(oneOp({fp16, shape})));
  const Tensor value = ramp(shape);
  const Tensor expected = ramp(shape, 2);
  Surface x = caller.surface();
  const Surface y = caller.surface();
  x.write([&](std::byte* memory) { std::ranges::copy(value.bytes(), memory); });
  caller.evaluate({x.get()}, {y.get()});
  EXPECT_NE(caller.contents(y, shape), expected);

  caller.evaluate({caller.holding(value).get()}, {y.get()});
  EXPECT_EQ(caller.contents(y, shape), expected);
  y.read([&](const std::byte* memory) {
    EXPECT_NE(std::memcmp(memory, expected.bytes().data(), expected.bytes().size()), 0);
  });
}

TEST_F(AneDouble, FailsACallerThatSizesASurfaceDensely) {
  const Shape shape{1, 768, 1, 1};
  const BareCaller caller(folderWith(oneOp({fp16, shape})));
  const Surface padded = caller.surface(768 * 64);
  const Surface dense = caller.surface(768 * 2);
  EXPECT_SAYS(deviceFailure([&] { caller.evaluate({dense.get()}, {padded.get()}); }),
              "status=0x1d");
  EXPECT_SAYS(deviceFailure([&] { caller.evaluate({padded.get()}, {dense.get()}); }),
              "status=0x1d");
}

TEST_F(AneDouble, FailsACallerThatBindsByPosition) {
  const Shape shape{2, 3};
  const BareCaller caller(folderWith(programOf(crossedPorts)));
  const Surface a = caller.holding(ramp(shape));
  const Surface b = caller.holding(ramp(shape, 5));
  const Surface y = caller.surface();
  const Surface y2 = caller.surface();
  caller.evaluate({b.get(), a.get()}, {y.get(), y2.get()});
  EXPECT_EQ(caller.contents(y, shape), ramp(shape, 6));    // The sum, which is y2's.
  EXPECT_EQ(caller.contents(y2, shape), ramp(shape, -4));  // The difference, the wrong way round.
}

TEST_F(AneDouble, FailsACallerThatKeepsASurfaceLocked) {
  const BareCaller caller(folderWith(oneOp({fp16, {1}})));
  const Surface x = caller.surface();
  const Surface y = caller.surface();
  x.read([&](const std::byte*) {
    EXPECT_SAYS(deviceFailure([&] { caller.evaluate({x.get()}, {y.get()}); }), "still locked");
  });
}

TEST_F(AneDouble, FailsACallerThatGivesNoCompileOptions) {
  const Frameworks frameworks;
  const Foundation& foundation = frameworks.foundation;
  const AutoreleasePool pool(frameworks.runtime);
  const ClientApi api{frameworks.runtime};
  Id model =
      api.modelAt(foundation.folderUrl(folderWith(oneOp({fp16, {1}}))), foundation.string("k"));
  Id error = nullptr;
  EXPECT_FALSE(api.compile(api.sharedConnection(), model, foundation.dictionary(), 21, &error));
  EXPECT_SAYS(foundation.description(error).value_or(""), "model.espresso.net");
}

TEST_F(AneDouble, FailsACallerThatFallsIntoTheInMemoryTraps) {
  const Frameworks frameworks;
  const Foundation& foundation = frameworks.foundation;
  const AutoreleasePool pool(frameworks.runtime);
  const InMemoryApi api{frameworks.runtime};
  const std::string text = oneOp({fp16, {1}});
  Id empty = foundation.dictionary();
  EXPECT_SAYS(deviceFailure([&] { api.describe(foundation.string(text), empty, nullptr); }),
              "raised NSInvalidArgumentException: expected");
  EXPECT_EQ(api.describe(foundation.data(text), nullptr, nullptr), nullptr);
  Id withNoFolder = api.modelWith(api.describe(foundation.data(text), empty, nullptr));
  Id error = nullptr;
  EXPECT_FALSE(api.compile(withNoFolder, 21, empty, &error));
  EXPECT_SAYS(foundation.description(error).value_or(""), "verifyBundleAtPath");
}

TEST_F(AneDouble, FailsAProcessThatLeaks) {
  // A forked child would wait at its exit for threads that earlier tests started.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const test::Scratch childsFolders;
  const ScopedVariable temporary("TMPDIR", childsFolders.path().string());
  const auto& folder = folderWith(oneOp({fp16, {1}}));
  const auto exitHolding = [&](bool leaks) {
    {
      const Runnable program(folder, {{"x", fp16, {1}}}, {{"y", fp16, {1}}}, route);
      if (leaks) std::exit(0);  // Which destroys nothing on the stack.
    }
    std::exit(0);
  };
  EXPECT_EXIT(exitHolding(false), testing::ExitedWithCode(0), "^$");
  EXPECT_EXIT(exitHolding(true), testing::ExitedWithCode(70),
              "leaked objects: 1, surfaces: 0, loaded programs: 1");
}

}  // namespace
}  // namespace milane::ane
