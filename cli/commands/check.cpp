#include "milane/check.h"

#include <algorithm>

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include "commands.h"
#include "milane/read.h"
#include "model_text.h"
#include "support/printable.h"
#include "terminal.h"
#include "tools/compiled_check.h"
#include "tools/coreml_route.h"
#include "tools/explain.h"
#include "tools/ports.h"
#include "tools/progress.h"
#include "tools/report.h"

namespace milane::cli {
namespace {

struct CheckArguments {
  Words models;
  std::vector<Chip> targets;
  bool noWeights = false;
  bool denyWarnings = false;
  bool isThroughCoreMl = false;
  Format format = Format::text;
};

Options optionsOf(CheckArguments& arguments) {
  Option models = modelsArgument(arguments.models);
  models.help =
      "A .mil file, a model's folder, an .mlpackage or a compiled folder; - is standard input";
  return {models,
          targetsOption("Apply the rules of these chips: m1..m6, a14..a19 or h13..h18",
                        arguments.targets),
          oneOf("--route", "ROUTE",
                "direct (the default), or coreml to list what Core ML would run off the ANE",
                {{"direct", false}, {"coreml", true}}, arguments.isThroughCoreMl)
              .needs("--target"),
          flag("--no-weights", "Check the text alone", arguments.noWeights),
          flag("--deny-warnings", "Fail on a warning too", arguments.denyWarnings),
          oneOf("--format", "FORMAT", "text (the default), or json or sarif on standard output",
                {{"text", Format::text}, {"json", Format::json}, {"sarif", Format::sarif}},
                arguments.format)};
}

/// Of a Core ML model's findings, how many of each cause are shown as text.
constexpr std::size_t shownPerCause = 3;

struct Diagnosis {
  /// Those of the reader have no chips.
  std::vector<Finding> findings{};
  bool isCoreMlModel = false;
};

Diagnosis diagnose(const std::string& model, const CheckArguments& arguments) {
  const bool hasTarget = !arguments.targets.empty();
  Diagnosis diagnosis;
  const auto add = [&](const Diagnostic& diagnostic) {
    diagnosis.findings.push_back({diagnostic, {}});
  };
  try {
    const ReadOptions options{.checks = arguments.noWeights ? Checks::types : Checks::weights,
                              .onWarning = add,
                              .warnsOfDefaults = !hasTarget};
    if (tools::isCompiledFolder(model)) {
      llvm::append_range(diagnosis.findings,
                         tools::checkCompiled(model, options, arguments.targets));
      return diagnosis;
    }
    const Program program = readModel(model, options);
    if (!hasTarget) return diagnosis;
    // The ANE's rules say the same of these, and more gravely.
    std::erase_if(diagnosis.findings, [](const Finding& finding) {
      return finding.diagnostic.code == "shorthand" || finding.diagnostic.code == "unknown-op";
    });
    std::ranges::move(checkForAne(program, arguments.targets),
                      std::back_inserter(diagnosis.findings));
    diagnosis.isCoreMlModel = tools::isFromCoreMl(program);
  } catch (const Error& error) {
    std::ranges::for_each(error.diagnostics(), add);
  }
  return diagnosis;
}

/// The findings that share a code.
struct Cause {
  std::string_view code;
  std::size_t count = 0;
  Severity severity = Severity::warning;
  /// Absent for the reader's diagnostics.
  std::optional<Cure> cure{};

