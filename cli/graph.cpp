#include "commands.h"
#include "milane/picture.h"
#include "terminal.h"

namespace milane::cli {

void graphCommand(const GraphArguments& arguments) {
  const auto extension = std::filesystem::path(arguments.output).extension();
  if (extension != ".dot" && extension != ".svg") {
    throw UsageError("--output: expected FILE.dot or FILE.svg, but found '" + arguments.output +
                     "'");
  }
  PictureOptions options{.target = arguments.target,
                         .function = arguments.function,
                         .around = arguments.around,
                         .onWarning = report};
  if (arguments.depth) options.depth = *arguments.depth;
  savePicture(arguments.model, arguments.output, options);
}

}  // namespace milane::cli
