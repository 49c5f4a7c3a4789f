// The command line and the exit status. CLI11 is slow to compile, so only this file includes it.
#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <exception>
#include <memory>
#include <new>
#include <sstream>

#include <CLI/CLI.hpp>

#include "commands.h"
#include "completions.h"
#include "terminal.h"

namespace milane::cli {
namespace {

enum ExitStatus { done = 0, badModel = 1, badUsage = 2, badDevice = 3 };

/// Declares a subcommand that takes a MODEL, and calls `command` once the whole line is parsed.
template <class Arguments>
std::pair<CLI::App*, Arguments*> addCommand(CLI::App& app, void (*command)(const Arguments&),
                                            const std::string& name, const std::string& summary,
                                            const std::string& details) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App* parser = app.add_subcommand(name, summary);
  parser->footer(details);
  const std::string help = "A .mil file, a folder that holds model.mil, or an .mlpackage";
  if constexpr (requires { arguments->models; }) {
    parser->add_option("MODEL", arguments->models, help + "; - is standard input");
  } else {
    parser->add_option("MODEL", arguments->model, help);
  }
  parser->get_option("MODEL")->type_name("")->required();
  parser->callback([=] { command(*arguments); });
  return {parser, arguments.get()};
}

/// An option whose value goes to `take`, which may throw CLI::ValidationError.
CLI::Option* addOption(CLI::App* parser, const std::string& names, const std::string& value,
                       const std::string& help,
                       const std::function<void(const std::string&)>& take) {
  return parser->add_option_function<std::string>(names, take, help)->type_name(value);
}

template <class Text>
CLI::Option* addText(CLI::App* parser, const std::string& names, const std::string& value,
                     const std::string& help, Text& text) {
  return addOption(parser, names, value, help, [&text, names](const std::string& given) {
    if (given.empty()) throw CLI::ValidationError(names, "the value is empty");
    text = given;
  });
}

void addFunction(CLI::App* parser, std::string& function) {
  addText(parser, "--function", "NAME", "Default: main, else the only function", function);
}

Format formatNamed(const std::string& name) {
  if (name == "text") return Format::text;
  if (name == "json") return Format::json;
  if (name == "sarif") return Format::sarif;
  throw CLI::ValidationError("--format", "expected text, json or sarif, but found '" + name + "'");
}

Chip chipNamed(const std::string& name) {
  try {
    return parseChip(name);
  } catch (const Error& error) {
    const Diagnostic& problem = error.diagnostics().front();
    throw CLI::ValidationError("--target",
                               problem.message + (problem.fix.empty() ? "" : "; " + problem.fix));
  }
}

template <class Target>
void addTarget(CLI::App* parser, const std::string& help, Target& target) {
  addOption(parser, "--target", "CHIP", help,
            [&target](const std::string& name) { target = chipNamed(name); });
}

void addCheck(CLI::App& app) {
  const auto [parser, arguments] = addCommand(
      app, checkCommand, "check", "Report every error in one or more models",
      "Checks syntax, names, types and weight records. With --target, also looks for what\n"
      "Apple's ANE compiler is known to refuse in the text as it stands.\n\n"
      "Examples:\n  milane check encoder.mlmodelc decoder.mlmodelc\n"
      "  milane check kernel.mil --target m1,m4");
  parser
      ->add_option_function<std::vector<std::string>>(
          "--target",
          [&targets = arguments->targets](const std::vector<std::string>& names) {
            for (const std::string& name : names) targets.push_back(chipNamed(name));
          },
          "Apply the rules of these chips: m1..m6, a14..a19 or h13..h18")
      ->type_name("CHIP,...")
      ->delimiter(',')
      ->allow_extra_args(false);
  parser->add_flag("--no-weights", arguments->noWeights, "Check the text alone");
  parser->add_flag("--deny-warnings", arguments->denyWarnings, "Fail on a warning too");
  addOption(parser, "--format", "FORMAT", "text (the default), or json or sarif on standard output",
            [&format = arguments->format](const std::string& name) { format = formatNamed(name); });
}

void addExplain(CLI::App& app) {
  CLI::App* parser = app.add_subcommand("explain", "Say what a diagnostic's code means");
  parser->footer(
      "For a rule about the Neural Engine, also gives the chips, the evidence and the cure.\n\n"
      "Example:\n  milane explain ane-kernel-width");
  const auto code = std::make_shared<std::string>();
  parser->add_option("CODE", *code, "What a diagnostic has in square brackets")
      ->type_name("")
      ->required();
  parser->callback([code] { explainCommand(*code); });
}

void addFmt(CLI::App& app) {
  const auto [parser, arguments] = addCommand(
      app, fmtCommand, "fmt", "Print a model's text as Apple's tools would",
      "Adds and drops no op or argument, and reads no weights. Comments are not kept.\n\n"
      "Examples:\n  milane fmt sketch.mil -o model.mil\n  milane fmt --check models/*.mil");
  CLI::Option* output =
      addText(parser, "-o,--output", "FILE", "Default: standard output", arguments->output);
  CLI::Option* check =
      parser
          ->add_flag("--check", arguments->check, "Write nothing, and fail if a file would change")
          ->excludes(output);
  CLI::Option* inPlace =
      parser->add_flag("--in-place", arguments->inPlace, "Rewrite each file that has no comments")
          ->excludes(output, check);
  parser->add_flag("--drop-comments", arguments->dropComments, "Rewrite those with comments too")
      ->needs(inPlace);
}

Device deviceNamed(const std::string& name) {
  for (const Device device : {Device::automatic, Device::cpu, Device::ane}) {
    if (name == toString(device)) return device;
  }
  throw CLI::ValidationError("--device", "expected auto, cpu or ane, but found '" + name + "'");
}

void addDevice(CLI::App* parser, Device& device) {
  addOption(parser, "--device", "DEVICE", "auto (the default), cpu, or ane, which never falls back",
            [&device](const std::string& name) { device = deviceNamed(name); });
}

void addRoute(CLI::App* parser, Route& route) {
  addOption(parser, "--route", "ROUTE",
            "Apple's interface: client, in-memory, or auto (the default), the first that works",
            [&route](const std::string& name) {
              for (const Route named : {Route::automatic, Route::client, Route::inMemory}) {
                if (name != toString(named)) continue;
                route = named;
                return;
              }
              throw CLI::ValidationError(
                  "--route", "expected auto, client or in-memory, but found '" + name + "'");
            });
}

void addShape(const std::string& text, PassOptions& options) {
  const std::size_t equals = text.rfind('=');
  const auto refusal = [&] {
    return CLI::ValidationError("--shape", "expected NAME=1x128, but found '" + text + "'");
  };
  if (equals == std::string::npos || equals == 0) throw refusal();
  Shape shape;
  const char* const end = text.data() + text.size();
  for (const char* next = &text[equals]; next != end;) {
    const auto [stop, error] = std::from_chars(next + 1, end, shape.emplace_back());
    if (error != std::errc{} || shape.back() < 0 || (stop != end && *stop != 'x')) throw refusal();
    next = stop;
  }
  if (!options.shapes.emplace(text.substr(0, equals), shape).second) {
    throw CLI::ValidationError("--shape", "'" + text.substr(0, equals) + "' is given twice");
  }
}

void addPassNames(CLI::App* parser, const std::string& option, const std::string& help,
                  std::vector<std::string>& names, const std::string& wildcard = {}) {
  const auto check = [wildcard](const std::string& name) {
    const bool isKnown = std::ranges::count(listPasses(), name, &PassInfo::name) > 0;
    if (isKnown || (name == wildcard && !name.empty())) return std::string();
    return "there is no pass '" + name + "'; --list-passes names them";
  };
  parser->add_option(option, names, help)
      ->type_name("PASS,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(check);
}

void addShapes(CLI::App* parser, PassOptions& options) {
  parser
      ->add_option_function<std::vector<std::string>>(
          "--shape",
          [&options](const std::vector<std::string>& shapes) {
            for (const std::string& shape : shapes) addShape(shape, options);
          },
          "Fix a flexible input; the others take the model's default shapes")
      ->type_name("NAME=1x128")
      ->allow_extra_args(false);
}

void addPassOptions(CLI::App* parser, PassArguments& passes) {
  addShapes(parser, passes.options);
  CLI::Option* verify = parser->add_flag("--verify", passes.options.verify,
                                         "Compare the numbers before and after each pass");
  addText(parser, "--inputs", "IN.npz", "What --verify runs on. Default: seeded numbers",
          passes.inputs)
      ->needs(verify);
  addPassNames(parser, "--passes", "Run just these, in this order", passes.options.only);
  addPassNames(parser, "--print-after", "Print the program after these, or after all",
               passes.printAfter, "all");
  parser->add_flag("--time-passes", passes.timePasses, "Print the time that each pass took");
  const auto list = [] {
    printPassList();
    throw CLI::Success();
  };
  parser->add_flag_callback("--list-passes", list, "List the passes and exit")->trigger_on_parse();
}

void addOpt(CLI::App& app) {
  const auto [parser, arguments] = addCommand(
      app, optCommand, "opt", "Optimise a model, keeping its precision, inputs and outputs",
      "DIR is replaced only if it holds nothing but a model, and never if it is the input.\n\n"
      "Example:\n  milane opt encoder.mlmodelc -o smaller");
  addText(parser, "-o,--output", "DIR", "Gets model.mil and its weights, or is an .mlpackage",
          arguments->output)
      ->required();
  addPassOptions(parser, arguments->passes);
}

void addCompile(CLI::App& app) {
  const auto [parser, arguments] = addCommand(
      app, compileCommand, "compile", "Compile a model for the Neural Engine",
      "Lowers the model to fp16, lays it out for the Neural Engine and splits it into ANE and CPU\n"
      "steps. On a Mac, also hands each ANE step to Apple's compiler.\n"
      "If DIR ends in .mlpackage, writes one program for Core ML instead of steps.\n"
      "DIR is replaced only if it holds nothing but a model, and never if it is the input.\n\n"
      "Example:\n  milane compile encoder.mlmodelc --target m4 -o encoder.ane");
  addText(parser, "-o,--output", "DIR", "Gets manifest.json and each step, or is an .mlpackage",
          arguments->output)
      ->required();
  addTarget(parser, "m1..m6, a14..a19 or h13..h18. Default: this machine's, else m1",
            arguments->target);
  addOption(parser, "--interleave", "N",
            "Give ANE steps tensor_buffer ports, N channels to a plane",
            [&factor = arguments->interleave](const std::string& n) { factor = std::stoi(n); })
      ->check(CLI::IsMember({"1", "2", "3", "4", "8"}));
  addFunction(parser, arguments->function);
  parser->add_flag("--ane-only", arguments->aneOnly, "Fail if an op would need a CPU step");
  parser->add_flag("--channels-first-io", arguments->channelsFirstIo,
                   "Let ports become [N, C, 1, S] where that saves a transpose");
  parser->add_flag("--emit-hwx", arguments->emitHwx,
                   "Also write what Apple's compiler makes of each ANE step. Needs a Mac");
  addRoute(parser, arguments->route);
  addPassOptions(parser, arguments->passes);
}

void addRun(CLI::App& app) {
  const auto [parser, arguments] = addCommand(
      app, runCommand, "run", "Run a model or a compiled folder",
      "Arrays are named, shaped and typed as in the model. An input of another numeric type is\n"
      "converted if its values fit. A state starts as the array of its name, else as zeros, and\n"
      "its last value is written with the outputs.\n\n"
      "Example:\n"
      "  python3 -c \"import numpy; numpy.savez('in.npz', x=numpy.ones((1, 128, 768)))\"\n"
      "  milane run encoder.ane --inputs in.npz -o out.npz");
  parser->get_option("MODEL")->description(
      "A .mil file, a model's folder, an .mlpackage or a compiled folder");
  addText(parser, "--inputs", "IN.npz", "As numpy.savez writes them. Not needed if there are none",
          arguments->inputs);
  addText(parser, "-o,--output", "OUT.npz", "Gets the outputs", arguments->output)->required();
  addDevice(parser, arguments->device);
  addRoute(parser, arguments->route);
  addFunction(parser, arguments->function);
}

void addCache(CLI::App& app) {
  CLI::App* parser = app.add_subcommand("cache", "List or clear the cache of compiled programs");
  parser->footer(
      "The cache is in MILANE_CACHE_DIR, else in ~/Library/Caches/milane. Clearing it also asks\n"
      "Apple's daemon to drop its copies, and leaves programs that are in use.\n\n"
      "Example:\n  milane cache clear");
  const auto action = std::make_shared<std::string>("list");
  parser->add_option("ACTION", *action, "list (the default) or clear")
      ->type_name("")
      ->check(CLI::IsMember({"list", "clear"}).description(""));
  parser->callback([action] { *action == "clear" ? cacheClearCommand() : cacheListCommand(); });
}

void addRanges(CLI::App& app) {
  const auto [parser, arguments] = addCommand(
      app, rangesCommand, "ranges", "Find the values that overflow or diverge in fp16 on the ANE",
      "Runs the model on the CPU in fp32 and in fp16, and holds each value against the ceilings\n"
      "that are recorded for the chip. The answer holds for these inputs only.\n\n"
      "Example:\n  milane ranges encoder.mlmodelc --inputs in.npz --target m4");
  addText(parser, "--inputs", "IN.npz", "As for run", arguments->inputs);
  addTarget(parser, "m1..m6, a14..a19 or h13..h18. Default: m1, the strictest", arguments->target);
  addFunction(parser, arguments->function);
  parser->add_flag("--all", arguments->all, "Show every warning, not the first five of each kind");
  parser->add_flag("--deny-warnings", arguments->denyWarnings, "Fail if anything is found");
}

void addStats(CLI::App& app) {
  const auto [parser, arguments] = addCommand(
      app, statsCommand, "stats", "Count a model's work, and estimate its time on the ANE",
      "Opens no weight file. The time is a roofline estimate, for ranking choices.\n\n"
      "Example:\n  milane stats encoder.mlmodelc --target m4 --shape tokens=1x128");
  parser->get_option("MODEL")->description(
      "A .mil file, a model's folder, an .mlpackage or a compiled folder");
  addTarget(parser, "Default: a compiled folder's, else this machine's, else m1",
            arguments->target);
  addFunction(parser, arguments->function);
  addShapes(parser, arguments->passes);
  addOption(parser, "--format", "FORMAT", "text (the default) or json",
            [&format = arguments->format](const std::string& name) { format = formatNamed(name); })
      ->check(CLI::IsMember({"text", "json"}));
}

void addInspect(CLI::App& app) {
  CLI::App* parser =
      app.add_subcommand("inspect", "Show a compiled folder, a weight file or an .hwx");
  parser->footer(
      "Lists steps, ports with their strides, blobs or tasks, and checks every offset.\n\n"
      "Example:\n  milane inspect encoder.ane");
  const auto arguments = std::make_shared<InspectArguments>();
  parser->add_option("PATH", arguments->path, "A compiled folder, a weight.bin or an .hwx")
      ->type_name("")
      ->required();
  parser->callback([arguments] { inspectCommand(*arguments); });
}

int numberWithin(int least, int most, const std::string& option, const std::string& text) {
  int number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error == std::errc{} && stop == end && number >= least && number <= most) return number;
  throw CLI::ValidationError(option, "expected a number from " + std::to_string(least) + " to " +
                                         std::to_string(most) + ", but found '" + text + "'");
}

void addGraph(CLI::App& app) {
  const auto [parser, arguments] = addCommand(
      app, graphCommand, "graph", "Draw a model or a compiled folder",
      "Shows each op with its shapes and constants, and the ANE and CPU steps of a compiled\n"
      "folder. An .svg needs Graphviz's `dot`.\n\n"
      "Example:\n  milane graph encoder.mlmodelc --target m4 --around scores -o scores.svg");
  parser->get_option("MODEL")->description("A model or a compiled folder");
  addText(parser, "-o,--output", "FILE", "A .dot or .svg file", arguments->output)->required();
  addTarget(parser, "Mark what `check --target` finds for this chip", arguments->target);
  addFunction(parser, arguments->function);
  CLI::Option* around =
      addText(parser, "--around", "VALUE", "Draw only what is near this value", arguments->around);
  addOption(parser, "--depth", "N", "How many edges away is near. Default: 3",
            [&depth = arguments->depth](const std::string& text) {
              depth = numberWithin(0, 1'000'000, "--depth", text);
            })
      ->needs(around);
}

void addDoctor(CLI::App& app) {
  CLI::App* parser =
      app.add_subcommand("doctor", "Test this machine's Neural Engine with known answers");
  parser->footer(
      "Reports the chip, the system and the routes. Then probes the basic path, each interleave\n"
      "factor and the disputed rules. The report holds no user name or home path.\n\n"
      "Example:\n  milane doctor --format json > report.json");
  const auto arguments = std::make_shared<DoctorArguments>();
  addOption(parser, "--format", "FORMAT", "text (the default), or json to attach to a bug",
            [&format = arguments->format](const std::string& name) { format = formatNamed(name); })
      ->check(CLI::IsMember({"text", "json"}));
  addRoute(parser, arguments->route);
  addOption(parser, "--pause", "SECONDS", "The wait after a failed compile. Default: 15",
            [&pause = arguments->pauseSeconds](const std::string& text) {
              pause = numberWithin(0, 3600, "--pause", text);
            });
  parser->callback([arguments] { doctorCommand(*arguments); });
}

void addBench(CLI::App& app) {
  const auto [parser, arguments] =
      addCommand(app, benchCommand, "bench", "Time compiling, loading and running a model",
                 "Gives latency percentiles and TFLOPS, and names the device.\n\n"
                 "Example:\n  milane bench encoder.mlmodelc --device ane --shape tokens=1x128");
  parser->get_option("MODEL")->description(
      "A .mil file, a model's folder, an .mlpackage or a compiled folder");
  addText(parser, "--inputs", "IN.npz", "As for run. Default: seeded numbers", arguments->inputs);
  addDevice(parser, arguments->device);
  addRoute(parser, arguments->route);
  addOption(parser, "--runs", "N", "How many to time after the first. Default: 100",
            [&runs = arguments->runs](const std::string& text) {
              runs = numberWithin(1, 10'000'000, "--runs", text);
            });
  addFunction(parser, arguments->function);
  addShapes(parser, arguments->passes);
}

void addCompletions(CLI::App& app) {
  CLI::App* parser = app.add_subcommand("completions", "Print a shell's completion script");
  parser->footer("Example:\n  milane completions fish > ~/.config/fish/completions/milane.fish");
  const auto shell = std::make_shared<std::string>();
  parser->add_option("SHELL", *shell, "bash, zsh or fish")->type_name("")->required();
  parser->callback([&app, shell] {
    std::vector<CommandSyntax> subcommands;
    for (const CLI::App* each : app.get_subcommands({})) subcommands.push_back(syntaxOf(*each));
    completionsCommand(*shell, syntaxOf(app), subcommands);
  });
}

/// A failure that has no Diagnostic of the library's behind it.
void reportPlain(std::string code, std::string message, std::string fix) {
  Diagnostic error;
  error.code = std::move(code);
  error.message = std::move(message);
  error.fix = std::move(fix);
  report(error);
}

void reportUsage(const CLI::App& app, const std::exception& error) {
  const auto chosen = app.get_subcommands();
  if (!chosen.empty()) {
    return reportPlain("usage", error.what(),
                       "see `milane " + chosen.front()->get_name() + " --help`");
  }
  const auto words = app.remaining();
  reportPlain(
      "usage",
      words.empty() ? error.what() : "there is no command or option '" + words.front() + "'",
      "see `milane --help`");
}

/// Later releases of CLI11 would run the examples together as a paragraph.
template <class Formatter>
void keepLineBreaks(Formatter& formatter) {
  if constexpr (requires { formatter.enable_footer_formatting(false); }) {
    formatter.enable_footer_formatting(false);
  }
}

ExitStatus parseAndRun(int argc, char** argv) {
  CLI::App app("milane compiles MIL for Apple's Neural Engine, and runs it.", "milane");
  app.set_version_flag("--version", "milane " MILANE_VERSION);
  app.require_subcommand(1);
  keepLineBreaks(*app.get_formatter());
  app.footer(
      "Example:\n"
      "  milane compile encoder.mlmodelc -o encoder.ane\n"
      "  milane run encoder.ane --inputs in.npz -o out.npz\n\n"
      "`milane SUBCOMMAND --help` says more. Exit status: 0 done; 1 the model or its data is "
      "wrong;\n"
      "2 wrong usage; 3 the device is missing or failed.");
  addCheck(app);
  addExplain(app);
  addFmt(app);
  addOpt(app);
  addCompile(app);
  addRun(app);
  addCache(app);
  addRanges(app);
  addStats(app);
  addInspect(app);
  addGraph(app);
  addDoctor(app);
  addBench(app);
  addCompletions(app);
  if (argc < 2) {
    std::fputs(app.help().c_str(), stderr);
    return badUsage;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    print(text.str());
  } catch (const CLI::ParseError& error) {
    reportUsage(app, error);
    return badUsage;
  } catch (const UsageError& error) {
    reportUsage(app, error);
    return badUsage;
  } catch (const AlreadyReported&) {
    return badModel;
  }
  return done;
}

}  // namespace
}  // namespace milane::cli

int main(int argc, char** argv) {
  using namespace milane::cli;
  // Passing the file size limit is then a failed write, which is reported and cleaned up.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return parseAndRun(argc, argv);
  } catch (const milane::Error& error) {
    for (const milane::Diagnostic& diagnostic : error.diagnostics()) report(diagnostic);
    return dynamic_cast<const milane::DeviceError*>(&error) ? badDevice : badModel;
  } catch (const std::bad_alloc&) {
    std::fputs("milane: error: out of memory\n", stderr);
  } catch (const std::exception& error) {
    reportPlain("internal", std::string("internal error: ") + error.what(),
                "this is a fault in milane; please report it, with the model if you can");
  } catch (...) {
    std::fputs("milane: error: internal error of an unknown kind\n", stderr);
  }
  return badModel;
}
