#include "tools/explain.h"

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
