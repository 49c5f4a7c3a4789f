#include <fmt/format.h>

#include "commands.h"
#include "terminal.h"
#include "text_model.h"
#include "tools/progress.h"

namespace milane::cli {
namespace {

Options optionsOf(TextArguments& arguments) { return withTextOptions(arguments, {}); }

void run(const TextArguments& arguments) {
  const Tokens tokens = tokensFor(arguments);
  const std::string length = countOf(std::ssize(tokens), "token");
  tools::Progress progress;
  progress.show("Loading " + arguments.model);
  LanguageModel text(openTextModel(arguments), report);
  text.onProgress = [&](std::int64_t done) {
    progress.show(fmt::format("Read {} of {}", done, length));
  };
  print(fmt::format("Perplexity of {}: {:.4f}\n", length, text.perplexity(tokens)));
}

}  // namespace

const Command perplexityCommand{
    "perplexity", "Measure how well a compiled language model predicts a text",
    "Each token but the first is predicted from all before it, so the text must fit the context,\n"
    "unless the cache slides.\n\n"
    "Example:\n  milane perplexity smollm.ane --inputs text.npz --device sim",
    start<TextArguments, optionsOf, run>};

}  // namespace milane::cli
