#include "inputs.h"

#include <algorithm>

#include <fmt/format.h>

#include "milane/npz.h"
#include "terminal.h"

namespace milane::cli {

Tensors inputsFor(const Model& model, const std::optional<std::string>& file) {
  if (!file) return {};
  Tensors arrays = loadNpz(*file);
  std::erase_if(arrays, [&](const auto& array) {
    if (std::ranges::count(model.inputs(), array.first, &Port::name) > 0) return false;
    Diagnostic warning;
    warning.severity = Severity::warning;
    warning.code = "bad-input";
    warning.message = fmt::format("the model has no input '{}'; it is ignored", array.first);
    warning.position.file = *file;
    report(warning);
    return true;
  });
  return arrays;
}

}  // namespace milane::cli
