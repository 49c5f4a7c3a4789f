// The cache, older systems, failures and hangs on the Core ML route.
#include <chrono>
#include <filesystem>
#include <functional>
#include <future>
#include <optional>
#include <thread>
#include <vector>

#include "fixture.h"
#include "runtime/ane/cache.h"
#include "runtime/ane/errors.h"
#include "runtime/coreml/package_impl.h"

namespace milane::coreml {
namespace {

namespace fs = std::filesystem;

const fs::path& compiledFolderOf(const Packaged& packaged) {
  return packaged.package.impl().compiled.folder();
}

/// How many times Core ML compiles during `action`.
long compilationsDuring(const std::function<void()>& action) {
  const long before = aneCount(aneCompilations);
  action();
  return aneCount(aneCompilations) - before;
}

/// Whether `condition` comes true within ten seconds.
bool comesTrue(const std::function<bool()>& condition) {
  for (int i = 0; i < 2000 && !condition(); ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  return condition();
}

void expectHang(const std::string& call, const std::function<void()>& action) {
  const test::ScopedVariable timeout("MILANE_ANE_TIMEOUT", "0.2");
  injectAneFaults("hang=" + call);
  EXPECT_THROW(action(), ane::Hang) << call;
  EXPECT_TRUE(comesTrue([] { return aneCount(aneHungCalls) == 1; }));
}

/// Lets the call go on, and waits until it has given up what it owned.
void endHang() {
  injectAneFaults("");
  EXPECT_TRUE(comesTrue([] {
    return aneCount(aneHungCalls) == 0 && aneCount(aneOpenPools) == 0 &&
           aneCount(aneLiveObjects) == 0 && tools::clearCache().inUse == 0 &&
           fs::is_empty(ane::stagingFolder());
  }));
}

TEST_F(CoreMl, CompilesAProgramOnceAtOnePath) {
  const auto open = [&](const char* text) {
    const Packaged packaged(text);
    EXPECT_EQ(answerOf(packaged.load()), doubled);
    return compiledFolderOf(packaged);
  };
  fs::path first;
  EXPECT_EQ(compilationsDuring([&] { first = open(doubling); }), 1);
  EXPECT_EQ(compilationsDuring([&] { EXPECT_EQ(open(doubling), first); }), 0);
  EXPECT_EQ(compilationsDuring([&] { EXPECT_NE(open(twoFunctions), first); }), 1);
  EXPECT_EQ(namesIn(first.parent_path()).size(), 2U);
  EXPECT_TRUE(fs::is_empty(ane::stagingFolder()));
  EXPECT_EQ(tools::clearCache().removed, 2U);
}

TEST_F(CoreMl, RunsWithNoCache) {
  const test::ScopedVariable noCache("MILANE_CACHE_DIR", std::nullopt);
  EXPECT_EQ(answerOf(Packaged(doubling).load()), doubled);
}

TEST_F(CoreMl, CompilesADamagedCopyAgain) {
  const fs::path marker = compiledFolderOf(Packaged(doubling)) / "coremldata.bin";
  ASSERT_TRUE(fs::remove(marker));
  EXPECT_EQ(compilationsDuring([&] { EXPECT_EQ(answerOf(Packaged(doubling).load()), doubled); }),
            1);
  ASSERT_TRUE(fs::remove(marker));
  EXPECT_EQ(compilationsDuring([] { EXPECT_TRUE(Packaged(doubling).package.plan("")); }), 1);
  EXPECT_TRUE(fs::exists(marker));
}

TEST_F(CoreMl, MendsADamagedCopyForSeveralThreads) {
  ASSERT_TRUE(fs::remove(compiledFolderOf(Packaged(doubling)) / "coremldata.bin"));
  const Packaged shared(doubling);
  std::vector<std::future<Tensor>> answers;
  for (int i = 0; i < 2; ++i) {
    answers.push_back(std::async(std::launch::async, [&] { return answerOf(shared.load()); }));
    answers.push_back(
        std::async(std::launch::async, [] { return answerOf(Packaged(doubling).load()); }));
  }
  for (auto& answer : answers) EXPECT_EQ(answer.get(), doubled);
}

TEST_F(CoreMl, BlamesOnlyAnOldCopyAndOnlyOnce) {
  injectAneFaults("coreml=load-fails");
  for (const char* copy : {"new", "cached"}) {
    const long compilations = compilationsDuring([] {
      const Packaged packaged(doubling);
      EXPECT_SAYS(deviceFailure([&] { packaged.load(); }), "could not load");
      EXPECT_SAYS(deviceFailure([&] { packaged.load(); }), "could not load");
    });
    EXPECT_EQ(compilations, 1) << copy;
  }
}

TEST_F(CoreMl, ReportsAllOfApplesWordsAtTheStep) {
  const auto everything = [&] {
    const Packaged packaged(doubling);
    packaged.package.plan("");
    EXPECT_EQ(answerOf(packaged.load()), doubled);
  };
  for (const auto& [fault, action] : {std::pair{"compile-fails", "compile"},
                                      {"no-plan", "plan"},
                                      {"load-fails", "load"},
                                      {"predict-fails", "run"}}) {
    injectAneFaults(fmt::format("coreml={}", fault));
    const std::string failure = deviceFailure(everything);
    EXPECT_SAYS(failure, fmt::format("step.mil: error: Core ML could not {} this", action));
    EXPECT_SAYS(failure, fmt::format("the fault '{}'", fault));
  }
  injectAneFaults("");
  everything();
}

TEST_F(CoreMl, NeedsNoPrivateClass) {
  injectAneFaults(
      "missing-class=_ANEDeviceInfo,missing-class=_ANEClient,missing-class=_ANERequest");
  requireInterface();
  EXPECT_EQ(answerOf(Packaged(doubling).load()), doubled);
  injectAneFaults("missing-class=MLModel");
  EXPECT_SAYS(deviceFailure(requireInterface), "no class MLModel");
  injectAneFaults("missing=setOutputBackings:");
  EXPECT_SAYS(deviceFailure(requireInterface), "setOutputBackings:");
}

TEST_F(CoreMl, NeedsNewerMethodsOnlyForWhatUsesThem) {
  injectAneFaults(
      "missing-class=MLComputePlan,missing-class=MLState,missing=newState,"
      "missing=setFunctionName:");
  const Packaged plain(doubling);
  EXPECT_EQ(answerOf(plain.load()), doubled);
  EXPECT_FALSE(plain.package.plan("").has_value());
  EXPECT_SAYS(deviceFailure([] { Packaged(accumulating).load(); }),
              "cannot keep a state before macOS 15: Apple's frameworks have no method -[MLModel "
              "newState]");
  EXPECT_SAYS(deviceFailure([] { Packaged(twoFunctions).load("square"); }),
              "cannot choose the function 'square' before macOS 15");
}

TEST_F(CoreMl, GivesUpOnACompilationThatHangs) {
  expectHang("compile", [] { Packaged{doubling}; });
  endHang();
}

TEST_F(CoreMl, GivesUpOnALoadOrAPlanThatHangs) {
  for (const std::string call : {"load", "plan"}) {
    {
      const Packaged packaged(doubling);
      expectHang(call,
                 [&] { call == "load" ? void(packaged.load()) : void(packaged.package.plan("")); });
      // No lock is held meanwhile.
      EXPECT_EQ(compilationsDuring([] { Packaged{doubling}; }), 0);
    }
    endHang();
  }
}

TEST_F(CoreMl, LeavesItsArraysToARunThatHangs) {
  {
    Predictor predictor(Packaged(doubling).load());
    expectHang("run", [&] { answerOf(predictor); });
    EXPECT_SAYS(deviceFailure([&] { answerOf(predictor); }), "still not answered");
    injectAneFaults("");
    EXPECT_TRUE(
        comesTrue([&] { return deviceFailure([&] { answerOf(predictor); }) == "no DeviceError"; }));
    EXPECT_EQ(answerOf(predictor), doubled);
    expectHang("run", [&] { answerOf(predictor); });
  }
  EXPECT_EQ(aneCount(aneLoadedPrograms), 1);
  endHang();
}

TEST_F(CoreMl, DoesNotWaitForAReleaseThatHangs) {
  {
    std::optional<LoadedFunction> function = Packaged(doubling).load();
    const test::ScopedVariable timeout("MILANE_ANE_TIMEOUT", "0.2");
    injectAneFaults("hang=unload");
    function.reset();
    EXPECT_EQ(aneCount(aneLoadedPrograms), 1);
  }
  endHang();
}

}  // namespace
}  // namespace milane::coreml
