#include "support/parallel.h"

#include <cstdlib>
#include <stdexcept>
#include <vector>

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

namespace milane {
namespace {

bool visitsEachOnce() {
  std::vector<int> visits(40'000);
  parallelFor(200, [&](auto outer) {
    parallelRanges(200, 7, [&](auto first, auto last) {
      for (auto i = first; i < last; ++i) ++visits[outer * 200 + i];
    });
  });
  return visits == std::vector(visits.size(), 1);
}

TEST(Parallel, NestedLoopsRunEachTaskOnce) { EXPECT_TRUE(visitsEachOnce()); }

TEST(Parallel, TheLowestFailureIsPassedOn) {
  for (int round = 0; round < 200; ++round) {
    try {
      parallelFor(100, [](auto i) {
        if (i >= 40) throw std::out_of_range(std::to_string(i));
      });
      FAIL() << "nothing was thrown";
    } catch (const std::out_of_range& error) {
      ASSERT_STREQ(error.what(), "40");
    }
  }
}

TEST(Parallel, TheChildOfAForkWorksAloneAndEnds) {
  ASSERT_TRUE(visitsEachOnce());
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    std::exit(visitsEachOnce() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace milane
