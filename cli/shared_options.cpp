#include "shared_options.h"

#include <charconv>

#include <fmt/format.h>

namespace milane::cli {
namespace {

constexpr std::string_view modelHelp =
    "A .mil file, a folder that holds model.mil, an .mlpackage or an .onnx";

constexpr std::string_view modelOrCompiledHelp =
    "A .mil file, a model's folder, an .mlpackage, an .onnx or a compiled folder";

Words chipNames() {
  Words names;
  for (const char family : {'m', 'a', 'h'}) {
    for (int number = 1; number < 40; ++number) {
      const std::string name = family + std::to_string(number);
      try {
        parseChip(name);
      } catch (const Error&) {
        continue;
      }
      names.push_back(name);
    }
  }
  return names;
}

Option chipOption(std::string value, std::string help, const std::function<void(Chip)>& take) {
  const auto parse = [take](const std::string& name) {
    try {
      take(parseChip(name));
    } catch (const Error& error) {
      failUsage(error);
    }
  };
  Option option{"--target", std::move(value), std::move(help), parse};
  option.offers = chipNames;
  return option;
}

void addShape(const std::string& text, InputShapes& shapes) {
  const std::size_t equals = text.rfind('=');
  const auto refusal = [&] { return UsageError("expected NAME=1x128, but found '" + text + "'"); };
  if (equals == std::string::npos || equals == 0) throw refusal();
  Shape shape;
  const char* const end = text.data() + text.size();
  for (const char* next = &text[equals]; next != end;) {
    const auto [stop, error] = std::from_chars(next + 1, end, shape.emplace_back());
    if (error != std::errc{} || shape.back() < 0 || (stop != end && *stop != 'x')) throw refusal();
    next = stop;
  }
  if (!shapes.emplace(text.substr(0, equals), shape).second) {
    throw UsageError("'" + text.substr(0, equals) + "' is given twice");
  }
}

template <class... Choices>
auto named(Choices... choices) {
  return std::vector{std::pair(toString(choices), choices)...};
}

}  // namespace

Option modelArgument(std::string& model) {
  return path("MODEL", "", std::string(modelHelp), model).required();
}

Option modelOrCompiledArgument(std::string& model) {
  Option option = modelArgument(model);
  option.help = modelOrCompiledHelp;
  return option;
}

Option modelsArgument(Words& models) {
  return {.names = "MODEL",
          .value = "",
          .help = fmt::format("{}; - is standard input", modelHelp),
          .take = [&models](const std::string& model) { models.push_back(model); },
          .count = Option::Count::several,
          .isRequired = true,
          .isPath = true};
}

Option functionOption(std::string& function) {
  return text("--function", "NAME", "Default: the model's own, else main, else the only one",
              function);
}

Option deviceOption(Device& device) {
  return oneOf("--device", "DEVICE",
               "auto (the default), cpu, sim for the chip's arithmetic on the CPU, or ane, which "
               "never falls back",
               named(Device::automatic, Device::cpu, Device::sim, Device::ane), device);
}

Option routeOption(Route& route) {
  return oneOf(
      "--route", "ROUTE",
      "Apple's interface: client, in-memory, coreml, or auto (the default), the first that works",
      named(Route::automatic, Route::client, Route::inMemory, Route::coreMl), route);
}

Option shapeOption(InputShapes& shapes) {
  return {"--shape", "NAME=1x128",
          "Fix a flexible input; may be repeated. The others take the model's default shapes",
          [&shapes](const std::string& text) { addShape(text, shapes); }, Option::Count::several};
}

Option targetOption(std::string help, std::optional<Chip>& target) {
  return chipOption("CHIP", std::move(help), [&target](Chip chip) { target = chip; });
}

Option targetsOption(std::string help, std::vector<Chip>& targets) {
  return chipOption("CHIP,...", std::move(help), [&targets](Chip chip) { targets.push_back(chip); })
      .taking(Option::Count::list);
}

Option textOrJsonOption(std::string help, Format& format) {
  return oneOf("--format", "FORMAT", std::move(help),
               {{"text", Format::text}, {"json", Format::json}}, format);
}

bool isPackageName(const std::filesystem::path& output) {
  return (output.has_filename() ? output : output.parent_path()).extension() == ".mlpackage";
}

void failUsage(const Error& error) {
  const Diagnostic& problem = error.diagnostics().front();
  throw UsageError(problem.message + (problem.fix.empty() ? "" : "; " + problem.fix));
}

}  // namespace milane::cli
