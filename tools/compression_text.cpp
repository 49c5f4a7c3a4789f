#include "tools/compression_text.h"

#include <map>

#include "passes/analysis/ranges/extent.h"
#include "support/diagnostics.h"
#include "support/printable.h"
#include "tools/accuracy_text.h"

namespace milane::tools {

std::string compressionText(const Compression& compression) {
  if (compression.weights.empty())
    return "The model has no plain weight that is large enough to compress.\n";
  struct Total {
    std::int64_t count = 0, elements = 0, bytes = 0;
  } all;
  std::map<WeightForm, Total, std::greater<>> byForm;
  for (const Compression::Weight& weight : compression.weights) {
    for (Total* total : {&all, &byForm[weight.form]})
      *total = {total->count + 1, total->elements + weight.elements, total->bytes + weight.bytes};
  }
  std::string text = fmt::format("{:10}{:>9}{:>14}{:>14}{:>11}\n", "Form", "Weights", "As fp16",
                                 "Bytes", "Bits each");
  const auto addRow = [&](std::string_view name, const Total& total) {
    text += fmt::format("{:10}{:9}{:14}{:14}{:11.2f}\n", name, total.count, 2 * total.elements,
                        total.bytes,
                        8 * static_cast<double>(total.bytes) / static_cast<double>(total.elements));
  };
  for (const auto& [form, total] : byForm) addRow(toString(form), total);
  if (byForm.size() > 1) addRow("all", all);
  if (compression.target == Chip::h13 && byForm.contains(WeightForm::int8)) {
    text +=
        "h13 expands int8 to fp16, so that saves no time there. It keeps palette8 compressed.\n";
  }
  for (const Accuracy& accuracy : compression.errors) {
    text += fmt::format(
        "Compression alone, in fp32, {}{}",
        compression.errors.size() > 1 ? "in " + printable(accuracy.function) + ", " : "",
        errorsText(accuracy));
  }
  if (compression.isMeasuredOnFittedInputs) {
    text += "The weights were fitted to that one set, so expect more on others. Give several.\n";
  }
  for (const auto& [function, before, after] : compression.times) {
    text +=
        fmt::format("Estimated time of {} on {}: {:.3g} ms before, {:.3g} ms after.\n",
                    printable(function), toString(compression.target), before * 1e3, after * 1e3);
  }
  return text;
}

}  // namespace milane::tools
