#include "tools/picture/picture.h"

#include "milane/read.h"
#include "runtime/compile/plan.h"
#include "support/diagnostics.h"
#include "support/files/atomic_output.h"
#include "tools/picture/diagram.h"
#include "tools/process.h"

namespace milane::tools {
namespace {

std::string drawn(picture::Diagram diagram, const PictureOptions& options) {
  if (options.depth < 0) {
    fail({}, Code::badOption, "expected a depth of 0 or more, but found {}", options.depth);
  }
  if (options.around.empty()) return picture::dotText(diagram);
  return picture::dotText(
      picture::neighbourhood(std::move(diagram), options.around, options.depth));
}

std::string svgFromGraphviz(std::string_view dot, const Location& output) try {
  Ending ending = runProcess({"dot", "-Tsvg"}, dot);
  if (ending.status == 0) return std::move(ending.out);
  fail(output, Code::outputFailed, "Graphviz's `dot` ended with {}{}{}",
       ending.status > 0 ? fmt::format("status {}", ending.status) : ending.cause,
       ending.err.empty() ? "" : ": ", ending.err.substr(0, ending.err.find('\n')));
} catch (const std::system_error& error) {
  Diagnostic problem =
      makeError(output, Code::outputFailed, "an .svg is laid out by Graphviz's `dot`, which {}",
                error.code() == std::errc::no_such_file_or_directory
                    ? "is not on the PATH"
                    : "could not be started: " + error.code().message());
  problem.fix = "`brew install graphviz` or `apt install graphviz`, or write a .dot file";
  fail(std::move(problem));
}

/// It is to be written to `file`, which may be empty.
std::string dotFor(const std::filesystem::path& model, const std::filesystem::path& file,
                   const PictureOptions& options) {
  if (!codegen::isCompiledFolder(model)) {
    const Program program = load(model, {.checks = Checks::types, .onWarning = options.onWarning});
    requireApart(file, program.module().origin.files);
    return toDot(program, options);
  }
  const auto plans = runtime::Plans::read(model, options.onWarning);
  requireApart(file, plans.sources);
  const runtime::Plan& plan = plans.all[plans.find(options.function)];
  return drawn(picture::diagramOf(plan, options.target.value_or(*plan.target)), options);
}

}  // namespace

std::string toDot(const std::filesystem::path& model, const PictureOptions& options) {
  return dotFor(model, {}, options);
}

std::string toDot(const Program& program, const PictureOptions& options) {
  const ir::Function& function = program.module().function(options.function);
  return drawn(picture::diagramOf(program, function, options.target), options);
}

std::string toSvg(std::string_view dot) { return svgFromGraphviz(dot, {}); }

void savePicture(const std::filesystem::path& model, const std::filesystem::path& file,
                 const PictureOptions& options) {
  const auto location = Location::inFile(file);
  const bool isSvg = file.extension() == ".svg";
  if (!isSvg && file.extension() != ".dot") {
    fail(location, Code::badOption, "a picture's name must end in .dot or .svg");
  }
  std::string text = dotFor(model, file, options);
  // Before the output is begun, so that interrupting a long layout leaves nothing behind.
  if (isSvg) text = svgFromGraphviz(text, location);
  replaceFile(file, [&](OutputFile& out) { out.write(text); });
}

}  // namespace milane::tools
