#include "coreml_structure.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include <fmt/ranges.h>

namespace milane::test {
namespace {

// clang-format off
constexpr std::string_view opsForTheCpu[] = {
    "tan", "asin", "acos", "sinh", "cosh", "atanh", "mod", "reduce_prod", "cumsum",
    "logical_and", "logical_or", "logical_xor", "lstm", "gru", "rnn", "cond", "while_loop",
    "scatter", "scatter_nd", "scatter_along_axis", "one_hot", "non_zero", "band_part",
};
// clang-format on

bool isPlanned(const ir::Operation& op) {
  return !op.is(ir::Op::const_) && !op.name().starts_with("constexpr_");
}

bool suitsAne(const ir::Operation& op) {
  const auto isWide = [](const ir::Value& result) {
    return result.dtype() == fp32 || result.dtype() == int32;
  };
  return std::ranges::count(opsForTheCpu, op.name()) == 0 && llvm::none_of(op.results(), isWide);
}

/// The elements of its first result.
double workOf(const ir::Operation& op) {
  const bool isSized = op.resultCount() > 0 && ir::isStatic(op.result()->shape());
  return static_cast<double>(
      std::max<std::int64_t>(1, isSized ? ir::elementCount(op.result()->shape()) : 1));
}

std::string describeBlock(const ir::Block& block, ir::Opset opset, double allWork) {
  std::vector<std::string> ops;
  for (const ir::Operation& op : block) {
    std::vector<std::string> results;
    for (const ir::Value& result : op.results())
      results.push_back(fmt::format(R"("{}")", result.name));
    std::vector<std::string> blocks;
    for (const ir::Block& inner : op.blocks())
      blocks.push_back(describeBlock(inner, opset, allWork));
    const std::string placement = isPlanned(op)
                                      ? fmt::format(R"(, "suitsAne": {}, "weight": {:.17f})",
                                                    suitsAne(op), workOf(op) / allWork)
                                      : "";
    const std::string kind =
        op.is(ir::Op::const_) ? op.name() : fmt::format("{}.{}", ir::nameOf(opset), op.name());
    ops.push_back(fmt::format(R"({{"kind": "{}", "results": [{}], "blocks": [{}]{}}})", kind,
                              fmt::join(results, ", "), fmt::join(blocks, ", "), placement));
  }
  return fmt::format("[{}]", fmt::join(ops, ", "));
}

std::string describeBody(const ir::Function& function) {
  double allWork = 0;
  function.body.walk([&](const ir::Operation& op) { allWork += isPlanned(op) ? workOf(op) : 0; });
  return describeBlock(function.body, function.opset, allWork);
}

}  // namespace

std::string describeStructure(const ir::Module& module) {
  const bool isPipeline = module.origin.isPipeline;
  std::vector<std::string> parts;
  for (const auto& function : module.functions) {
    const std::string body = describeBody(*function);
    parts.push_back(isPipeline ? fmt::format(R"({{"functions": {{"main": {}}}}})", body)
                               : fmt::format(R"("{}": {})", function->name, body));
  }
  return isPipeline ? fmt::format(R"({{"stages": [{}]}})", fmt::join(parts, ", "))
                    : fmt::format(R"({{"functions": {{{}}}}})", fmt::join(parts, ", "));
}

}  // namespace milane::test
