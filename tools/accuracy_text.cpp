#include "tools/accuracy_text.h"

#include <algorithm>
#include <utility>

#include <fmt/ranges.h>

#include "passes/analysis/ranges/extent.h"
#include "support/diagnostics.h"
#include "support/printable.h"

namespace milane::tools {
namespace {

/// One entry for each kind, with all of its places.
std::string curesText(const std::vector<AppliedCure>& cures) {
  constexpr std::size_t width = 100;
  std::string text = cures.empty() ? "" : "To keep the answer, it:\n";
  for (auto first = cures.begin(); first != cures.end(); ++first) {
    if (std::ranges::find(cures, first->what, &AppliedCure::what) != first) continue;
    text += fmt::format("  {}:\n", first->what);
    std::string line = "   ";
    for (const AppliedCure& cure : cures) {
      if (cure.what != first->what) continue;
      std::string place = cure.value.empty() ? "" : " " + printable(cure.value);
      if (cure.position.line > 0) place += fmt::format(" (line {})", cure.position.line);
      if (line.size() + place.size() > width && line.back() == ',')
        text += std::exchange(line, "   ") + "\n";
      if (!place.empty()) line += place + ",";
    }
    if (line.back() == ',') text += line.substr(0, line.size() - 1) + "\n";
  }
  return text;
}

}  // namespace

std::string accuracyText(std::span<const Accuracy> functions) {
  std::string text;
  for (const Accuracy& accuracy : functions) {
    if (functions.size() > 1) text += fmt::format("Function {}:\n", printable(accuracy.function));
    text += curesText(accuracy.cures);
    text += fmt::format("Against the source in fp32, on the simulator, with {} of {} inputs:\n",
                        countOf(accuracy.inputCount, "set"),
                        accuracy.areInputsMadeUp ? "made-up" : "your");
    for (const auto& [name, error] : accuracy.outputs) {
      text += fmt::format("  {} is off by {}\n", printable(name), passes::percentText(error));
    }
  }
  return text;
}

}  // namespace milane::tools
