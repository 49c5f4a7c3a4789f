#include "tools/inspect.h"

#include <fmt/ranges.h>

#include "formats/e5/recognition.h"
#include "ir/weights/weight_file.h"
#include "milane/statistics.h"
#include "runtime/compile/plan.h"
#include "target/port_layout.h"
#include "tools/e5.h"
#include "tools/listing.h"

namespace milane::tools {
namespace {

namespace fs = std::filesystem;
using tools::tableOf;
using Row = std::vector<std::string>;

Row rowOf(std::string role, const std::string& name, DType dtype, const Shape& shape) {
  return {std::move(role), name, fmt::format("{} {}", dtype, ir::shapeText(shape))};
}

std::string listingOfStep(const Step& step) {
  const bool onAne = step.device == Device::ane;
  std::vector<Row> rows{{"Port", "Name", "Type"}};
  if (onAne) rows[0].insert(rows[0].end(), {"Extents", "Byte strides", "Interleave", "Bytes"});
  const auto add = [&](const char* role, const std::string& name, const ir::Value& value) {
    Row& row = rows.emplace_back(rowOf(role, name, value.dtype(), value.shape()));
    if (!onAne) return;
    const target::PortLayout layout = target::portLayout(value.type);
    const Shape strides{layout.batchStride, layout.planeStride, layout.depthStride,
                        layout.rowStride, layout.interleave * layout.elementSize};
    row.insert(row.end(), {fmt::format("NCDHW {}", layout.extents()), fmt::format("{}", strides),
                           std::to_string(layout.interleave), std::to_string(layout.bytes)});
  };
  const ir::Function& function = step.program.module().function();
  for (const ir::Value& input : function.body.params()) add("input", input.name, input);
  for (const ir::Operand& output : function.body.outputs()) {
    add("output", std::string(output.param), *output.value());
  }
  return tableOf(rows);
}

std::string listingOfPlan(const runtime::Plan& plan, const fs::path& folder) {
  std::vector<Row> ports{{"Port", "Name", "Type"}};
  for (const Port& port : plan.inputs) {
    ports.push_back(rowOf(port.isState ? "state" : "input", port.name, port.dtype, port.shape));
  }
  for (const Port& port : plan.outputs) {
    ports.push_back(rowOf("output", port.name, port.dtype, port.shape));
  }
  std::string text = '\n' + tableOf(ports);
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    const Step& step = plan.steps[i];
    const Statistics sizes = statistics(step.program);
    text += '\n' + tableOf({{fmt::format("Step {} on {}, in {}: {}, {} bytes of weights", i,
                                         toString(step.device),
                                         plan.stepFolders[i].lexically_relative(folder).string(),
                                         countOf(sizes.ops, "op"), sizes.weightBytes)}});
    text += listingOfStep(step);
  }
  return text;
}

std::string listingOfFolder(const fs::path& folder, const WarningHandler& onWarning) {
  const auto plans = runtime::Plans::read(folder, onWarning);
  std::size_t steps = 0;
  for (const runtime::Plan& plan : plans.all) steps += plan.steps.size();
  std::vector<Row> facts{{"Kind", "Compiled folder"},
                         {"Target", std::string(toString(*plans.all.front().target))},
                         {"Steps", std::to_string(steps)}};
  for (const auto& [key, value] : plans.metadata) facts.push_back({key, value});
  std::string text = tableOf(facts);
  for (const runtime::Plan& plan : plans.all) {
    if (plans.all.size() > 1) text += '\n' + tableOf({{titleOf(plan, plans.all)}});
    text += listingOfPlan(plan, folder);
  }
  return text;
}

/// Empty if `folder` holds no E5 file.
std::string listingOfBundle(const fs::path& folder) {
  std::string text;
  for (const fs::path& file : formats::e5FilesIn(folder)) {
    if (!text.empty()) text += '\n';
    text += tableOf({{file.lexically_relative(folder).string() + ":"}});
    text += inspect(file);
  }
  return text;
}

[[noreturn]] void failOtherKind(const Location& location, std::string_view problem,
                                std::string fix) {
  Diagnostic error = makeError(location, Code::unreadableFile, "{}", problem);
  error.fix = std::move(fix);
  fail(std::move(error));
}

}  // namespace

std::string inspect(const fs::path& path, const WarningHandler& onWarning) {
  const Location location = Location::inFile(path);
  const char* const forMil = "to look into a MIL model, use `milane stats` or `milane fmt`";
  if (codegen::isCompiledFolder(path)) return listingOfFolder(path, onWarning);
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    if (std::string text = listingOfBundle(path); !text.empty()) return text;
    failOtherKind(location, "this folder is not one that `milane compile` wrote, nor an E5 bundle",
                  forMil);
  }

  const MappedFile file = MappedFile::open(path);
  const std::string_view bytes = file.text();
  if (file.isGitLfsPointer()) {
    failOtherKind(location, "this is a Git LFS pointer, not the file itself",
                  "fetch it with `git lfs pull`");
  }
  // The contents decide. Failing that, the name tells whose complaint will be of use.
  const bool hasWeightHeader =
      bytes.size() >= 8 && bytes.substr(4, 4) == std::string_view("\2\0\0\0", 4);
  const bool hasE5Magic = formats::hasE5Magic(bytes);
  const auto isNamed = [&](const char* extension) {
    return !hasWeightHeader && !hasE5Magic && path.extension() == extension;
  };
  if (bytes.starts_with(formats::hwxMagic) || isNamed(".hwx")) {
    return tools::listingOf(formats::readHwx(bytes, location));
  }
  if (hasE5Magic || isNamed(".e5")) return tools::listingOf(formats::readE5(bytes, location));
  if (hasWeightHeader || path.extension() == ".bin") {
    return tools::listingOfWeights(bytes, location);
  }
  failOtherKind(location, "this is neither a compiled folder, a weight file, an .hwx nor an .e5",
                forMil);
}

}  // namespace milane::tools
