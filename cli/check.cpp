#include <algorithm>
#include <cstdio>

#include <fmt/format.h>

#include "commands.h"
#include "milane/read.h"
#include "milane/report.h"
#include "model_text.h"
#include "terminal.h"

namespace milane::cli {
namespace {

std::vector<Diagnostic> diagnose(const std::string& model, Checks checks) {
  std::vector<Diagnostic> warnings;
  try {
    readModel(model, {.checks = checks,
                      .onWarning = [&](const Diagnostic& warning) { warnings.push_back(warning); },
                      .warnOfOmittedDefaults = true});
  } catch (const Error& error) {
    return error.diagnostics();
  }
  return warnings;
}

std::string countOf(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void summarise(const CheckArguments& arguments, std::size_t errors, std::size_t warnings,
               std::size_t failedModels) {
  const std::size_t models = arguments.models.size();
  if (failedModels == 0) {
    return print(fmt::format(
        "No errors in {}{}{}.{}\n",
        arguments.noWeights ? "syntax, names or types" : "syntax, names, types or weights",
        models > 1 ? " in " + countOf(models, "model") : "",
        warnings > 0 ? "; " + countOf(warnings, "warning") : "",
        arguments.noWeights ? " Weights were not read." : ""));
  }
  std::string text = countOf(errors, "error");
  if (warnings > 0) text += " and " + countOf(warnings, "warning");
  if (warnings > 0 && arguments.denyWarnings) text += ", denied by --deny-warnings";
  if (models > 1) text += fmt::format("; {} of {} models failed", failedModels, models);
  std::fputs((text + ".\n").c_str(), stderr);
}

}  // namespace

void checkCommand(const CheckArguments& arguments) {
  std::vector<Diagnostic> all;
  std::size_t failedModels = 0;
  for (const std::string& model : arguments.models) {
    bool hasFailed = false;
    for (Diagnostic& diagnostic :
         diagnose(model, arguments.noWeights ? Checks::types : Checks::weights)) {
      hasFailed |= diagnostic.severity == Severity::error || arguments.denyWarnings;
      if (arguments.format == Format::text) report(diagnostic);
      all.push_back(std::move(diagnostic));
    }
    failedModels += hasFailed;
  }

  if (arguments.format == Format::text) {
    const std::size_t errors = std::ranges::count(all, Severity::error, &Diagnostic::severity);
    summarise(arguments, errors, all.size() - errors, failedModels);
  } else {
    print(arguments.format == Format::json ? toJson(all) : toSarif(all));
  }
  if (failedModels > 0) throw AlreadyReported{};
}

}  // namespace milane::cli
