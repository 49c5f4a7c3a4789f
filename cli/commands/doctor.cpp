#include "tools/doctor/doctor.h"

#include "commands.h"
#include "progress.h"
#include "terminal.h"

namespace milane::cli {
namespace {

struct DoctorArguments {
  Format format = Format::text;
  Route route = Route::automatic;
  std::optional<int> pauseSeconds;
};

Options optionsOf(DoctorArguments& arguments) {
  return {textOrJsonOption("text (the default), or json to attach to a bug", arguments.format),
          routeOption(arguments.route),
          number("--pause", "SECONDS", "The wait after a failed compile. Default: 15", 0, 3600,
                 arguments.pauseSeconds)};
}

void run(const DoctorArguments& arguments) {
  const bool isJson = arguments.format == Format::json;
  Progress progress;
  const auto showText = [&](std::string_view text) {
    if (!isJson) print(text);
    // The probes take minutes, so the text is shown as progress beside the JSON.
    if (isJson && showsProgress()) printAside(text);
    progress.show("Probing");
  };
  tools::DoctorOptions options{.route = arguments.route, .onText = showText};
  if (arguments.pauseSeconds) options.pause = std::chrono::seconds(*arguments.pauseSeconds);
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
    "doctor", "Test this machine's Neural Engine with known answers",
    "Reports the chip, the system and the routes. Then probes the basic path, each interleave\n"
    "factor and the disputed rules. The report holds no user name or home path.\n\n"
    "Example:\n  milane doctor --format json > report.json",
    start<DoctorArguments, optionsOf, run>};

}  // namespace milane::cli
