#include "tools/e5.h"

#include <vector>

#include <fmt/ranges.h>

#include "support/diagnostics.h"
#include "tools/listing.h"

namespace milane::tools {
namespace {

std::string tableOfE5Ports(const std::vector<formats::E5Port>& ports) {
  std::vector<std::vector<std::string>> rows{
      {"Port", "Name", "Type", "Shape", "Byte strides", "Bytes"}};
  for (const formats::E5Port& port : ports) {
    rows.push_back({port.role, port.name, port.type});
    if (!port.tensor) continue;
    rows.back().insert(rows.back().end(), {fmt::format("{}", port.tensor->shape),
                                           fmt::format("{}", port.tensor->strides),
                                           std::to_string(port.tensor->bytes)});
  }
  return ports.empty() ? "" : tableOf(rows);
}

std::string listingOfE5Function(const formats::E5Function& function) {
  std::size_t count = 0;
  for (const auto& block : function.blocks) count += block.size();
  std::string text =
      tableOf({{fmt::format("Function {}: {}", function.name, countOf(count, "operation"))}});
  text += tableOfE5Ports(function.ports);
  for (std::size_t i = 0; i < function.blocks.size(); ++i) {
    for (const formats::E5Operation& operation : function.blocks[i]) {
      std::string title = "Operation " + operation.name;
      if (function.blocks.size() > 1) title += fmt::format(", in block {}", i);
      title += ": " + operation.backEnd;
      if (!operation.path.empty()) title += ", program " + operation.path;
      if (!operation.entry.empty()) title += ", entry " + operation.entry;
      text += '\n' + tableOf({{title}}) + tableOfE5Ports(operation.ports);
    }
  }
  return text;
}

}  // namespace

std::string listingOf(const formats::E5& e5) {
  std::vector<std::vector<std::string>> facts{{"Kind", "E5 program (.e5)"},
                                              {"Version", e5.version},
                                              {"Target", fmt::format("{:#x}", e5.target)},
                                              {"Functions", std::to_string(e5.functions.size())}};
  for (const auto& [key, value] : e5.buildInfo) facts.push_back({key, value});
  std::string text = tableOf(facts);
  for (const formats::E5Function& function : e5.functions) {
    text += '\n' + listingOfE5Function(function);
  }
  return text;
}

}  // namespace milane::tools
