#include "harness/checks.h"

#include <cmath>

#include <fmt/ranges.h>

#include "ir/tensor/elements.h"
#include "ir/type.h"

namespace milane {

void PrintTo(const Tensor& tensor, std::ostream* out) {  // NOLINT(readability-identifier-naming)
  *out << ir::Type::of(tensor).text();
  if (tensor.dtype() == DType::string) {
    *out << fmt::format("{}", ir::stringsOf(tensor));
  } else if (tensor.size() <= 64) {
    *out << fmt::format("({:.7g})", fmt::join(tensor.values<double>(), ", "));
  }
}

namespace test {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;
using testing::PrintToString;

AssertionResult isClose(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual == expected) return AssertionSuccess();
  AssertionResult failure = AssertionFailure() << "got " << PrintToString(actual) << "\nnot "
                                               << PrintToString(expected);
  if (ir::Type::of(actual) != ir::Type::of(expected) || !ir::isFloat(actual.dtype()))
    return failure;
  const ir::Elements<double> have(actual);
  const ir::Elements<double> want(expected);
  for (int64_t i = 0; i < have.size(); ++i) {
    if (have[i] == want[i] || (std::isnan(have[i]) && std::isnan(want[i]))) continue;
    if (std::isfinite(want[i]) &&
        std::abs(have[i] - want[i]) <= tolerance * (1 + std::abs(want[i]))) {
      continue;
    }
    return failure << "\nelement " << i << " is " << have[i] << ", not " << want[i];
  }
  return AssertionSuccess();
}

AssertionResult areClose(const Tensors& actual, const Tensors& expected, double tolerance) {
  for (const auto& [name, tensor] : expected) {
    if (!actual.contains(name)) return AssertionFailure() << "there is no '" << name << "'";
    if (AssertionResult close = isClose(actual.at(name), tensor, tolerance); !close) {
      return close << "\nin '" << name << "'";
    }
  }
  if (actual.size() == expected.size()) return AssertionSuccess();
  return AssertionFailure() << "there are " << actual.size() << " tensors, not " << expected.size();
}

AssertionResult failsWith(const std::function<void()>& action, std::string_view code,
                          std::string_view words) {
  try {
    action();
  } catch (const Error& error) {
    const auto first =
        std::ranges::find(error.diagnostics(), Severity::error, &Diagnostic::severity);
    if (first->code == code && std::string_view(error.what()).find(words) != std::string::npos) {
      return AssertionSuccess();
    }
    return AssertionFailure() << "expected [" << code << "] with \"" << words << "\", but got:\n"
                              << error.what();
  }
  return AssertionFailure() << "expected [" << code << "], but nothing was thrown";
}

}  // namespace test
}  // namespace milane
