// campaign FIRST LAST [FOLDER]: tries the random programs of those seeds, and prints a line for
// each that fails. FOLDER gets each such program, with its inputs and the whole fault.
#include <iostream>

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/random_trial.h"
#include "harness/scratch.h"
#include "milane/npz.h"
#include "milane/write.h"
#include "support/files/atomic_output.h"

namespace milane::test {
namespace {

namespace fs = std::filesystem;

void report(std::uint64_t seed, std::string_view fault, const fs::path& findings) {
  std::cout << seed << ": " << fault.substr(0, fault.find('\n')) << '\n' << std::flush;
  if (findings.empty()) return;
  const fs::path folder = findings / std::to_string(seed);
  const RandomProgram source = randomProgram(seed);
  saveMil(source.program, folder / "model.mil");
  for (const RandomFunction& function : source.functions) {
    saveNpz(function.runs.front().inputs, folder / (function.name + ".npz"));
  }
  replaceFile(folder / "fault.txt", [&](OutputFile& file) { file.write(fault); });
}

/// Returns whether all passed. `seed` moves on, so that it tells where a crash was.
bool tryAll(std::uint64_t& seed, std::uint64_t last, const fs::path& findings) {
  constexpr unsigned hangSeconds = 120;
  const Scratch scratch;
  RandomTrial trial{scratch / "model"};
  bool isClean = true;
  for (; seed <= last; ++seed) {
    ::alarm(hangSeconds);
    ++trial.counts["programs"];
    try {
      trial.run(randomProgram(seed), seed);
    } catch (const std::exception& problem) {
      report(seed, fmt::format("{}\n{}\n", problem.what(), trial.lastOptions), findings);
      isClean = false;
    }
  }
  for (const auto& [what, count] : trial.counts)
    std::cout << fmt::format("{:>10} {}\n", count, what);
  return isClean;
}

int run(std::uint64_t first, std::uint64_t last, const fs::path& findings) {
  auto& seed = *static_cast<std::uint64_t*>(
      ::mmap(nullptr, sizeof first, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0));
  bool isClean = true;
  for (seed = first; seed <= last; ++seed) {
    if (checkedCall(::fork()) == 0) return tryAll(seed, last, findings) ? 0 : 1;
    int status = 0;
    checkedCall(::wait(&status));
    isClean &= status == 0;
    if (WIFSIGNALED(status)) report(seed, fmt::format("signal {}", WTERMSIG(status)), findings);
  }
  return isClean ? 0 : 1;
}

}  // namespace
}  // namespace milane::test

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: campaign FIRST LAST [FOLDER]");
  return milane::test::run(std::stoull(argv[1]), std::stoull(argv[2]), argc > 3 ? argv[3] : "");
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 2;
}
