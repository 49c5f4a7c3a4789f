#include "tools/accuracy_text.h"

#include <algorithm>
#include <utility>

#include <fmt/ranges.h>

#include "passes/analysis/ranges/extent.h"
#include "support/diagnostics.h"
#include "support/printable.h"

namespace milane::tools {
namespace {

/// One entry for each kind, with its first places.
std::string curesText(const std::vector<AppliedCure>& cures) {
  constexpr std::size_t width = 100, mostPlaces = 6;
  std::string text = cures.empty() ? "" : "To keep the answer, it:\n";
  for (auto first = cures.begin(); first != cures.end(); ++first) {
    if (std::ranges::find(cures, first->what, &AppliedCure::what) != first) continue;
    text += fmt::format("  {}:\n", first->what);
    std::string line = "   ";
    std::size_t count = 0;
    for (const AppliedCure& cure : cures) {
      if (cure.what != first->what || ++count > mostPlaces) continue;
      std::string place = cure.value.empty() ? "" : " " + printable(cure.value);
      if (cure.position.line > 0) place += fmt::format(" (line {})", cure.position.line);
      if (line.size() + place.size() > width && line.back() == ',')
        text += std::exchange(line, "   ") + "\n";
      if (!place.empty()) line += place + ",";
    }
    if (count > mostPlaces) line += fmt::format(" and {} more,", count - mostPlaces);
    if (line.back() == ',') text += line.substr(0, line.size() - 1) + "\n";
  }
  return text;
}

}  // namespace

std::string accuracyText(std::span<const Accuracy> functions) {
  std::string text;
  for (const Accuracy& accuracy : functions) {
    if (functions.size() > 1) {
      text += "Function " + printable(accuracy.function);
      for (const auto& [input, shape] : accuracy.shapes)
        text += fmt::format(", {}={}", printable(input), fmt::join(shape, "x"));
      text += ":\n";
    }
    text += curesText(accuracy.cures);
    text += "Against the source in fp32, on the simulator, " + errorsText(accuracy);
  }
  return text;
}

std::string errorsText(const Accuracy& accuracy) {
  std::string text = fmt::format("with {} of {} inputs:\n", countOf(accuracy.inputCount, "set"),
                                 accuracy.areInputsMadeUp ? "made-up" : "your");
  for (const auto& [name, error] : accuracy.outputs)
    text += fmt::format("  {} is off by {}\n", printable(name), passes::percentText(error));
  return text;
}

}  // namespace milane::tools
