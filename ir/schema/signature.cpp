#include "ir/schema/signature.h"

#include <algorithm>

#include "ir/eval/known_values.h"
#include "ir/operation.h"
#include "ir/schema/op_table.h"

namespace milane::ir {
namespace {

std::string_view describe(TypeKind kind) {
  constexpr std::string_view names[] = {"a tensor", "a state", "a tensor_buffer", "a pixel_buffer",
                                        "a list",   "a dict",  "a tuple"};
  return names[static_cast<int>(kind)];
}

std::string describeRank(const Param& param) {
  if (param.maxRank == 0) return "be a scalar";
  if (param.minRank == param.maxRank) return fmt::format("have rank {}", param.minRank);
  if (param.maxRank == limits::rank) return fmt::format("have rank {} or more", param.minRank);
  return fmt::format("have rank {} to {}", param.minRank, param.maxRank);
}

std::optional<Diagnostic> wrongChoice(const Call& call, const Param& param) {
  if (param.choices.empty() || call.count(param.name) == 0 || !call.isKnown(param.name)) return {};
  const std::string_view given = call.text(param.name);
  if (std::ranges::count(param.choices, given) > 0) return {};
  Diagnostic error = call.error(
      param.name, Code::argumentValue,
      fmt::format("'{}' must be {}, but is \"{}\"", param.name, listOf(param.choices), given));
  error.fix = didYouMean(given, param.choices);
  return error;
}

/// How to make `value` one of `dtype`, as the text of a fix.
std::string conversion(const Value& value, DType dtype) {
  if (value.producer(Op::const_)) return fmt::format("write the constant as {}", dtype);
  if (!value.type.isTensor() || dtype == DType::string) return {};
  return fmt::format("convert it with cast(dtype = string(\"{}\"), x = {})", dtype,
                     value.name.empty() ? "..." : value.name);
}

class SignatureChecker {
 public:
  explicit SignatureChecker(const Call& call) : call_(call), op_(call.op()), def_(call.def()) {}

  void run() {
    for (const Operand& operand : op_.operands()) {
      if (!def_.param(operand.param)) reportUnknown(operand);
    }
    for (const Param& param : def_.params) checkParam(param);
    if (std::cmp_not_equal(op_.blockCount(), def_.blockCount)) {
      report(op_.location, Code::badBlock, "takes {}, but has {}",
             countOf(def_.blockCount, "block"), op_.blockCount());
    }
    if (problems_.errorCount() > 0) problems_.flush({});
  }

 private:
  template <class... Args>
  Diagnostic& report(const Location& location, Code code, fmt::format_string<Args...> format,
                     Args&&... args) {
    return problems_.error(location.orElse(op_.location), code, "{}: {}", op_.name(),
                           fmt::format(format, std::forward<Args>(args)...));
  }

  /// The first later definition of the op that satisfies `accepts`, as the text of a fix.
  template <class Accepts>
  std::string laterOpset(Accepts accepts) const {
    for (const OpDef* later : OpTable::get().versions(def_.kind)) {
      if (later->since > def_.since && accepts(*later)) {
        return fmt::format("{} allows this from {} on", def_.name, nameOf(later->since));
      }
    }
    return {};
  }

  void reportUnknown(const Operand& operand) {
    if (std::ranges::count(excused_, operand.param) > 0) return;
    excused_.emplace_back(operand.param);
    std::vector<std::string_view> all;
    std::vector<std::string_view> absent;
    for (const Param& param : def_.params) {
      all.push_back(param.name);
      if (call_.count(param.name) == 0) absent.push_back(param.name);
    }
    std::string& fix = report(operand.location, Code::unknownParameter,
                              "there is no parameter '{}'", operand.param)
                           .fix;
    fix = laterOpset([&](const OpDef& later) { return later.param(operand.param) != nullptr; });
    if (!fix.empty()) return;
    const auto lacking = std::ranges::find_if(
        absent, [&](std::string_view name) { return def_.param(name)->isRequired; });
    if (const auto meant = nearest(operand.param, absent)) {
      excused_.push_back(*meant);
      fix = didYouMean(operand.param, absent);
    } else {
      // A wrong name and a missing one are most likely a single mistake.
      if (lacking != absent.end()) excused_.push_back(*lacking);
      fix = all.empty() ? "it takes no arguments" : "it takes " + listOf(all, "and");
    }
  }

