// Finding out what this machine's Neural Engine does, with probes or with the user's model.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "milane/model.h"

namespace milane::tools {

struct DoctorModel {
  /// A compiled folder, or anything that `load` reads. Empty for none.
  std::filesystem::path path{};
  /// An archive, or none. Inputs that it lacks get seeded numbers, and states start as zeros.
  std::filesystem::path inputs{};
  std::string function{};
  /// By default those of `inputs`, else the model's own.
  InputShapes shapes{};
};

struct DoctorOptions {
  Route route = Route::automatic;
  /// The chip to compare with. By default this machine's, or the one that the test double plays
  /// unless it is told otherwise.
  std::optional<Chip> target{};
  DoctorModel model{};
  /// Names of probes and groups. The basic ones always run. With none, a model gets only its own
  /// probes, and with no model all the others run.
  std::vector<std::string> only{};
  /// A command that answers its standard input with `answerDoctor`. It is started for each probe.
  /// With none, the probes run in this process, which a crash then ends.
  std::vector<std::string> child{};
  /// For each child; 0 is no limit. By default two minutes, and an hour with the user's model.
  std::optional<std::chrono::seconds> timeLimit{};
  /// After a program that does not compile or load, since a burst of those can stall Apple's
  /// compiler for the whole machine. By default 15 seconds, and none with the test double.
  std::optional<std::chrono::seconds> pause{};
  /// Gets the report as text for people, in whole lines, as soon as each is known.
  std::function<void(std::string_view)> onText{};
  /// Hears of what is odd in the model or its inputs.
  WarningHandler onWarning{};
};

/// Nothing in it, or in the text, holds the user's name or home folder.
struct Checkup {
  /// Why models cannot run on the Neural Engine here; nothing if the basic probes all passed.
  std::optional<std::string> problem;
  /// The report that docs/doctor.md describes.
  std::string json;
};

/// May take a few minutes. What the device does wrong is reported, not thrown. Throws Error if the
/// model or its inputs cannot be read, or there is no temporary folder to write to.
Checkup doctor(const DoctorOptions& options = {});

/// What `DoctorOptions::only` takes.
std::vector<std::string> doctorProbeNames();

/// The child's side: runs the one probe that `request` asks for, and returns what to print. Throws
/// Error if it is no such request.
std::string answerDoctor(std::string_view request);

}  // namespace milane::tools
