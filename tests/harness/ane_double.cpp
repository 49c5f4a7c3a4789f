#include "harness/ane_double.h"

#include <cstdlib>
#include <stdexcept>
#include <thread>

#include <dlfcn.h>

#include "runtime/ane/compiler_care.h"
#include "runtime/route_choice.h"

namespace milane::test {
namespace {

template <class Function>
Function* exported(const char* name) {
  void* library = dlopen(MILANE_ANE_DOUBLE, RTLD_NOW | RTLD_LOCAL);
  void* address = library ? dlsym(library, name) : nullptr;
  if (!address) throw std::runtime_error(dlerror());
  return reinterpret_cast<Function*>(address);
}

void assign(const char* name, const std::optional<std::string>& value) {
  if (value) {
    setenv(name, value->c_str(), /*overwrite=*/1);
  } else {
    unsetenv(name);
  }
}

}  // namespace

std::string aneDoublePath() { return MILANE_ANE_DOUBLE; }

long aneCount(AneCounter counter) {
  return exported<decltype(aneDoubleCount)>("aneDoubleCount")(counter);
}

void spoilAneCache() { exported<decltype(aneDoubleSpoilCache)>("aneDoubleSpoilCache")(); }

long aneCachedPrograms() {
  return exported<decltype(aneDoubleCachedPrograms)>("aneDoubleCachedPrograms")();
}

void injectAneFaults(const std::string& list) {
  exported<decltype(aneDoubleInject)>("aneDoubleInject")(list.c_str());
}

void awaitIdleAne() {
  const auto isIdle = [] { return aneCount(aneLiveObjects) + aneCount(aneOpenPools) == 0; };
  for (int left = 5000; left > 0 && !isIdle(); --left)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void* makeSharedEvent(bool isWrapped) {
  return exported<decltype(aneDoubleMakeEvent)>("aneDoubleMakeEvent")(isWrapped);
}

ScopedVariable::ScopedVariable(const char* name, const std::optional<std::string>& value)
    : name_(name) {
  if (const char* before = std::getenv(name)) before_ = before;
  assign(name, value);
}

ScopedVariable::~ScopedVariable() { assign(name_, before_); }

void AneDoubleTest::SetUp() {
  if (aneDoublePath().empty()) GTEST_SKIP() << "the ANE test double is not built here";
  exported<decltype(aneDoubleEmptyCache)>("aneDoubleEmptyCache")();
  ane::forgetCompiles();
  runtime::forgetWhatWorks();
  // GNUstep sets itself up when its first thread ends, and can crash if two end at once.
  std::thread([] {
    void* pool = exported<void*()>("objc_autoreleasePoolPush")();
    exported<void(void*)>("objc_autoreleasePoolPop")(pool);
  }).join();
}

void AneDoubleTest::TearDown() {
  if (aneDoublePath().empty()) return;
  injectAneFaults("");
  awaitIdleAne();
  EXPECT_EQ(aneCount(aneLiveObjects), 0);
  EXPECT_EQ(aneCount(aneLiveSurfaces), 0);
  EXPECT_EQ(aneCount(aneLoadedPrograms), 0);
  EXPECT_EQ(aneCount(aneOpenPools), 0);
}

}  // namespace milane::test
