// A model under load: many calls, many threads and many lifetimes.
#include <atomic>
#include <cstdlib>
#include <thread>

#include "ane/fixture.h"
#include "harness/ane_double.h"
#include "harness/checks.h"
#include "harness/scratch.h"
#include "milane/graph.h"
#include "milane/ops.h"
#include "milane/session.h"
#include "milane/write.h"
#include "runtime/ane/runnable.h"

namespace {

/// Of this process, the double included.
std::atomic<long> allocations = 0;
std::atomic<long> liveBlocks = 0;

void release(void* block) {
  liveBlocks -= block != nullptr;
  std::free(block);
}

}  // namespace

[[gnu::visibility("default")]] void* operator new(std::size_t size,
                                                  const std::nothrow_t&) noexcept {
  ++allocations;
  ++liveBlocks;
  return std::malloc(size);
}
[[gnu::visibility("default")]] void* operator new(std::size_t size) {
  if (void* block = operator new(size, std::nothrow)) return block;
  throw std::bad_alloc();
}
[[gnu::visibility("default")]] void operator delete(void* block) noexcept { release(block); }
[[gnu::visibility("default")]] void operator delete(void* block, std::size_t) noexcept {
  release(block);
}

namespace milane::test {
namespace {

const Shape shape{1, 6, 1, 5};

Graph times(float factor) {
  Graph g;
  g.output("y", g.input("x", fp32, shape) * factor);
  return g;
}

Tensors filledWith(const std::string& name, float value) {
  return {{name, Tensor(shape, std::vector(30, value))}};
}

/// The least of several tries, since a queue takes a block of memory now and then.
long allocationsOf(const std::function<void()>& action) {
  long least = std::numeric_limits<long>::max();
  for (int i = 0; i < 20; ++i) {
    const long before = allocations;
    action();
    least = std::min<long>(least, allocations - before);
  }
  return least;
}

class Load : public ane::EitherRoute {
 protected:
  Model onAne(const Graph& graph) const {
    return compile(graph, {.device = Device::ane, .route = route});
  }
};
ON_BOTH_ROUTES(Load);

TEST_P(Load, ASteadyCallAllocatesNothingBeyondWhatTheDeviceDoes) {
  const Model model = onAne(times(2));
  save(model.steps().at(0).program, scratch / "step");
  const ane::Runnable program(scratch / "step", {{"x", fp16, shape}}, {{"y", fp16, shape}}, route);
  const auto source = program.makeSurface(program.inputs().at(0));
  const auto target = program.makeSurface(program.outputs().at(0));
  const auto request = program.makeRequest(std::array{source->get()}, std::array{target->get()});
  const long ofTheDouble = allocationsOf([&] { program.evaluate(*request); });

  Session session(model);
  const std::vector x(30, 1.5F);
  std::vector<float> y(30);
  const auto call = [&] {
    session.buffer("x").write(x);
    session.runInPlace();
    session.buffer("y").read(y);
  };
  EXPECT_EQ(allocationsOf(call), ofTheDouble);
  EXPECT_EQ(y, std::vector(30, 3.0F));
  const Tensors inputs = filledWith("x", 1);
  EXPECT_GT(allocationsOf([&] { session.run(inputs); }), ofTheDouble);
}

TEST_P(Load, EightThreadsShareOneModel) {
  const Model model = onAne(times(2));
  std::vector<std::thread> threads;
  for (const float value : {1, 2, 3, 4, 5, 6, 7, 8}) {
    threads.emplace_back([&, value] {
      for (int i = 0; i < 200; ++i) {
        ASSERT_EQ(model.run(filledWith("x", value)), filledWith("y", 2 * value));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_LE(aneCount(aneLiveSurfaces), 2 * 8);
  EXPECT_EQ(aneCount(aneLoadedPrograms), 1);
}

TEST_P(Load, FuturesOutliveTheirModelAndCarryErrors) {
  std::vector<std::future<Tensors>> results;
  std::future<Tensors> failure;
  {
    const Model model = onAne(times(2));
    for (int i = 0; i < 300; ++i) results.push_back(model.runAsync(filledWith("x", i)));
    failure = model.runAsync({});
  }
  for (int i = 0; i < 300; ++i) EXPECT_EQ(results[i].get(), filledWith("y", 2 * i));
  EXPECT_TRUE(failsWith([&] { failure.get(); }, "bad-input", "'x' is missing"));
}

TEST_P(Load, NoMoreRunsAreInFlightThanTheQueueHolds) {
  injectAneFaults("queue-depth=3");
  const Model model = onAne(times(2));
  std::vector<std::future<Tensors>> results(40);
  for (auto& result : results) result = model.runAsync(filledWith("x", 1));
  for (auto& result : results) EXPECT_EQ(result.get(), filledWith("y", 2));
  EXPECT_LE(aneCount(aneLiveSurfaces), 2 * 3);
}

TEST_P(Load, AThousandLifetimesHoldMemoryFlat) {
  long settled = 0;
  for (int cycle = 0; cycle < 1000; ++cycle) {
    // By then the double's own cache of compiled programs is full.
    if (cycle == 200) settled = liveBlocks;
    const float factor = 2 + cycle;
    ASSERT_EQ(onAne(times(factor)).run(filledWith("x", 1)), filledWith("y", factor));
  }
  EXPECT_LT(liveBlocks - settled, 20);
}

}  // namespace
}  // namespace milane::test
