#include <fmt/format.h>

#include "commands.h"
#include "ir/clone.h"
#include "milane/npz.h"
#include "milane/read.h"
#include "terminal.h"
#include "tools/ports.h"

namespace milane::cli {
namespace {

struct RunArguments {
  std::string model;
  std::string inputs;
  std::string output;
  ModelOptions options{.onWarning = report};
};

Options optionsOf(RunArguments& arguments) {
  return {modelOrCompiledArgument(arguments.model),
          path("--inputs", "IN.npz", "As numpy.savez writes them. Not needed if there are none",
               arguments.inputs),
          path("-o,--output", "OUT.npz", "Gets the outputs", arguments.output).required(),
          deviceOption(arguments.options.device),
          targetOption(
              "The chip that sim plays. Default: a compiled folder's, else this machine's, else m1",
              arguments.options.target),
          routeOption(arguments.options.route),
          functionOption(arguments.options.function)};
}

std::pair<Model, Tensors> modelAndInputs(const RunArguments& arguments) {
  const ModelOptions& options = arguments.options;
  if (tools::isCompiledFolder(arguments.model)) {
    const Model model = Model::open(arguments.model, options);
    return {model, tools::loadInputs(model.inputs(), arguments.inputs, report)};
  }
  const auto [program, inputs] =
      tools::loadWithInputs(arguments.model, options.function, arguments.inputs, report);
  if (options.device == Device::cpu || options.device == Device::sim || whyNoAne())
    return {Model(program, options), inputs};
  // The Neural Engine takes only fixed shapes, and the arrays tell which.
  const Program chosen(ir::clone(program.module(), &program.module().function(options.function)));
  return {compile(chosen, {.device = options.device,
                           .route = options.route,
                           .shapes = tools::flexibleShapes(program, options.function, inputs),
                           .onWarning = report}),
          inputs};
}

void run(const RunArguments& arguments) {
  if (arguments.options.target && arguments.options.device != Device::sim) {
    throw UsageError("--target needs --device sim");
  }
  requireApart(arguments.output, {arguments.inputs});
  const auto [model, inputs] = modelAndInputs(arguments);
  requireApart(arguments.output, tools::sourcesOf(model));
  const Tensors outputs = model.run(inputs, report);

  std::string summary = fmt::format("Ran on {}{}\n", model.device() == Device::ane ? "ane: " : "",
                                    model.deviceDescription());
  for (const auto& [name, tensor] : outputs) {
    summary += fmt::format("  {}\n", describe(name, tensor.dtype(), tensor.shape()));
  }
  const bool wouldMix = isStandardOutput(arguments.output);
  saveNpz(outputs, arguments.output);
  if (wouldMix) {
    printAside(summary);
  } else {
    print(summary);
  }
}

}  // namespace

const Command runCommand{
    "run", "Run a model or a compiled folder",
    "Arrays are named, shaped and typed as in the model. An input of another numeric type is\n"
    "converted if its values fit. A state starts as the array of its name, else as zeros, and\n"
    "its last value is written with the outputs.\n\n"
    "Example:\n"
    "  python3 -c \"import numpy; numpy.savez('in.npz', x=numpy.ones((1, 128, 768)))\"\n"
    "  milane run encoder.ane --inputs in.npz -o out.npz",
    start<RunArguments, optionsOf, run>};

}  // namespace milane::cli
