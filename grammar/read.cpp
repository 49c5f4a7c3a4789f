#include "milane/read.h"

#include "grammar/encoding.h"
#include "grammar/parser_base.h"
#include "grammar/shorthand.h"
#include "ir/mapped_file.h"
#include "ir/verifier.h"
#include "ir/weight_file.h"

namespace milane {
namespace {

namespace fs = std::filesystem;
using ir::Code;

[[noreturn]] void failNotMil(const ir::Location& location, std::string_view found,
                             std::string_view fix) {
  Diagnostic error = makeError(location, Code::notMil, "expected MIL text, found {}", found);
  error.fix = fix;
  ir::fail(std::move(error));
}

/// The `.mil` file that `model` stands for.
fs::path findText(const fs::path& model) {
  std::error_code ignored;  // Opening the file reports whatever is wrong with it.
  if (!fs::is_directory(model, ignored)) return model;
  const auto holds = [&](const char* name) {
    return fs::symlink_status(model / name, ignored).type() != fs::file_type::not_found;
  };
  if (holds("model.mil")) return model / "model.mil";

  const auto folder = ir::Location::inFile(model.string());
  if (holds("model0")) {
    failNotMil(folder, "a pipeline of models", "name one of its stages, such as model0");
  }
  if (holds("model.espresso.net")) {
    failNotMil(folder, "a model in Core ML's older neural network format",
               "convert the model again with convert_to=\"mlprogram\"");
  }
  if (holds("Manifest.json") && holds("Data")) {
    failNotMil(folder, "an .mlpackage", "compile it to an .mlmodelc with `xcrun coremlc compile`");
  }
  failNotMil(folder, "a folder with no model.mil", "");
}

/// Names the kinds of text that people take for MIL.
void refuseOtherText(const grammar::Input& input) {
  const grammar::Lexer lexer(input.source->text());
  const grammar::Text word = lexer.next().text;
  if (input.source->text().starts_with("version https://git-lfs")) {
    failNotMil(input.at(word), "a Git LFS pointer", "fetch the file with `git lfs pull`");
  }
  if (word == "main" && lexer.peek() == '[') {
    failNotMil(input.at(word), "coremltools' Python printout of a program",
               "save the model, compile it, and use the model.mil in its .mlmodelc");
  }
}

void check(ir::Module& module, Checks checks, ir::Diagnostics& diagnostics) {
  if (module.origin.isShorthand) grammar::expandShorthand(module, diagnostics);
  if (checks == Checks::syntax) return;
  // Weights come first, since a type may depend on a stored constant.
  if (checks == Checks::weights) {
    attachWeights(module, fs::path(module.origin.path).parent_path(), diagnostics);
  } else {
    checkWeightPaths(module, diagnostics);
  }
  verify(module, diagnostics);
}

Program read(grammar::Input input, const ReadOptions& options) {
  refuseOtherText(input);
  std::unique_ptr<ir::Module> module = parseModule(input);
  if (module) check(*module, options.checks, input.diagnostics);
  input.diagnostics.flush(options.onWarning);
  return Program(std::move(module));
}

}  // namespace

Program load(const fs::path& model, const ReadOptions& options) {
  const fs::path path = findText(model);
  grammar::Input input{grammar::decode(path.string(), ir::MappedFile::open(path).text())};
  return read(std::move(input), options);
}

Program parse(std::string_view text, const fs::path& path, const ReadOptions& options) {
  return read({grammar::decode(path.string(), text)}, options);
}

}  // namespace milane
