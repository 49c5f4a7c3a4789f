// Selecting the ANE test double.
#pragma once

#include <optional>
#include <string>

#include <gtest/gtest.h>

#include "ane_double/controls.h"

namespace milane::test {

/// The path of libane_double.so; empty where it is not built.
std::string aneDoublePath();

/// One of the double's counters.
long aneCount(AneCounter counter);
/// Makes every program that the double has cached fail to load, until it is purged.
void spoilAneCache();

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
class AneDoubleTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

 private:
  ScopedVariable library_{"MILANE_ANE_LIBRARY", aneDoublePath()};
};

}  // namespace milane::test
