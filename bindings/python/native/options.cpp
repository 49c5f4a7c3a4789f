#include "options.h"

#include "calls.h"
#include "support/diagnostics.h"
#include "target/step_bytes.h"
#include "tools/compression_text.h"

namespace milane::python {

template <class Enum>
Enum memberNamed(std::string_view word, Enum last) {
  std::vector<std::string_view> words;
  for (int i = 0; i <= static_cast<int>(last); ++i) {
    words.push_back(toString(static_cast<Enum>(i)));
    if (words.back() == word) return static_cast<Enum>(i);
  }
  fail({}, Code::badOption, "expected {}, but found '{}'", listOf(words), word);
}
template Device memberNamed(std::string_view, Device);

std::optional<Chip> chipFrom(const std::optional<std::string>& name) {
  return name ? std::optional(parseChip(*name)) : std::nullopt;
}

template <class T>
bool Keywords::take(const char* name, T& into) {
  known_.emplace_back(name);
  if (!given_.contains(name)) return false;
  const nb::object value = given_[name];
  if (value.is_none()) return false;
  if (nb::try_cast(value, into)) return true;
  throw nb::type_error(fmt::format("'{}' cannot be {}", name,
                                   nb::cast<std::string>(imported("reprlib", "repr")(value)))
                           .c_str());
}

template <class Enum>
void Keywords::takeWord(const char* name, Enum last, Enum& into) {
  if (std::string word; take(name, word)) into = memberNamed(word, last);
}

PassOptions Keywords::passOptions() {
  PassOptions options;
  take("passes", options.only);
  take("verify", options.verify);
  take("settings", options.settings);
  take("disabled_patterns", options.disabledPatterns);
  if (std::function<void(std::string_view, double, Program)> hear; take("after_pass", hear))
    options.afterEach = [hear](const PassRun& run) { hear(run.pass, run.seconds, run.result()); };
  if (std::function<void(std::string_view, Position)> hear; take("on_pattern", hear))
    options.onPattern = [hear](const PatternRun& run) { hear(run.pattern, run.position); };
  return options;
}

ModelOptions Keywords::modelOptions() {
  ModelOptions options{.onWarning = warn};
  takeWord("device", Device::sim, options.device);
  takeWord("route", Route::coreMl, options.route);
  take("function", options.function);
  if (std::string name; take("target", name)) options.target = parseChip(name);
  return options;
}

template <class Options>
void Keywords::takeMeasuring(Options& options) {
  if (std::string name; take("target", name)) options.target = parseChip(name);
  take("function", options.function);
  take("shapes", options.shapes);
  take("tolerance", options.tolerance);
  take("measure", options.measures);
  take("keep_fp32", options.keepFp32);
  if (nb::object inputs; take("inputs", inputs)) {
    const bool isOneSet = nb::hasattr(inputs, "keys");
    for (const nb::handle set : isOneSet ? nb::object(nb::make_tuple(inputs)) : inputs) {
      AnyArrays arrays;
      if (!nb::try_cast(set, arrays))
        throw nb::type_error("'inputs' must hold arrays by name, or be a list of such sets");
      options.inputs.push_back(tensorsFrom(arrays, Use::thisCall));
    }
  }
  options.passes = passOptions();
  options.onWarning = warn;
  options.onProgress = shownOn(progress);
}

CompileOptions Keywords::compileOptions() {
  const ModelOptions placement = modelOptions();
  CompileOptions options{.device = placement.device, .route = placement.route};
  takeMeasuring(options);
  if (!options.inputs.empty()) options.passes.verifyInputs = options.inputs.front();
  if (std::string name; take("target", name)) options.stepBytes = stepBytesFor(name);
  take("step_bytes", options.stepBytes);
  take("interleave", options.interleave);
  take("channels_first_io", options.channelsFirstIo);
  take("ane_only", options.aneOnly);
  take("metadata", options.metadata);
  return options;
}

bool Keywords::takeForms(CompressOptions& options) {
  std::string form;
  const bool hasForm = take("weights", form);
  if (hasForm) options.form = memberNamed(form, WeightForm::automatic);
  nb::dict overrides;
  take("overrides", overrides);
  for (const auto [pattern, word] : overrides) {
    options.overrides.emplace_back(nb::str(pattern).c_str(),
                                   memberNamed(nb::str(word).c_str(), WeightForm::automatic));
  }
  return hasForm || !options.overrides.empty();
}

CompressOptions Keywords::compressOptions() {
  CompressOptions options;
  takeForms(options);
  takeMeasuring(options);
  if (std::function<void(std::string)> hear; take("on_report", hear))
    options.onReport = [hear](const Compression& done) { hear(tools::compressionText(done)); };
  return options;
}

std::optional<CompressOptions> Keywords::weightOptions(std::string& report) {
  CompressOptions options{.form = WeightForm::unchanged};
  options.onReport = [&report](const Compression& done) { report += tools::compressionText(done); };
  return takeForms(options) ? std::optional(options) : std::nullopt;
}

void Keywords::finish() const {
  for (const auto [key, value] : given_) {
    const auto name = nb::cast<std::string>(key);
    if (std::ranges::count(known_, name) > 0) continue;
    const std::string hint = didYouMean(name, known_);
    throw nb::type_error(
        fmt::format("there is no option '{}'{}{}", name, hint.empty() ? "" : "; ", hint).c_str());
  }
}

}  // namespace milane::python
