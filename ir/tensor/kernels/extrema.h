// The larger and the smaller of two numbers. Unlike std::max and std::min, they never drop a NaN.
#pragma once

#include <cmath>

namespace milane::ir {

struct Maximum {
  template <class Number>
  Number operator()(Number x, Number y) const {
    return x > y || std::isnan(x) ? x : y;
  }
};

struct Minimum {
  template <class Number>
  Number operator()(Number x, Number y) const {
    return x < y || std::isnan(x) ? x : y;
  }
};

}  // namespace milane::ir
