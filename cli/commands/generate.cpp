#include <fmt/ranges.h>

#include "commands.h"
#include "milane/npz.h"
#include "terminal.h"
#include "text_model.h"
#include "tools/ports.h"
#include "tools/progress.h"

namespace milane::cli {
namespace {

struct GenerateArguments {
  TextArguments text;
  std::string output;
  GenerateOptions options;
  std::optional<int> count, topK, seed;
};

Options optionsOf(GenerateArguments& arguments) {
  GenerateOptions& options = arguments.options;
  return withTextOptions(
      arguments.text,
      {number("--count", "N", "The most new tokens. Default: 20", 1, INT32_MAX, arguments.count),
       real("--temperature", "T",
            "Draw tokens, more boldly the higher it is. Default: 0, the likeliest",
            options.temperature, /*takesZero=*/true),
       number("--top-k", "K", "Draw among the K likeliest", 1, INT32_MAX, arguments.topK)
           .needs("--temperature"),
       real("--top-p", "P", "Draw among the fewest that have this probability", options.topP)
           .needs("--temperature"),
       number("--seed", "N", "Of the draws. Default: 0", 0, INT32_MAX, arguments.seed),
       path("-o,--output", "OUT.npz", "Gets the new `tokens`, and the `logits` of each",
            arguments.output)});
}

void run(const GenerateArguments& arguments) {
  const Tokens prompt = tokensFor(arguments.text);
  tools::Progress progress;
  progress.show("Loading " + arguments.text.model);
  const Model model = openTextModel(arguments.text);
  requireApart(arguments.output, tools::sourcesOf(model));
  requireApart(arguments.output, {arguments.text.inputs});
  LanguageModel text(model, report);
  text.onProgress = [&](std::int64_t done) {
    progress.show(fmt::format("Read {} of {}", done, countOf(std::ssize(prompt), "token")));
  };
  GenerateOptions options = arguments.options;
  options.count = arguments.count.value_or(options.count);
  options.topK = arguments.topK.value_or(0);
  options.seed = arguments.seed.value_or(0);
  std::vector<float> rows;
  std::int64_t made = 0;
  options.onToken = [&](std::int32_t, std::span<const float> logits) {
    if (!arguments.output.empty()) rows.insert(rows.end(), logits.begin(), logits.end());
    progress.show(fmt::format("Made {} of {}", ++made, countOf(options.count, "token")));
    return true;
  };
  const Tokens tokens = text.generate(prompt, options);
  const bool wouldMix = isStandardOutput(arguments.output);
  if (!arguments.output.empty()) {
    saveNpz({{"tokens", Tensor({made}, tokens)},
             {"logits", Tensor({made, std::ssize(rows) / made}, rows)}},
            arguments.output);
  }
  (wouldMix ? printAside : print)(fmt::format("{}\n", fmt::join(tokens, ",")));
}

}  // namespace

const Command generateCommand{
    "generate", "Continue a text with a compiled language model",
    "Prints the new tokens, and stops early after an end token. It has no tokenizer: tokens are\n"
    "numbers.\n\n"
    "Example:\n  milane generate smollm.ane --tokens 504,3575,282,4649,314 --count 10",
    start<GenerateArguments, optionsOf, run>};

}  // namespace milane::cli
