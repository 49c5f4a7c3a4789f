#include "commands.h"
#include "terminal.h"
#include "tools/picture/picture.h"

namespace milane::cli {
namespace {

struct GraphArguments {
  std::string model;
  std::string output;
  tools::PictureOptions options{.onWarning = report};
  std::optional<int> depth;
};

Options optionsOf(GraphArguments& arguments) {
  return {modelOrCompiledArgument(arguments.model),
          path("-o,--output", "FILE", "A .dot or .svg file", arguments.output).required(),
          targetOption("Mark what `check --target` finds for this chip", arguments.options.target),
          functionOption(arguments.options.function),
          text("--around", "VALUE", "Draw only what is near this value", arguments.options.around),
          number("--depth", "N", "How many edges away is near. Default: 3", 0, 1'000'000,
                 arguments.depth)
              .needs("--around")};
}

void run(const GraphArguments& arguments) {
  const auto extension = std::filesystem::path(arguments.output).extension();
  if (extension != ".dot" && extension != ".svg") {
    throw UsageError("--output: expected FILE.dot or FILE.svg, but found '" + arguments.output +
                     "'");
  }
  tools::PictureOptions options = arguments.options;
  if (arguments.depth) options.depth = *arguments.depth;
  tools::savePicture(arguments.model, arguments.output, options);
}

}  // namespace

const Command graphCommand{
    "graph", "Draw a model or a compiled folder",
    "Shows each op with its shapes and constants, and the ANE and CPU steps of a compiled\n"
    "folder. An .svg needs Graphviz's `dot`.\n\n"
    "Example:\n  milane graph encoder.mlmodelc --target m4 --around scores -o scores.svg",
    start<GraphArguments, optionsOf, run>};

}  // namespace milane::cli
