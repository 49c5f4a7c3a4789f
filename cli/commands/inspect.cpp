#include "tools/inspect.h"

#include "commands.h"
#include "terminal.h"

namespace milane::cli {
namespace {

struct InspectArguments {
  std::string path;
};

Options optionsOf(InspectArguments& arguments) {
  return {
      path("PATH", "", "A compiled folder, a weight.bin or an .hwx", arguments.path).required()};
}

void run(const InspectArguments& arguments) { print(tools::inspect(arguments.path, report)); }

}  // namespace

const Command inspectCommand{
    "inspect", "Show a compiled folder, a weight file or an .hwx",
    "Lists steps, ports with their strides, blobs or tasks, and checks every offset.\n\n"
    "Example:\n  milane inspect encoder.ane",
    start<InspectArguments, optionsOf, run>};

}  // namespace milane::cli
