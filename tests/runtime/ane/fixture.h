// What the tests of the ANE device share. They run against the test double.
#pragma once

#include <fmt/format.h>

#include "harness/ane_double.h"
#include "harness/checks.h"
#include "harness/scratch.h"
#include "ir/type.h"
#include "milane/model.h"
#include "runtime/ane/runnable.h"

namespace milane::ane {

using test::aneCount;
using test::failsWith;
using test::injectAneFaults;
using test::ScopedVariable;
using test::seededTensor;

inline std::string programOf(std::string_view functions) {
  return fmt::format("program(1.3)\n{{\n{}}}\n", functions);
}

/// `y = op(x = x, y = x)`, or the same with other arguments.
inline std::string oneOp(const ir::Type& type, std::string_view call = "add(x = x, y = x)") {
  return programOf(fmt::format("func main<ios18>({0} x) {{ {0} y = {1}; }} -> (y);\n", type, call));
}

/// An fp16 tensor of 1, 2, 3, ... times `step`. Every element tells where it belongs.
inline Tensor ramp(const Shape& shape, float step = 1) {
  std::vector<float> values(ir::elementCount(shape));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = step * static_cast<float>(i + 1);
  return Tensor(shape, values).to(fp16);
}

/// The whole message, if `action` throws DeviceError.
inline std::string deviceFailure(const std::function<void()>& action) {
  try {
    action();
  } catch (const DeviceError& error) {
    return error.what();
  }
  return "no DeviceError";
}

inline std::vector<std::string> namesIn(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder))
    names.push_back(path.filename());
  return names;
}

/// What a program of one element makes of 1.
inline float answerOf(const Runnable& program) {
  return program.run({{"x", ramp({1})}}).at("y").to(fp32).values<float>().at(0);
}

#define EXPECT_SAYS(text, words) EXPECT_PRED_FORMAT2(testing::IsSubstring, words, text)

/// Both inputs and both outputs are declared out of the order of their symbols.
inline const char* const crossedPorts = R"(
  func main<ios18>(tensor<fp16, [2, 3]> b, tensor<fp16, [2, 3]> a) {
    tensor<fp16, [2, 3]> y = sub(x = b, y = a);
    tensor<fp16, [2, 3]> y2 = add(x = b, y = a);
  } -> (y, y2);
)";

class Ane : public test::AneDoubleTest {
 protected:
  const std::filesystem::path& folderWith(std::string_view text) const {
    scratch.write("model.mil", text);
    return scratch.path();
  }

  /// A program from `x` to `y`, which are both fp16 of this shape.
  Runnable load(std::string_view text, const Shape& shape) const {
    return {folderWith(text), {{"x", fp16, shape}}, {{"y", fp16, shape}}, route};
  }

  Runnable doubling(const Shape& shape) const { return load(oneOp({fp16, shape}), shape); }

  /// Multiplies its one element by `factor`.
  Runnable scaling(int factor) const {
    return load(oneOp({fp16, {1}}, fmt::format("mul(x = x, y = fp16({}))", factor)), {1});
  }

  test::Scratch scratch;
  Route route = Route::client;
};

/// A test that runs once for each route, and fails if it leaves anything in the temporary folder.
class EitherRoute : public Ane, public testing::WithParamInterface<Route> {
 protected:
  EitherRoute() { route = GetParam(); }
  ~EitherRoute() override { EXPECT_EQ(namesIn(temporary.path()), std::vector<std::string>()); }

  test::Scratch temporary;

 private:
  ScopedVariable temporaryFolder_{"TMPDIR", temporary.path().string()};
};

#define ON_BOTH_ROUTES(Suite)                                                           \
  INSTANTIATE_TEST_SUITE_P(Ane, Suite, testing::Values(Route::client, Route::inMemory), \
                           [](const auto& run) { return run.index == 0 ? "Client" : "InMemory"; })

}  // namespace milane::ane
