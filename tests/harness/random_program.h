// Random well-typed programs, with inputs on which rounding cannot change their results much.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include <gtest/gtest.h>

#include "milane/program.h"
#include "milane/tensor.h"

namespace milane::test {

struct RandomProgram {
  /// Verified, with 5 to 40 ops besides constants. Its text holds all its data.
  Program program;
  Tensors inputs{};
  /// What the interpreter gives for `inputs`.
  Tensors outputs{};
  /// How far computing in fp16 may move an element of each output. See random/conditioning.h.
  std::map<std::string, double> tolerances{};
  /// No value in it is fp16.
  bool isAllFp32 = false;

  /// `actual` is `outputs`, but for rounding to `precision` or to the program's own types.
  testing::AssertionResult accepts(const Tensors& actual, DType precision) const;
  /// The text and the inputs.
  std::string describe() const;
};

/// The same seed gives the same program.
RandomProgram randomProgram(std::uint64_t seed);

}  // namespace milane::test
