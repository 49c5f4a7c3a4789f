#include "tools/explain.h"

#include <fmt/format.h>

#include "commands.h"
#include "terminal.h"

namespace milane::cli {
namespace {

struct ExplainArguments {
  std::string code;
};

Options optionsOf(ExplainArguments& arguments) {
  return {text("CODE", "", "What a diagnostic has in square brackets", arguments.code).required()};
}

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

tools::Explanation explanationOf(const std::string& code) {
  try {
    return tools::explain(code);
  } catch (const Error& error) {
    failUsage(error);
  }
}

void run(const ExplainArguments& arguments) {
  const std::string& code = arguments.code;
  const tools::Explanation explanation = explanationOf(code);
  print(paragraph("Code:", code) + paragraph("Meaning:", explanation.meaning) +
        paragraph("Chips:", explanation.chips) + paragraph("Limit:", explanation.limits) +
        paragraph("Confidence:", explanation.confidence) +
        paragraph("Evidence:", explanation.evidence) + paragraph("Cure:", explanation.cure));
}

}  // namespace

const Command explainCommand{
    "explain", "Say what a diagnostic's code means",
    "For a rule about the Neural Engine, also gives the chips, the evidence and the cure.\n\n"
    "Example:\n  milane explain ane-kernel-width",
    start<ExplainArguments, optionsOf, run>};

}  // namespace milane::cli
