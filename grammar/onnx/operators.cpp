#include "grammar/onnx/operators.h"

#include <algorithm>

namespace milane::grammar::onnx {
namespace {

auto keyOf(const Operator& entry) { return std::pair(entry.domain, entry.name); }

}  // namespace

const std::vector<Operator>& allOperators() {
  static const std::vector<Operator> all = [] {
    std::vector<Operator> entries;
    for (const Operators family :
         {activationOperators(), arithmeticOperators(), attentionOperators(),
          controlFlowOperators(), convolutionOperators(), gridOperators(), indexingOperators(),
          normOperators(), poolingOperators(), productOperators(), quantizationOperators(),
          recurrentOperators(), reductionOperators(), resizingOperators(), shapeOperators(),
          signalOperators(), slicingOperators(), sourceOperators()}) {
      entries.insert(entries.end(), family.begin(), family.end());
    }
    std::ranges::sort(entries, {}, keyOf);
    return entries;
  }();
  return all;
}

const Operator* findOperator(std::string_view domain, std::string_view name) {
  const std::vector<Operator>& all = allOperators();
  const std::pair key(domain, name);
  const auto found = std::ranges::lower_bound(all, key, {}, keyOf);
  return found != all.end() && keyOf(*found) == key ? &*found : nullptr;
}

}  // namespace milane::grammar::onnx
