// Running an examination in another process, so that a crash or a hang costs only its own result.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "tools/doctor/examinations.h"

namespace milane::probing {

/// Starts `command`, which is to call `tools::answerDoctor`, and kills it after `limit`, unless
/// that is 0. Call it on the main thread, which gets the alarm.
Outcome examineInChild(const std::vector<std::string>& command, const std::string& name,
                       const Setting& setting, std::chrono::seconds limit);

}  // namespace milane::probing
