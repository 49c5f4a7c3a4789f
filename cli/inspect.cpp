#include "milane/inspect.h"

#include "commands.h"
#include "terminal.h"

namespace milane::cli {

void inspectCommand(const InspectArguments& arguments) { print(inspect(arguments.path, report)); }

}  // namespace milane::cli
