// The doctor's probes of the user's own model. Their details and figures hold nothing of its
// weights, values, metadata or file name.
#pragma once

#include <vector>

#include "tools/doctor/examinations.h"

namespace milane::probing {

/// `given` with absolute paths, and with the shapes of its inputs if it names none. Reads no
/// weights and calls nothing of Apple's. Throws Error if the model or its inputs cannot be read, or
/// do not fit each other.
tools::DoctorModel checkedModel(const tools::DoctorModel& given, const WarningHandler& onWarning);

/// They leave what they make in the setting's scratch folder, for those that follow.
std::vector<Examination> modelExaminations();

}  // namespace milane::probing
