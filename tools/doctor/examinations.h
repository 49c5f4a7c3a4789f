// Everything that the doctor can try, in one form, so that a child process can find each by name.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "tools/doctor/doctor.h"
#include "tools/doctor/outcome.h"

namespace milane::probing {

/// What all the examinations of one checkup share.
struct Setting {
  Route route = Route::client;
  /// The one to simulate, and to estimate for.
  Chip chip = Chip::m1;
  /// It lasts for the whole checkup, so what a killed child leaves there is removed too.
  std::filesystem::path scratch{};
  tools::DoctorModel model{};
};

/// What each verdict means. Where one is empty, no record predicts that verdict.
struct Readings {
  std::string ifAccepted{}, ifRefused{}, ifWrong{};
};

/// Making one is cheap: all the work is in `perform`.
struct Examination {
  /// Stable across releases, so that reports can be compared.
  std::string name;
  std::string question;
  /// What the device does wrong is in the outcome. Throws Error if a file cannot be written.
  std::function<Outcome(const Setting&)> perform;
  Readings readings{};
  /// An earlier examination that must have run to its end, if there is one.
  std::string needs{};
};

struct Group {
  std::string name, title;
  std::vector<Examination> examinations;
};

/// In the order of the report. `basic` is the first, and `model` the last.
std::vector<Group> allGroups();

/// Its detail describes the Neural Engine, or says why there is none.
Examination deviceExamination();

Examination routeExamination(Route route);

/// Any of those above. Throws Error if there is none.
Examination examinationNamed(std::string_view name);

std::string meaningOf(const Readings& readings, Verdict verdict);

}  // namespace milane::probing
