// Timing a model.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "milane/model.h"

namespace milane::tools {

struct BenchOptions {
  ModelOptions run{};
  /// Fixes flexible inputs; the others take the model's default shapes. In a compiled folder,
  /// it chooses among those that are there.
  InputShapes shapes{};
  /// An archive, or none. Inputs that it lacks get seeded numbers, and states start as zeros.
  std::string inputs{};
  /// After the first, which is timed apart. At least 1.
  int runs = 100;
};

/// Times are wall-clock seconds.
struct Benchmark {
  /// What ran it, for reports.
  std::string device;
  /// False for the CPU and for the test double.
  bool isAneHardware = false;
  /// Reading and compiling, by milane. Nothing for a compiled folder.
  std::optional<double> compileTime;
  /// Opening the compiled folder. That includes Apple's compiler, unless its cache has the program.
  double loadTime = 0;
  double firstRunTime = 0;
  /// Of each later `Session::run`, packing included, from the shortest.
  std::vector<double> runTimes;
  /// In one run; nothing if that depends on the data.
  std::optional<std::int64_t> multiplyAccumulates;

  /// The same model through Core ML, if milane chose a direct route. Its runs alternate with those.
  struct Rival {
    /// Where it ran, or why it could not.
    std::string device;
    std::optional<double> median{};
  };
  std::optional<Rival> coreMl;

  /// The least of `runTimes` that `percent` of them do not exceed.
  double percentile(double percent) const;
  /// At the median, with two operations for each multiply-accumulate.
  std::optional<double> teraflops() const;
};

/// Takes a compiled folder, or compiles anything that `load` reads. Throws Error, or DeviceError.
Benchmark bench(const std::filesystem::path& model, const BenchOptions& options = {});

}  // namespace milane::tools
