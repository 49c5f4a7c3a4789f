#include "text_model.h"

#include <llvm/ADT/StringRef.h>

#include "shared_options.h"
#include "terminal.h"
#include "tools/ports.h"

namespace milane::cli {

Options withTextOptions(TextArguments& arguments, const Options& others) {
  const auto addToken = [&](const std::string& word) {
    if (llvm::StringRef(word).trim().getAsInteger(10, arguments.tokens.emplace_back())) {
      throw UsageError("expected the number of a token, but found '" + word + "'");
    }
  };
  Options options{
      path("DIR", "", "What `milane compile` made of a checkpoint", arguments.model).required(),
      Option{"--tokens", "N,N,...", "The numbers that the model's tokenizer gives", addToken,
             Option::Count::list}
          .excludes("--inputs"),
      path("--inputs", "IN.npz", "Holds them as the array `tokens`", arguments.inputs),
      deviceOption(arguments.options.device), routeOption(arguments.options.route)};
  options.insert(options.end(), others.begin(), others.end());
  return options;
}

Tokens tokensFor(const TextArguments& arguments) {
  if (!arguments.tokens.empty()) return arguments.tokens;
  if (arguments.inputs.empty()) throw UsageError("give --tokens or --inputs");
  return tokensOf(
      tools::loadInputs(std::vector<Port>{{"tokens", int32, {}}}, arguments.inputs, report));
}

Model openTextModel(const TextArguments& arguments) {
  ModelOptions options = arguments.options;
  options.onWarning = report;
  const Model model = Model::open(arguments.model, options);
  printAside(fmt::format("Running on {}{}\n", model.device() == Device::ane ? "ane: " : "",
                         model.deviceDescription()));
  return model;
}

}  // namespace milane::cli
