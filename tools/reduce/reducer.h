// Shrinks a program while something about it stays true.
#pragma once

#include <functional>

#include "milane/program.h"

namespace milane::tools {

/// The smallest program that it finds for which `holds` is true, as it must be for `program`.
/// `holds` sees only valid programs, and each time that it is true they are smaller than before.
Program reduce(const Program& program, const std::function<bool(const Program&)>& holds);

}  // namespace milane::tools
