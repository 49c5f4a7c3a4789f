// Selecting the ANE test double.
#pragma once

#include <optional>
#include <string>

#include <gtest/gtest.h>

#include "ane_double/controls.h"
#include "harness/scratch.h"

namespace milane::test {

/// The path of libane_double.so; empty where it is not built.
std::string aneDoublePath();

/// One of the double's counters.
long aneCount(AneCounter counter);
/// Makes every program that the double has cached fail to load, until it is purged.
void spoilAneCache();
/// How many compiled programs the double's daemon holds.
long aneCachedPrograms();
/// Replaces the double's faults with a list such as "slots=2,no-memory=1".
void injectAneFaults(const std::string& list);
/// Gives calls that were left to other threads some seconds to let go of every object.
void awaitIdleAne();
/// See aneDoubleMakeEvent.
void* makeSharedEvent(bool isWrapped);

/// Sets an environment variable, or with no value unsets it, for as long as this lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::optional<std::string>& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

/// In a test of this kind, `Device::ane` is the double, also for the commands that it starts. The
/// test is skipped where the double is not built, and fails if it leaks anything of the double's.
/// It starts with no faults, and with milane's cache and the daemon's empty.
class AneDoubleTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

 private:
  ScopedVariable library_{"MILANE_ANE_LIBRARY", aneDoublePath()};
  Scratch cache_;
  ScopedVariable cacheFolder_{"MILANE_CACHE_DIR", cache_.path().string()};
};

}  // namespace milane::test
