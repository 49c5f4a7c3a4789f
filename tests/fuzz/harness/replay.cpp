// Runs the target without libFuzzer: on the files that the command line names, else on its seeds.
#include <algorithm>
#include <span>

#include "fuzz/harness/target.h"
#include "harness/scratch.h"

int main(int argc, char** argv) try {
  using milane::fuzz::target;
  if (argc > 1) {
    for (const char* file : std::span(argv, argc).subspan(1)) {
      const bool isAccepted = target.run(milane::test::contentsOf(file));
      fmt::print("{}: {}\n", file, isAccepted ? "accepted" : "refused");
    }
    return 0;
  }
  // Seeds that the product refuses would leave all but its first checks unexplored.
  const std::vector<std::string> seeds = target.seeds();
  const auto accepted = std::ranges::count_if(seeds, target.run);
  fmt::print("{} of {} seeds are accepted, and most must be\n", accepted, seeds.size());
  return 2 * accepted > std::ssize(seeds) ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
