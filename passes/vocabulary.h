// Nearly every line of a pass names a part of the IR, so those names are the passes' own.
#pragma once

#include "ir/module.h"

namespace milane::passes {

using namespace ir;

}  // namespace milane::passes
