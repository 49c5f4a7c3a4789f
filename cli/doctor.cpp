#include "milane/doctor.h"

#include <cstdio>

#include "commands.h"
#include "terminal.h"

namespace milane::cli {

void doctorCommand(const DoctorArguments& arguments) {
  const bool isJson = arguments.format == Format::json;
  // The probes take minutes, so the text is shown as progress beside the JSON.
  const auto showProgress = [](std::string_view text) {
    std::fwrite(text.data(), 1, text.size(), stderr);
  };
  DoctorOptions options{.route = arguments.route, .onText = isJson ? +showProgress : print};
  if (arguments.pauseSeconds) options.pause = std::chrono::seconds(*arguments.pauseSeconds);
  const Checkup checkup = doctor(options);
  if (isJson) print(checkup.json);
  if (!checkup.problem) return;
  Diagnostic error;
  error.code = "no-device";
  error.message = "cannot run on the Neural Engine: " + *checkup.problem;
  throw DeviceError({error});
}

}  // namespace milane::cli