  void checkParam(const Param& param) {
    const int64_t count = call_.count(param.name);
    if (count == 0 && param.isRequired && std::ranges::count(excused_, param.name) == 0) {
      report({}, Code::missingArgument, "the argument '{}' is missing", param.name);
    }
    int64_t index = 0;
    for (const Operand& operand : op_.operands()) {
      if (operand.param != param.name) continue;
      if (index > 0 && !param.isVariadic) {
        report(operand.location, Code::argumentType, "'{}' takes one value, but has {}", param.name,
               count);
        return;
      }
      if (!checkArgument(param, operand, call_.type(param.name, index++))) return;
    }
    if (auto error = wrongChoice(call_, param)) problems_.add(std::move(*error));
  }

  bool checkArgument(const Param& param, const Operand& operand, const Type& type) {
    const Location& at = operand.location;
    if (param.kind && type.kind() != *param.kind) {
      report(at, Code::argumentType, "'{}' must be {}, but is {}", param.name,
             describe(*param.kind), type);
    } else if (!def_.dtypesOf(param).contains(type.dtype)) {
      const std::vector<std::string_view> allowed = def_.dtypesOf(param).names();
      const std::string later = laterOpset([&](const OpDef& def) {
        const Param* same = def.param(param.name);
        return same && def.dtypesOf(*same).contains(type.dtype);
      });
      report(at, Code::argumentType, "'{}' must be {}, but is {}", param.name, listOf(allowed),
             type.dtype)
          .fix = later.empty() && allowed.size() == 1
                     ? conversion(*operand.value(), *parseDType(allowed.front()))
                     : later;
    } else if (type.rank() < param.minRank || type.rank() > param.maxRank) {
      report(at, Code::shapeMismatch, "'{}' must {}, but has shape {}", param.name,
             describeRank(param), shapeText(type.shape));
    } else if (param.isConstant && !isFixedBeforeRun(*operand.value()) &&
               !call_.isKnown(param.name)) {
      report(at, Code::notConstant, "'{}' must be a constant, but depends on what the run brings",
             param.name)
          .fix = laterOpset([&](const OpDef& later) {
        return later.param(param.name) && !later.param(param.name)->isConstant;
      });
    } else {
      return bindVariable(param, operand, type.dtype);
    }
    return false;
  }

  bool bindVariable(const Param& param, const Operand& operand, DType dtype) {
    if (!param.domain.variable) return true;
    Binding& binding = bindings_[*param.domain.variable];
    if (!binding.param) binding = {&param, dtype};
    if (binding.dtype == dtype) return true;
    const std::string problem =
        binding.param == &param
            ? fmt::format("'{}' holds both {} and {}", param.name, binding.dtype, dtype)
            : fmt::format("'{}' is {} but '{}' is {}", param.name, dtype, binding.param->name,
                          binding.dtype);
    report(operand.location, Code::argumentType, "{}; they must have one element type", problem)
        .fix = conversion(*operand.value(), binding.dtype);
    return false;
  }

  struct Binding {
    const Param* param = nullptr;
    DType dtype = fp32;
  };

  const Call& call_;
  const Operation& op_;
  const OpDef& def_;
  std::array<Binding, 4> bindings_;
  std::vector<std::string_view> excused_;  // Names whose mistake is already reported.
  Diagnostics problems_;
};

}  // namespace

void checkSignature(const Call& call) { SignatureChecker(call).run(); }

Types checkedResultTypes(const Operation& op) {
  StaticCall call(op);
  checkSignature(call);
  return call.infer();
}

void checkChoices(const Call& call) {
  for (const Param& param : call.def().params) {
    if (auto error = wrongChoice(call, param)) fail(std::move(*error));
  }
}

}  // namespace milane::ir
