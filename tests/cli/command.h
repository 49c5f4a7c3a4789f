// Runs the built command as a user does.
#pragma once

#include "harness/checks.h"
#include "harness/scratch.h"
#include "milane/npz.h"

namespace milane::test {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

inline constexpr std::string_view canonical = R"(program(1.3)
{
    func main<ios18>(tensor<fp32, [1, 2]> x) {
            tensor<fp32, [1, 2]> unused = relu(x = x);
            tensor<fp32, [1, 2]> y = add(x = x, y = x);
        } -> (y);
})";

struct Outcome {
  int status = -1;
  std::string out, err;

  /// The status is `expected`, and `words` are on standard output if that is 0, else on standard
  /// error.
  testing::AssertionResult is(int expected, std::string_view words = {}) const {
    const bool says = (expected == 0 ? out : err).find(words) != std::string::npos;
    return testing::AssertionResult(status == expected && says) << status << "\n" << out << err;
  }
};

class Command : public testing::Test {
 protected:
  /// `environment` is all that the command gets, apart from the sanitizers' settings.
  Outcome milane(Words words, Words environment = {}) const;

  std::string variant(std::string_view from, std::string_view to) const {
    return scratch.write("variant.mil",
                         std::string(canonical).replace(canonical.find(from), from.size(), to));
  }

  std::string archive(const Tensors& tensors) const {
    saveNpz(tensors, scratch / "in.npz");
    return scratch / "in.npz";
  }

  Scratch scratch;
  const std::string model = scratch.write("a model/model.mil", canonical).parent_path();
  std::string input = "/dev/null";
  const std::string output = scratch / "output";
  const std::string results = scratch / "out.npz";
  const Tensor x{{1, 2}, std::vector{1.5, -2.0}};
  const Tensors doubled{{"y", Tensor({1, 2}, std::vector{3.0F, -4.0F})}};
  const Words noAne{"MILANE_ANE_LIBRARY=" + (scratch / "absent.so").string()};
};

}  // namespace milane::test
