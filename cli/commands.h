// The subcommands, each in a file of its name. They report failure by throwing milane::Error.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "milane/model.h"
#include "pass_watcher.h"

namespace milane::cli {

/// Thrown by a command that went on after its errors, and has shown them all.
struct AlreadyReported {};

/// The arguments do not go together.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

enum class Format { text, json, sarif };

struct CheckArguments {
  std::vector<std::string> models;
  bool noWeights = false;
  bool denyWarnings = false;
  Format format = Format::text;
  std::vector<Chip> targets;
};
void checkCommand(const CheckArguments& arguments);

void explainCommand(const std::string& code);

struct FmtArguments {
  std::vector<std::string> models;
  std::optional<std::string> output;
  bool check = false;
  bool inPlace = false;
  bool dropComments = false;
};
void fmtCommand(const FmtArguments& arguments);

struct OptArguments {
  std::string model;
  std::string output;
  PassArguments passes;
};
void optCommand(const OptArguments& arguments);

struct CompileArguments {
  std::string model;
  std::string output;
  std::optional<Chip> target;
  std::string function;
  bool channelsFirstIo = false;
  bool aneOnly = false;
  PassArguments passes;
  std::optional<int> interleave;
  Route route = Route::automatic;
  bool emitHwx = false;
};
void compileCommand(const CompileArguments& arguments);

struct RunArguments {
  std::string model;
  std::optional<std::string> inputs;
  std::string output;
  Device device = Device::automatic;
  std::string function;
  Route route = Route::automatic;
};
void runCommand(const RunArguments& arguments);

void cacheListCommand();
void cacheClearCommand();

struct RangesArguments {
  std::string model;
  std::optional<std::string> inputs;
  Chip target = Chip::m1;
  std::string function;
  bool all = false;
  bool denyWarnings = false;
};
void rangesCommand(const RangesArguments& arguments);

struct StatsArguments {
  std::string model;
  std::optional<Chip> target;
  std::string function;
  /// Only its shapes are used.
  PassOptions passes;
  Format format = Format::text;
};
void statsCommand(const StatsArguments& arguments);

struct InspectArguments {
  std::string path;
};
void inspectCommand(const InspectArguments& arguments);

struct GraphArguments {
  std::string model;
  std::string output;
  std::optional<Chip> target;
  std::string function;
  std::string around;
  std::optional<int> depth;
};
void graphCommand(const GraphArguments& arguments);

struct DoctorArguments {
  Format format = Format::text;
  Route route = Route::automatic;
  std::optional<int> pauseSeconds;
};
void doctorCommand(const DoctorArguments& arguments);

struct BenchArguments {
  std::string model;
  std::optional<std::string> inputs;
  Device device = Device::automatic;
  Route route = Route::automatic;
  std::string function;
  int runs = 100;
  /// Only its shapes are used.
  PassOptions passes;
};
void benchCommand(const BenchArguments& arguments);

}  // namespace milane::cli
