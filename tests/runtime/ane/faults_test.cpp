// Each recorded failure of Apple's frameworks ends in recovery or a clear error, and leaks nothing.
#include <thread>

#include "fixture.h"
#include "runtime/ane/cache.h"
#include "runtime/ane/compiler_care.h"
#include "runtime/ane/program_cache.h"

namespace milane::ane {
namespace {

using Faults = EitherRoute;
ON_BOTH_ROUTES(Faults);

TEST_P(Faults, ThatLastAreReportedInApplesWordsAndOurs) {
  const struct {
    const char *fault, *action, *apples, *ours;
  } cases[] = {
      {"invalid-text", "compile", "InvalidMILProgram", "does not accept the MIL text"},
      {"unsupported", "compile", "CompilationFailure", "cannot map the program"},
      {"wrong-format", "compile", "model.espresso.net", "Core ML's older format"},
      {"folder-check", "compile", "verifyBundleAtPath", "several weight files"},
      {"compiler-crash", "compile", "ANECompilerService", "crashed on both attempts"},
      {"bad-layer", "compile", "layer \"y\"", "Apple names the layer 'y', which is this mul"},
      {"no-memory", "load", "Code=53", "no memory to load"},
      {"no-resources", "load", "Code=54", "no resources left"},
      {"slots=0", "load", "0x50004", "too many programs"},
      {"load-fails", "load", "the load failed", "no record of this error"},
      {"bad-surface", "run", "status=0x1d", "surface is too small"},
      {"run-fails", "run", "status=0x16", "could not run it"},
      {"queue-full", "run", "the queue is full", "no record of this error"},
      {"chaining", "run", "Code=15", "chain of programs"},
      {"silent-failure", "run", "it gave no reason", "no record of this error"},
  };
  int factor = 1;
  for (const auto& [fault, action, apples, ours] : cases) {
    SCOPED_TRACE(fault);
    injectAneFaults(fault);
    const std::string message = deviceFailure([&] { answerOf(scaling(++factor)); });
    EXPECT_SAYS(message, fmt::format("model.mil: error: Apple's framework could not {}", action));
    EXPECT_SAYS(message, apples);
    EXPECT_SAYS(message, ours);
    EXPECT_EQ(aneCount(aneLiveObjects), 0);
    injectAneFaults("");
    EXPECT_EQ(answerOf(scaling(factor)), factor);
  }
}

TEST_P(Faults, ThatPassAreRetried) {
  int factor = 1;
  for (const char* fault : {"compiler-crash=1", "no-memory=2", "no-resources=1", "load-fails=1"}) {
    injectAneFaults(fault);
    ++factor;
    EXPECT_EQ(answerOf(scaling(factor)), factor) << fault;
  }
}

// A burst of failed compiles can stall the service for every process.
TEST_P(Faults, OfTheProgramItselfAreNotRetried) {
  injectAneFaults("unsupported=1");
  EXPECT_SAYS(deviceFailure([&] { scaling(2); }), "CompilationFailure");
}

TEST_P(Faults, OfTheCompilerMakeEveryProcessPause) {
  injectAneFaults("unsupported=1");
  EXPECT_SAYS(deviceFailure([&] { scaling(2); }), "CompilationFailure");
  forgetCompiles();  // As another process would know nothing but the cache.
  const ScopedVariable pause("MILANE_ANE_PAUSE", "0.3");
  EXPECT_EQ(answerOf(scaling(2)), 2);
  const auto failed = last_write_time(*tools::cacheFolder() / "last-failed-compile");
  EXPECT_TRUE(decltype(failed)::clock::now() - failed >= std::chrono::milliseconds(300));
}

// The double crashes at the second compile beyond its budget.
TEST_P(Faults, OfAProcessThatHasCompiledTooMuchEndItsCompiling) {
  injectAneFaults("compile-budget=119");
  for (int factor = 1; factor <= 119; ++factor) scaling(factor);
  for (const int factor : {120, 121})
    EXPECT_SAYS(deviceFailure([&] { scaling(factor); }), "at compile 120 of this process");
  EXPECT_EQ(answerOf(scaling(119)), 119);
}

TEST_P(Faults, ThatAreExceptionsKeepTheirNameAndReason) {
  injectAneFaults("raise");
  EXPECT_SAYS(deviceFailure([&] { scaling(2); }),
              "raised NSInvalidArgumentException: the compiler lost its nerve");
}

TEST_P(Faults, ThatHangEndAtADeadlineAndLeaveTheCacheUsable) {
  int factor = 1;
  for (const auto& [call, action] : {std::pair("compile", "compile"),
                                     {"load", "load"},
                                     {"look-up", "look up"},
                                     {"run", "run"}}) {
    ++factor;
    injectAneFaults(fmt::format("hang={}", call));
    {
      const ScopedVariable timeout("MILANE_ANE_TIMEOUT", "1");
      EXPECT_SAYS(deviceFailure([&] { answerOf(scaling(factor)); }),
                  fmt::format("asked to {} this program, and gave no answer in 1 s", action));
    }
    EXPECT_EQ(aneCount(aneHungCalls), 1);
    injectAneFaults("");
    EXPECT_EQ(answerOf(scaling(factor)), factor);
    test::awaitIdleAne();
  }
}

TEST_P(Faults, OfOneHungCompileKeepNobodyElseWaiting) {
  const Runnable loaded = scaling(3);
  injectAneFaults("hang=compile");
  const std::filesystem::path folder = folderWith(oneOp({fp16, {1}}));
  std::thread stuck([&] { Runnable(folder, {{"x", fp16, {1}}}, {{"y", fp16, {1}}}, route); });
  while (aneCount(aneHungCalls) == 0) std::this_thread::yield();
  EXPECT_TRUE(CacheEntry(folder, route).takeTurn());
  EXPECT_EQ(answerOf(loaded), 3);
  injectAneFaults("");
  stuck.join();
}

TEST_P(Faults, OfAHungUnloadOrPurgeAreLeftBehind) {
  std::optional<Runnable> program = scaling(2);
  injectAneFaults("hang=unload,hang=purge");
  const ScopedVariable timeout("MILANE_ANE_TIMEOUT", "1");
  program.reset();
  EXPECT_SAYS(deviceFailure(tools::clearCache), "gave no answer");
  EXPECT_EQ(aneCount(aneHungCalls), 2);
  injectAneFaults("");
  test::awaitIdleAne();
  EXPECT_EQ(tools::clearCache().removed, 1);
}

TEST_P(Faults, OfMemoryDoNotCostTheCompiledProgram) {
  scaling(2);
  const long before = aneCount(aneCompilations);
  injectAneFaults("no-memory");
  EXPECT_SAYS(deviceFailure([&] { scaling(2); }), "Code=53");
  injectAneFaults("");
  EXPECT_EQ(answerOf(scaling(2)), 2);
  EXPECT_EQ(aneCount(aneCompilations), before);
}

TEST_P(Faults, InAnySelectorAreFoundBeforeACall) {
  std::vector<std::string> selectors =
      route == Route::client
          ? std::vector<std::string>{"sharedConnection",
                                     "modelAtURL:key:",
                                     "compiledModelExistsFor:",
                                     "compileModel:options:qos:error:",
                                     "loadModel:options:qos:error:",
                                     "purgeCompiledModel:",
                                     "evaluateWithModel:options:request:qos:error:",
                                     "unloadModel:options:qos:error:"}
          : std::vector<std::string>{"modelWithMILText:weights:optionsPlist:",
                                     "inMemoryModelWithDescriptor:",
                                     "hexStringIdentifier",
                                     "compileWithQoS:options:error:",
                                     "loadWithQoS:options:error:",
                                     "evaluateWithQoS:options:request:error:",
                                     "unloadWithQoS:error:"};
  selectors.insert(selectors.end(), {"modelAttributes", "objectWithIOSurface:"});
  const long before = aneCount(aneCompilations);
  for (const std::string& selector : selectors) {
    injectAneFaults("missing=" + selector);
    const std::string message = deviceFailure([&] { scaling(2); });
    EXPECT_SAYS(message, "have no method");
    EXPECT_SAYS(message, selector + "]");
    injectAneFaults("changed=" + selector);
    EXPECT_SAYS(deviceFailure([&] { scaling(2); }), selector + "] has the type encoding q@:d");
  }
  EXPECT_EQ(aneCount(aneCompilations), before);
}

using Slots = EitherRoute;
ON_BOTH_ROUTES(Slots);

TEST_P(Slots, GoToTheMostRecentlyRun) {
  injectAneFaults("slots=2");
  const Runnable two = scaling(2);
  const Runnable three = scaling(3);
  answerOf(two);
  const Runnable four = scaling(4);
  const long loads = aneCount(aneLoads);
  const long compilations = aneCount(aneCompilations);
  EXPECT_EQ(answerOf(two), 2);
  EXPECT_EQ(answerOf(four), 4);
  EXPECT_EQ(aneCount(aneLoads), loads);
  EXPECT_EQ(answerOf(three), 3);
  EXPECT_EQ(answerOf(four), 4);
  EXPECT_EQ(aneCount(aneLoads), loads + 1);
  EXPECT_EQ(aneCount(aneCompilations), compilations);
}

TEST_P(Slots, AnEvictedProgramSurvivesItsFolderAndTheDaemonsCache) {
  const Runnable two = scaling(2);
  injectAneFaults("no-resources=1");
  const Runnable three = scaling(3);  // This also overwrites the folder of `two`.
  EXPECT_EQ(aneCount(aneLoadedPrograms), 1);
  test::spoilAneCache();
  injectAneFaults("unsupported=1");
  EXPECT_SAYS(deviceFailure([&] { answerOf(two); }), "could not compile");
  EXPECT_EQ(answerOf(two), 2);
}

TEST_P(Slots, AProgramThatComesBackWithOtherPortsIsRefused) {
  const Runnable two = doubling({2, 3});
  injectAneFaults("no-resources=1");
  scaling(3);
  test::spoilAneCache();
  injectAneFaults("row-alignment=128");
  EXPECT_SAYS(deviceFailure([&] { two.run({{"x", ramp({2, 3})}}); }), "now has other ports");
}

TEST_P(Slots, AreSharedByMoreThreadsThanThereAre) {
  injectAneFaults("slots=2");
  std::vector<Runnable> programs;
  for (const int factor : {0, 1, 2, 3, 4}) programs.push_back(scaling(factor));
  std::vector<std::thread> threads;
  for (const int first : {0, 1, 2, 3, 4, 5}) {
    threads.emplace_back([&, first] {
      for (int i = first; i < first + 30; ++i) EXPECT_EQ(answerOf(programs[i / 2 % 5]), i / 2 % 5);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_LE(aneCount(aneLoadedPrograms), 2);
}

}  // namespace
}  // namespace milane::ane
