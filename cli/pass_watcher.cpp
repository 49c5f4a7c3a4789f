#include "pass_watcher.h"

#include <algorithm>
#include <charconv>
#include <memory>

#include <fmt/ranges.h>

#include "milane/write.h"
#include "support/printable.h"
#include "terminal.h"
#include "tools/ports.h"

namespace milane::cli {
namespace {

Words passNames() {
  Words names;
  for (const PassInfo& pass : listPasses()) names.emplace_back(pass.name);
  return names;
}

Words patternNames() {
  Words names;
  for (const PassInfo& pass : listPasses()) {
    names.insert(names.end(), pass.patterns.begin(), pass.patterns.end());
  }
  return names;
}

template <Words (*names)()>
Words orAll() {
  Words words = names();
  words.emplace_back("all");
  return words;
}

bool isAmong(std::string_view name, const Words& chosen) {
  return std::ranges::count(chosen, name) + std::ranges::count(chosen, "all") > 0;
}

/// `noun` is what `offers` gives the names of.
Option namesOption(std::string names, const std::string& noun, Words (*offers)(), std::string help,
                   Words& chosen) {
  const auto take = [offers, noun, &chosen](const std::string& name) {
    if (std::ranges::count(offers(), name) == 0) {
      throw UsageError(fmt::format("there is no {} '{}'; --list-passes names them", noun, name));
    }
    chosen.push_back(name);
  };
  Option option{std::move(names), "NAME,...", std::move(help), take, Option::Count::list};
  option.offers = offers;
  return option;
}

void addSetting(std::string_view text, PassOptions& options) {
  const std::string_view name = text.substr(0, text.find('='));
  const std::string_view number = text.substr(std::min(name.size() + 1, text.size()));
  std::int64_t value = 0;
  const auto [stop, error] = std::from_chars(number.begin(), number.end(), value);
  if (error != std::errc{} || stop != number.end() || value < 0) {
    throw UsageError(fmt::format("expected NAME=NUMBER, but found '{}'", text));
  }
  if (std::ranges::none_of(listPasses(), [&](const PassInfo& pass) {
        return std::ranges::count(pass.settings, name, &PassInfo::Setting::name) > 0;
      })) {
    throw UsageError(fmt::format("there is no setting '{}'; --list-passes names them", name));
  }
  options.settings[std::string(name)] = value;
}

void printPassList(const std::string&) {
  for (const auto& [name, summary, settings, patterns] : listPasses()) {
    print(paragraph(name, summary));
    for (const auto& [setting, meaning, value] : settings) {
      print(paragraph("", fmt::format("--set {}={}: {}", setting, value, meaning)));
    }
    if (!patterns.empty())
      print(paragraph("", fmt::format("Patterns: {}", fmt::join(patterns, ", "))));
  }
}

}  // namespace

Option inputsOption(std::string help, PassArguments& passes) {
  const auto file = std::make_shared<std::string>();
  Option option = path("--inputs", "IN.npz", std::move(help), *file);
  option.take = [file, take = option.take, &passes](const std::string& word) {
    take(word);
    passes.inputs.push_back(*file);
  };
  return option;
}

Options withPassOptions(Options options, PassArguments& passes) {
  options.insert(
      options.end(),
      {flag("--verify", "Compare the numbers before and after each pass", passes.options.verify),
       namesOption("--passes", "pass", passNames, "Run just these passes, in this order",
                   passes.options.only),
       namesOption("--print-after", "pass", orAll<passNames>,
                   "Print the program after these passes, or after all", passes.printAfter),
       namesOption("--trace-patterns", "pattern", orAll<patternNames>,
                   "Print each rewrite by these patterns, or by all", passes.traced),
       namesOption("--disable-patterns", "pattern", patternNames, "Never apply these patterns",
                   passes.options.disabledPatterns),
       {"--set", "NAME=N", "Change a setting of a pass; may be repeated",
        [&passes](const std::string& text) { addSetting(text, passes.options); },
        Option::Count::several},
       flag("--time-passes", "Print the time that each pass took", passes.timePasses),
       {.names = "--list-passes",
        .value = "",
        .help = "List the passes with their settings and patterns, and exit",
        .take = printPassList,
        .isFinal = true}});
  return options;
}

std::vector<Tensors> PassWatcher::inputsFor(const Program& program) const {
  std::vector<Tensors> inputs;
  for (const std::string& file : arguments_.inputs) {
    inputs.push_back(tools::loadInputs(tools::allInputsOf(program), file, report));
  }
  return inputs;
}

PassOptions PassWatcher::options(const std::vector<Tensors>& inputs) {
  PassOptions options = arguments_.options;
  if (options.verify && !inputs.empty()) options.verifyInputs = inputs.front();
  options.afterEach = [this](const PassRun& run) { passRan(run); };
  if (arguments_.traced.empty()) return options;
  options.onPattern = [this](const PatternRun& run) {
    if (!isAmong(run.pattern, arguments_.traced)) return;
    print(fmt::format("{}:{}: {}: {}\n", printable(run.position.file), run.position.line, run.pass,
                      run.pattern));
  };
  return options;
}

void PassWatcher::passRan(const PassRun& run) {
  auto total = std::ranges::find(totals_, run.pass, &Total::pass);
  if (total == totals_.end()) total = totals_.insert(total, {std::string(run.pass)});
  ++total->runs;
  total->seconds += run.seconds;
  if (isAmong(run.pass, arguments_.printAfter)) {
    print(fmt::format("// After {}\n{}\n", run.pass, toMil(run.result())));
  }
  progress_.show(fmt::format("Running passes: {} done, the last was {}", ++runs_, run.pass));
}

void PassWatcher::printSummary() const {
  if (arguments_.timePasses) {
    print(fmt::format("{:<12}{:>6}{:>12}\n", "Pass", "Runs", "Time"));
    for (const auto& [pass, runs, seconds] : totals_) {
      print(fmt::format("{:<12}{:>6}{:>9.2f} ms\n", pass, runs, seconds * 1e3));
    }
  }
  if (arguments_.options.verify) {
    print(arguments_.inputs.empty() ? "Verified each pass on seeded inputs.\n"
                                    : "Verified each pass on the given inputs, and seeded ones for "
                                      "any that are missing.\n");
  }
}

}  // namespace milane::cli
