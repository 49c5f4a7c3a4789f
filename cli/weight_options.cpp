#include "weight_options.h"

#include <fmt/ranges.h>

#include "terminal.h"
#include "tools/compression_text.h"

namespace milane::cli {
namespace {

/// In the order of WeightForm.
Words formNames() {
  Words names;
  for (int i = 0; i <= static_cast<int>(WeightForm::automatic); ++i)
    names.emplace_back(toString(static_cast<WeightForm>(i)));
  return names;
}

}  // namespace

Option WeightArguments::option() {
  const auto take = [this](const std::string& word) {
    const std::size_t sign = word.rfind('=');
    const Words names = formNames();
    const auto name = std::ranges::find(names, word.substr(sign + 1));
    if (name == names.end())
      throw UsageError(fmt::format("expected one of {}, but found '{}'", fmt::join(names, ", "),
                                   word.substr(sign + 1)));
    const auto chosen = static_cast<WeightForm>(name - names.begin());
    if (sign == std::string::npos) {
      form = chosen;
    } else {
      overrides.emplace_back(word.substr(0, sign), chosen);
    }
    isGiven = true;
  };
  Option option{"--weights", "FORM,...",
                "Compress them: int8, palette8, palette6, palette4 or auto. NAME=FORM is for one "
                "op type or name",
                take, Option::Count::list};
  option.offers = formNames;
  return option;
}

CompressOptions WeightArguments::options() const {
  return {.form = form, .overrides = overrides, .onReport = [](const Compression& compression) {
            print(tools::compressionText(compression));
          }};
}

}  // namespace milane::cli
