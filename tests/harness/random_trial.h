// Puts a random program through milane, and compares what comes out with its source.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "harness/random_program.h"
#include "milane/model.h"

namespace milane::test {

struct RandomTrial {
  /// It is emptied and used again for each program.
  std::filesystem::path folder;
  /// Also runs each folder through the test double, which must give the simulator's bits.
  bool usesDouble = false;
  /// Damages the compiled folder, to show that the trial notices.
  std::function<void(const std::filesystem::path&)> plant{};
  /// How many functions had each feature, or were treated in each way.
  std::map<std::string, std::int64_t> counts{};
  /// Those of the last compilation, as the command takes them.
  std::string lastOptions{};

  /// The seed also chooses the chip and the options. Throws if anything is wrong.
  void run(const RandomProgram& source, std::uint64_t seed);
  /// One function, compiled in one way.
  void check(const Program& program, const RandomFunction& function, const CompileOptions& options,
             bool appliesRules);
};

}  // namespace milane::test
