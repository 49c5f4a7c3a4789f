// How big a program is.
#pragma once

#include <cstdint>
#include <string_view>

#include "milane/program.h"

namespace milane {

struct Statistics {
  /// Those of nested blocks too. Constants, plain or compressed, are not counted.
  std::int64_t ops = 0;
  std::int64_t transposes = 0;
  /// Of constants as they are stored, apart from axes, flags and other short ones.
  std::int64_t weightBytes = 0;

  Statistics& operator+=(const Statistics& other);
};

/// Of `function`: by default `main`, else the only one. Reads no weights. Throws Error.
Statistics statistics(const Program& program, std::string_view function = {});

}  // namespace milane
