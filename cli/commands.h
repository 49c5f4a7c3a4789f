// The subcommands, each in a file of its name. They report failure by throwing milane::Error.
#pragma once

#include <optional>
#include <string>

#include "milane/model.h"

namespace milane::cli {

struct CheckArguments {
  std::string model;
  bool noWeights = false;
};
void checkCommand(const CheckArguments& arguments);

struct FmtArguments {
  std::string model;
  std::optional<std::string> output;
};
void fmtCommand(const FmtArguments& arguments);

struct OptArguments {
  std::string model;
  std::string output;
};
void optCommand(const OptArguments& arguments);

struct CompileArguments {
  std::string model;
  std::string output;
  std::optional<Chip> target;
  std::string function;
};
void compileCommand(const CompileArguments& arguments);

struct RunArguments {
  std::string model;
  std::optional<std::string> inputs;
  std::string output;
  Device device = Device::automatic;
  std::string function;
};
void runCommand(const RunArguments& arguments);

}  // namespace milane::cli
