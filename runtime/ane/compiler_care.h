// Sparing Apple's compiler service, which the whole machine shares.
#pragma once

#include <string>

#include "runtime/ane/route_model.h"
#include "support/location.h"

namespace milane::ane {

/// Has the daemon compile `model`, unless another thread is doing so for the same `key`.
///
/// A failed compile restarts the service, and a burst of them stalls it. So no compile starts
/// within 15 seconds of a failure in any process that shares milane's cache, and only a crash, a
/// passing failure or an unknown error gets a second attempt.
///
/// By some reports a process may compile only about 119 programs, after which compiles fail with no
/// reason and the process then crashes. Others compile far more. So milane sets no limit, but from
/// the 100th compile on, one such failure ends compiling for this process.
///
/// Throws DeviceError, or CompilerRefusal.
void compileWithCare(const TimedModel& model, const std::string& key, const Location& location);

/// For tests: as if this process had compiled nothing yet.
void forgetCompiles();

}  // namespace milane::ane
