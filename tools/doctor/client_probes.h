// Probes that call `_ANEClient` themselves, whatever route the others take: several functions in
// one program, chaining, and `_ANEVirtualClient`.
#pragma once

#include <vector>

#include "tools/doctor/examinations.h"

namespace milane::probing {

std::vector<Examination> clientExaminations();

}  // namespace milane::probing
