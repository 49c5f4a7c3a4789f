#include "tools/inspect.h"

#include "commands.h"
#include "terminal.h"

namespace milane::cli {
namespace {

struct InspectArguments {
  std::string path;
};

Options optionsOf(InspectArguments& arguments) {
  return {path("PATH", "", "A compiled folder, a weight.bin, an .hwx, or an .e5 or its bundle",
               arguments.path)
              .required()};
}

void run(const InspectArguments& arguments) { print(tools::inspect(arguments.path, report)); }

}  // namespace

const Command inspectCommand{
    "inspect", "Show a compiled folder, a weight file, an .hwx or an .e5",
    "Lists steps, ports with their strides, blobs, tasks or back ends, and checks every offset.\n\n"
    "Example:\n  milane inspect encoder.ane",
    start<InspectArguments, optionsOf, run>};

}  // namespace milane::cli