  void add(const Finding& finding) {
    ++count;
    severity = std::max(severity, finding.diagnostic.severity);
    if (finding.chips.empty()) return;
    cure = cure.value_or(finding.cure) == finding.cure ? finding.cure : Cure::sometimes;
  }
};

/// Such a model can have thousands of findings and still work, partly on the CPU.
void reportByCause(const std::string& model, const std::vector<Finding>& findings) {
  std::vector<Cause> causes;
  for (const Finding& finding : findings) {
    auto cause = std::ranges::find(causes, finding.diagnostic.code, &Cause::code);
    if (cause == causes.end()) cause = causes.insert(cause, {finding.diagnostic.code});
    cause->add(finding);
    if (cause->count <= shownPerCause) report(finding.diagnostic);
  }
  if (causes.empty()) return;
  std::ranges::stable_sort(causes, std::greater(), [](const Cause& cause) {
    return std::pair(cause.severity, cause.count);
  });
  std::string text = fmt::format(
      "\n{} is a Core ML model, and Core ML gives the CPU what the ANE refuses.\n"
      "Up to {} findings of each cause are above; --format json has them all. By cause:\n"
      "  {:>7}  {:8}  {:26}  `compile` cures it\n",
      model, shownPerCause, "count", "severity", "code");
  for (const Cause& cause : causes) {
    text += fmt::format("  {:>7}  {:8}  {:26}  {}\n", cause.count,
                        cause.severity == Severity::error ? "error" : "warning", cause.code,
                        cause.cure ? toString(*cause.cure) : "-");
  }
  printAside(text);
}

std::string successText(const CheckArguments& arguments, std::size_t warnings) {
  const std::size_t models = arguments.models.size();
  const std::string scope = models > 1 ? " in " + countOf(models, "model") : "";
  if (arguments.targets.empty()) {
    return fmt::format(
        "No errors in {}{}{}.",
        arguments.noWeights ? "syntax, names or types" : "syntax, names, types or weights", scope,
        warnings > 0 ? "; " + countOf(warnings, "warning") : "");
  }
  std::vector<std::string_view> chips;
  for (const Chip chip : arguments.targets) {
    if (std::ranges::count(chips, toString(chip)) == 0) chips.push_back(toString(chip));
  }
  return fmt::format("Checked for {}: no known problem{}{}.", fmt::join(chips, ", "), scope,
                     warnings > 0 ? ", apart from " + countOf(warnings, "warning") : "");
}

void summarise(const CheckArguments& arguments, std::size_t errors, std::size_t warnings,
               std::size_t failedModels) {
  const std::size_t models = arguments.models.size();
  if (failedModels == 0) {
    return print(successText(arguments, warnings) +
                 (arguments.noWeights ? " Weights were not read.\n" : "\n"));
  }
  std::string text = countOf(errors, "error");
  if (warnings > 0) text += " and " + countOf(warnings, "warning");
  if (warnings > 0 && arguments.denyWarnings) text += ", denied by --deny-warnings";
  if (models > 1) text += fmt::format("; {} of {} models failed", failedModels, models);
  printAside(text + ".\n");
}

tools::RuleDetails detailsOf(const Finding& finding) {
  if (finding.chips.empty()) return {};
  tools::RuleDetails details{tools::explain(finding.diagnostic.code).meaning,
                             std::string(toString(finding.cure))};
  for (const auto& [chip, severity, limit] : finding.chips) {
    details.chips.push_back({std::string(toString(chip)), severity, limit});
  }
  return details;
}

void listCoreMlStretches(const CheckArguments& arguments) {
  if (arguments.format != Format::text || arguments.denyWarnings) {
    throw UsageError(
        "--route coreml gives a report, so it takes neither --format nor --deny-warnings");
  }
  for (const std::string& model : arguments.models) {
    const Program program =
        readModel(model, {.checks = Checks::types, .onWarning = report, .warnsOfDefaults = false});
    if (arguments.models.size() > 1) print(printable(model) + ":\n");
    for (const Chip chip : arguments.targets) print(tools::coreMlRouteText(program, chip));
  }
}

void run(const CheckArguments& arguments) {
  if (arguments.isThroughCoreMl) return listCoreMlStretches(arguments);
  const bool isText = arguments.format == Format::text;
  std::vector<Diagnostic> all;
  std::vector<tools::RuleDetails> details;
  std::size_t failedModels = 0;
  tools::Progress progress;
  std::size_t started = 0;
  for (const std::string& model : arguments.models) {
    if (arguments.models.size() > 1) {
      progress.show(
          fmt::format("Checking {} of {}: {}", ++started, arguments.models.size(), model));
    }
    Diagnosis diagnosis = diagnose(model, arguments);
    if (isText && diagnosis.isCoreMlModel) reportByCause(model, diagnosis.findings);
    bool hasFailed = false;
    for (Finding& finding : diagnosis.findings) {
      hasFailed |= finding.diagnostic.severity == Severity::error || arguments.denyWarnings;
      if (isText && !diagnosis.isCoreMlModel) report(finding.diagnostic);
      if (!isText) details.push_back(detailsOf(finding));
      all.push_back(std::move(finding.diagnostic));
    }
    failedModels += hasFailed;
  }

  if (isText) {
    const std::size_t errors = std::ranges::count(all, Severity::error, &Diagnostic::severity);
    summarise(arguments, errors, all.size() - errors, failedModels);
  } else {
    print(arguments.format == Format::json ? tools::toJson(all, details)
                                           : tools::toSarif(all, details));
  }
  if (failedModels > 0) throw AlreadyReported{};
}

}  // namespace

const Command checkCommand{
    "check", "Report every error in one or more models",
    "Checks syntax, names, types and weight records. With --target, also looks for what\n"
    "Apple's ANE compiler is known to refuse in the text as it stands. A compiled folder's\n"
    "ANE steps are always checked so, by default for the folder's chip.\n\n"
    "Examples:\n  milane check encoder.mlmodelc decoder.mlmodelc\n"
    "  milane check kernel.mil --target m1,m4",
    start<CheckArguments, optionsOf, run>};

}  // namespace milane::cli
