#include "harness/ane_double.h"

#include <cstdlib>
#include <stdexcept>
#include <thread>

#include <dlfcn.h>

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

ScopedVariable::ScopedVariable(const char* name, const std::optional<std::string>& value)
    : name_(name) {
  if (const char* before = std::getenv(name)) before_ = before;
  assign(name, value);
}

ScopedVariable::~ScopedVariable() { assign(name_, before_); }

void AneDoubleTest::SetUp() {
  if (aneDoublePath().empty()) GTEST_SKIP() << "the ANE test double is not built here";
  exported<decltype(aneDoubleEmptyCache)>("aneDoubleEmptyCache")();
  // GNUstep sets itself up when its first thread ends, and can crash if two end at once.
  std::thread([] {
    void* pool = exported<void*()>("objc_autoreleasePoolPush")();
    exported<void(void*)>("objc_autoreleasePoolPop")(pool);
  }).join();
}

void AneDoubleTest::TearDown() {
  if (aneDoublePath().empty()) return;
  injectAneFaults("");
  EXPECT_EQ(aneCount(aneLiveObjects), 0);
  EXPECT_EQ(aneCount(aneLiveSurfaces), 0);
  EXPECT_EQ(aneCount(aneLoadedPrograms), 0);
  EXPECT_EQ(aneCount(aneOpenPools), 0);
}

}  // namespace milane::test
