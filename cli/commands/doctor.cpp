#include "tools/doctor/doctor.h"

#include <algorithm>
#include <iostream>
#include <iterator>

#include <llvm/Support/FileSystem.h>

#include "commands.h"
#include "terminal.h"
#include "tools/progress.h"

namespace milane::cli {
namespace {

constexpr const char* doctorChildFlag = "--child";

struct DoctorArguments {
  Format format = Format::text;
  std::string model, inputs;
  tools::DoctorOptions options{.onWarning = report};
  std::optional<int> pauseSeconds, timeoutSeconds;
  bool isChild = false;
};

Option onlyOption(Words& only) {
  const auto take = [&only](const std::string& name) {
    if (std::ranges::count(tools::doctorProbeNames(), name) == 0) {
      throw UsageError("there is no probe or group '" + name + "'");
    }
    only.push_back(name);
  };
  return {.names = "--only",
          .value = "NAME,...",
          .help = "Run just these probes or groups, after the basic ones",
          .take = take,
          .count = Option::Count::list,
          .offers = tools::doctorProbeNames};
}

Options optionsOf(DoctorArguments& arguments) {
  tools::DoctorOptions& options = arguments.options;
  Option model = modelOrCompiledArgument(arguments.model);
  model.isRequired = false;
  return {model,
          textOrJsonOption("text (the default), or json to attach to a bug", arguments.format),
          path("--inputs", "IN.npz", "As for run. Default: seeded numbers", arguments.inputs)
              .needs("MODEL"),
          functionOption(options.model.function).needs("MODEL"),
          shapeOption(options.model.shapes).needs("MODEL"),
          routeOption(options.route),
          targetOption("The chip to compare with. Default: this machine's", options.target),
          onlyOption(options.only),
          number("--pause", "SECONDS", "The wait after a failed compile. Default: 15", 0, 3600,
                 arguments.pauseSeconds),
          number("--timeout", "SECONDS", "The limit on each probe. Default: 120, or 3600 for MODEL",
                 1, 86400, arguments.timeoutSeconds),
          flag(doctorChildFlag, "", arguments.isChild)};
}

void run(const DoctorArguments& arguments) {
  if (arguments.isChild) {
    const std::string request(std::istreambuf_iterator<char>(std::cin), {});
    return print(tools::answerDoctor(request));
  }
  const auto isForModel = [](const std::string& name) { return name.starts_with("model"); };
  if (arguments.model.empty() && std::ranges::any_of(arguments.options.only, isForModel)) {
    throw UsageError("--only: the probes of a model need MODEL");
  }
  const bool isJson = arguments.format == Format::json;
  tools::Progress progress;
  tools::DoctorOptions options = arguments.options;
  options.onText = [&](std::string_view text) {
    if (!isJson) print(text);
    // The probes take minutes, so the text is shown as progress beside the JSON.
    if (isJson && tools::showsProgress()) printAside(text);
    progress.show("Probing");
  };
  options.model.path = arguments.model;
  options.model.inputs = arguments.inputs;
  static char inThisProgram = 0;
  options.child = {llvm::sys::fs::getMainExecutable("milane", &inThisProgram), "doctor",
                   doctorChildFlag};
  if (arguments.pauseSeconds) options.pause = std::chrono::seconds(*arguments.pauseSeconds);
  if (arguments.timeoutSeconds) options.timeLimit = std::chrono::seconds(*arguments.timeoutSeconds);
  progress.show("Looking for the Neural Engine");
  const tools::Checkup checkup = tools::doctor(options);
  if (isJson) print(checkup.json);
  if (!checkup.problem) return;
  Diagnostic error;
  error.code = "no-device";
  error.message = "cannot run on the Neural Engine: " + *checkup.problem;
  throw DeviceError({error});
}

}  // namespace

const Command doctorCommand{
    "doctor", "Test this machine's Neural Engine, or a model on it",
    "Reports the chip, the system and the routes. Then probes the basic path, the chip's bits\n"
    "and times, Core ML and the disputed rules, each in a process of its own. With MODEL, it\n"
    "probes that model instead. The JSON holds no user or host name, no path, and none of a\n"
    "model's weights or values.\n\n"
    "Example:\n  milane doctor --format json > report.json\n"
    "  milane doctor encoder.mlpackage --inputs in.npz",
    start<DoctorArguments, optionsOf, run>};

}  // namespace milane::cli
