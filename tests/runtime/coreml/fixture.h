// What the tests of the Core ML route share. They run against the test double.
#pragma once

#include <string>
#include <string_view>

#include "../ane/fixture.h"
#include "ir/ports.h"
#include "milane/read.h"
#include "runtime/coreml/predictor.h"

namespace milane::coreml {

using ane::deviceFailure;
using ane::namesIn;
using ane::programOf;
using ane::ramp;
using test::aneCount;
using test::injectAneFaults;

inline const char* const doubling = R"(
  func main<ios18>(tensor<fp16, [2, 3]> x) { tensor<fp16, [2, 3]> y = add(x = x, y = x); } -> (y);
)";

inline const char* const accumulating = R"(
  func main<ios18>(state<tensor<fp16, [2, 3]>> sum, tensor<fp16, [2, 3]> x) {
    tensor<fp16, [2, 3]> before = read_state(input = sum);
    tensor<fp16, [2, 3]> y = add(x = before, y = x);
    write_state(input = sum, data = y);
  } -> (y);
)";

inline const char* const twoFunctions = R"(
  func square<ios18>(tensor<fp16, [2, 3]> x) { tensor<fp16, [2, 3]> y = mul(x = x, y = x); } -> (y);
  func main<ios18>(tensor<fp16, [2, 3]> x) { tensor<fp16, [2, 3]> y = add(x = x, y = x); } -> (y);
)";

/// A program and its package.
struct Packaged {
  explicit Packaged(std::string_view functions) : program(parse(programOf(functions))) {}

  LoadedFunction load(const std::string& name = "main") const {
    const ir::Function& function = program.module().function(name);
    return {package, name, ir::inputPorts(function), ir::outputPorts(function)};
  }

  Program program;
  Package package{program, Location::inFile("step.mil")};
};

/// The `y` for an `x` of 1 to 6.
inline Tensor answerOf(Predictor& predictor) {
  return predictor.run({{"x", ramp({2, 3})}}).at("y");
}

inline Tensor answerOf(const LoadedFunction& function) {
  Predictor predictor(function);
  return answerOf(predictor);
}

/// Fails if it leaves anything in the temporary folder.
class CoreMl : public test::AneDoubleTest {
 protected:
  ~CoreMl() override { EXPECT_EQ(namesIn(temporary_.path()), std::vector<std::string>()); }

  const Tensor doubled = ramp({2, 3}, 2);
  test::Scratch scratch;

 private:
  test::Scratch temporary_;
  test::ScopedVariable temporaryFolder_{"TMPDIR", temporary_.path().string()};
};

}  // namespace milane::coreml
