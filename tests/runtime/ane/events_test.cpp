// Runs that wait on shared events, and signal them.
#include <thread>

#include "fixture.h"
#include "milane/graph.h"
#include "milane/ops.h"
#include "milane/session.h"
#include "runtime/ane/frameworks.h"

namespace milane::ane {
namespace {

/// The test plays the GPU.
class GpuEvent {
 public:
  explicit GpuEvent(bool isWrapped = false) : id_(test::makeSharedEvent(isWrapped)) {}
  GpuEvent(const GpuEvent&) = delete;
  ~GpuEvent() { send<void>("release"); }

  EventValue at(std::uint64_t value) const { return {id_, value}; }
  std::uint64_t value() const { return send<std::uint64_t>("signaledValue"); }
  void signal(std::uint64_t value) const { send<void>("setSignaledValue:", value); }
  void await(std::uint64_t wanted) const {
    while (value() < wanted) std::this_thread::yield();
  }

 private:
  template <class Result, class... Args>
  Result send(const char* name, Args... args) const {
    return runtime_.send<Result>(static_cast<Id>(id_), runtime_.selector(name), args...);
  }

  Runtime runtime_{openLibraries()};
  void* id_;
};

class Events : public EitherRoute {
 protected:
  /// Gives the sum of its inputs so far. A state of width 32 is native, and one of 5 is not.
  Model summing(std::int64_t width, Device device = Device::ane) const {
    Graph g;
    const Value total = g.state("total", fp16, {1, width});
    const Value sum = read_state(total) + g.input("x", fp16, {1, width});
    write_state(total, sum);
    g.output("y", sum * 2);
    return compile(g, {.device = device, .route = route});
  }
};
ON_BOTH_ROUTES(Events);

TEST_P(Events, LetTheGpuAndTheAneTakeTurnsWithNoHostInBetween) {
  for (const std::int64_t width : {32, 5}) {
    const GpuEvent event;
    Session session(summing(width));
    for (const std::uint64_t turn : {1, 3, 5})
      session.enqueue({{event.at(turn)}, {event.at(turn + 1)}});
    for (const int run : {1, 2, 3}) {
      EXPECT_EQ(event.value(), 2 * run - 2);
      session.buffer("x").write(ramp({1, width}));
      event.signal(2 * run - 1);
      event.await(2 * run);
      EXPECT_EQ(session.buffer("y").read(), ramp({1, width}, 2 * run));
    }
    EXPECT_EQ(session.run({{"x", ramp({1, width})}}).at("y"), ramp({1, width}, 8));
  }
}

TEST_P(Events, AreSignalledByARunThatFails) {
  const GpuEvent event;
  Session session(summing(32));
  injectAneFaults("run-fails=1");
  session.enqueue({.signals = {event.at(7)}});
  event.await(7);
  EXPECT_SAYS(deviceFailure([&] { session.finish(); }), "status=0x16");
  injectAneFaults("queue-full=1");
  EXPECT_SAYS(deviceFailure([&] { session.enqueue({.signals = {event.at(8)}}); }), "queue is full");
  EXPECT_EQ(event.value(), 8);
  session.enqueue({.signals = {event.at(9)}});
  session.finish();
  EXPECT_EQ(event.value(), 9);
}

TEST_P(Events, ThatNeverComeFillTheQueueAndThenTimeOut) {
  const GpuEvent event;
  injectAneFaults("queue-depth=2");
  Session session(summing(32));
  const auto enqueue = [&] { session.enqueue({{event.at(1)}, {event.at(2)}}); };
  enqueue();
  enqueue();
  EXPECT_SAYS(deviceFailure(enqueue), "queue is full: it holds 2 runs");
  injectAneFaults("no-resources");
  EXPECT_SAYS(deviceFailure([&] { scaling(2); }), "no resources left");  // It was not evicted.
  {
    const ScopedVariable timeout("MILANE_ANE_TIMEOUT", "0.1");
    EXPECT_SAYS(deviceFailure([&] { session.finish(); }), "gave no answer");
  }
  event.signal(1);
  session.finish();
  EXPECT_EQ(event.value(), 2);
}

TEST_P(Events, AreRefusedWhereTheyCannotWork) {
  const GpuEvent event, wrapped(true);
  const RunEvents events{.signals = {event.at(1)}};
  Session session(summing(32));
  EXPECT_TRUE(failsWith([&] { session.enqueue({}); }, "bad-input", "signal at least one"));
  EXPECT_SAYS(deviceFailure([&] { session.enqueue({.signals = {wrapped.at(1)}}); }), "validation");
  EXPECT_TRUE(failsWith([&] { Session(summing(32, Device::sim)).enqueue(events); }, "bad-input",
                        "only the client and in-memory routes"));
  injectAneFaults("changed=setCompletionHandler:");
  EXPECT_SAYS(deviceFailure([&] { session.enqueue(events); }), "but milane expects v@:@?");
  injectAneFaults("missing-class=_ANESharedEvents");
  EXPECT_SAYS(deviceFailure([&] { session.enqueue(events); }), "no class _ANESharedEvents");
  EXPECT_EQ(session.run({{"x", ramp({1, 32})}}).at("y"), ramp({1, 32}, 2));
}

}  // namespace
}  // namespace milane::ane
