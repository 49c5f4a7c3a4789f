#include "milane/doctor.h"

#include "commands.h"
#include "progress.h"
#include "terminal.h"

namespace milane::cli {

void doctorCommand(const DoctorArguments& arguments) {
  const bool isJson = arguments.format == Format::json;
  Progress progress;
  const auto showText = [&](std::string_view text) {
    if (!isJson) print(text);
    // The probes take minutes, so the text is shown as progress beside the JSON.
    if (isJson && showsProgress()) printAside(text);
    progress.show("Probing");
  };
  DoctorOptions options{.route = arguments.route, .onText = showText};
  if (arguments.pauseSeconds) options.pause = std::chrono::seconds(*arguments.pauseSeconds);
  progress.show("Looking for the Neural Engine");
  const Checkup checkup = doctor(options);
  if (isJson) print(checkup.json);
  if (!checkup.problem) return;
  Diagnostic error;
  error.code = "no-device";
  error.message = "cannot run on the Neural Engine: " + *checkup.problem;
  throw DeviceError({error});
}

}  // namespace milane::cli
