#include "ir/verify/omitted_defaults.h"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "ir/eval/known_values.h"
#include "ir/schema/describe.h"
#include "ir/schema/signature.h"

namespace milane::ir {
namespace {

std::string elementsText(const Tensor& value) {
  constexpr std::size_t mostShown = 16;
  const std::vector<double> elements = value.values<double>();
  std::vector<std::string> texts;
  for (const double element : std::span(elements).first(std::min(elements.size(), mostShown))) {
    texts.push_back(value.dtype() == boolean ? fmt::format("{}", element != 0)
                                             : fmt::format("{}", element));
  }
  if (elements.size() > mostShown) texts.emplace_back("...");
  return fmt::format("{}", fmt::join(texts, ", "));
}

std::string adviceFor(const Call& call, const Param& param, Version version) {
  const Tensor& value = call.tensor(param.name);
  const std::size_t rank = value.shape().size();
  const std::string type =
      rank == 0 && version != Version::v1_0
          ? fmt::format("{}", value.dtype())
          : fmt::format("tensor<{}, {}>", value.dtype(), intsText(value.shape()));
  if (rank > 1) {
    return fmt::format("add '{}', a {}: {}", param.name, type, describeDefault(param));
  }
  // A plain default is shown as it is declared, which is shorter than its rounded value.
  const std::string text = std::holds_alternative<Setting>(param.fallback) ? describeDefault(param)
                           : rank == 0                                     ? elementsText(value)
                                       : "[" + elementsText(value) + "]";
  return fmt::format("add {} = {}({})", param.name, type, text);
}

class DefaultFinder {
 public:
  DefaultFinder(Version version, Diagnostics& diagnostics)
      : version_(version), diagnostics_(diagnostics) {}

  void visit(const Operation& op) {
    if (!op.def()) return;
    for (const Param& param : op.def()->params) {
      if (!param.hasDefault() || op.operand(param.name)) continue;
      const std::pair key(op.def()->name, param.name);
      if (reported_.contains(key)) continue;
      const std::optional<std::string> advice = adviceIfSound(op, param);
      if (!advice) return;
      reported_.insert(key);
      diagnostics_
          .warning(op.location, Code::missingArgument,
                   "{}: '{}' is left out, and Apple's ANE compiler does not fill in defaults",
                   op.name(), param.name)
          .fix = *advice;
    }
  }

 private:
  std::optional<std::string> adviceIfSound(const Operation& op, const Param& param) {
    for (const Operand& operand : op.operands()) {
      if (!operand.value()) return std::nullopt;
    }
    try {
      Call call(op, values_);
      checkSignature(call);
      call.infer();
      return adviceFor(call, param, version_);
    } catch (const NotKnown&) {
      return fmt::format("add '{}', whose default is {}", param.name, describeDefault(param));
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  Version version_;
  Diagnostics& diagnostics_;
  KnownValues values_;
  std::set<std::pair<std::string_view, std::string_view>> reported_;
};

}  // namespace

void warnOfOmittedDefaults(Module& module, Diagnostics& diagnostics) {
  for (const auto& function : module.functions) {
    DefaultFinder finder(module.version, diagnostics);
    function->body.walk([&](Operation& op) { finder.visit(op); });
  }
}

}  // namespace milane::ir
