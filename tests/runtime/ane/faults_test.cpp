// Each recorded failure of Apple's frameworks ends in recovery or a clear error, and leaks nothing.
#include <thread>

#include "fixture.h"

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
      {"compiler-crash", "compile", "ANECompilerService", "crashed on every attempt"},
      {"no-memory", "load", "Code=53", "no memory to load"},
      {"no-resources", "load", "Code=54", "no resources left"},
      {"slots=0", "load", "0x50004", "too many programs"},
      {"load-fails", "load", "the load failed", "no record of this error"},
      {"bad-surface", "run", "status=0x1d", "surface is too small"},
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
  for (const char* fault : {"compiler-crash=2", "no-memory=2", "no-resources=1", "load-fails=1"}) {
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
  const LoadedProgram two = scaling(2);
  const LoadedProgram three = scaling(3);
  answerOf(two);
  const LoadedProgram four = scaling(4);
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
  const LoadedProgram two = scaling(2);
  injectAneFaults("no-resources=1");
  const LoadedProgram three = scaling(3);  // This also overwrites the folder of `two`.
  EXPECT_EQ(aneCount(aneLoadedPrograms), 1);
  test::spoilAneCache();
  injectAneFaults("unsupported=1");
  EXPECT_SAYS(deviceFailure([&] { answerOf(two); }), "could not compile");
  EXPECT_EQ(answerOf(two), 2);
}

TEST_P(Slots, AreSharedByMoreThreadsThanThereAre) {
  injectAneFaults("slots=2");
  std::vector<LoadedProgram> programs;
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
