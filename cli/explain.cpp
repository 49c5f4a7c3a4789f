#include <fmt/format.h>

#include "commands.h"
#include "milane/check.h"
#include "terminal.h"

namespace milane::cli {
namespace {

/// `text` after `label`, wrapped to a terminal's usual width with a hanging indent.
std::string paragraph(std::string_view label, std::string_view text) {
  constexpr std::size_t indent = 12;
  constexpr std::size_t width = 80;
  std::string lines;
  while (!text.empty()) {
    std::size_t end = text.size() <= width - indent ? text.size() : text.rfind(' ', width - indent);
    end = std::min(end, text.size());
    lines += fmt::format("{:{}}{}\n", lines.empty() ? label : "", indent, text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

Explanation explanationOf(const std::string& code) {
  try {
    return explain(code);
  } catch (const Error& error) {
    const Diagnostic& problem = error.diagnostics().front();
    throw UsageError(problem.message + (problem.fix.empty() ? "" : "; " + problem.fix));
  }
}

}  // namespace

void explainCommand(const std::string& code) {
  const Explanation explanation = explanationOf(code);
  print(paragraph("Code:", code) + paragraph("Meaning:", explanation.meaning) +
        paragraph("Chips:", explanation.chips) + paragraph("Limit:", explanation.limits) +
        paragraph("Confidence:", explanation.confidence) +
        paragraph("Evidence:", explanation.evidence) + paragraph("Cure:", explanation.cure));
}

}  // namespace milane::cli
