#include "milane/read.h"

#include "formats/coreml/package_folder.h"
#include "grammar/other_formats.h"
#include "grammar/package/reader.h"
#include "grammar/text/encoding.h"
#include "grammar/text/parser_base.h"
#include "grammar/text/shorthand.h"
#include "ir/verify/omitted_defaults.h"
#include "ir/verify/verifier.h"
#include "ir/weights/weight_file.h"
#include "support/files/mapped_file.h"

namespace milane {
namespace {

namespace fs = std::filesystem;

/// The `.mil` file that `model` stands for.
fs::path findText(const fs::path& model) {
  std::error_code ignored;  // Opening the file reports whatever is wrong with it.
  if (!fs::is_directory(model, ignored)) return model;
  const fs::path file = model / "model.mil";
  if (fs::symlink_status(file, ignored).type() == fs::file_type::not_found) {
    grammar::refuseFolder(model);
  }
  return file;
}

/// `file` is what the module was read from, and its folder is `@model_path`.
void check(ir::Module& module, const fs::path& file, const ReadOptions& options,
           Diagnostics& diagnostics) {
  if (module.origin.isShorthand) grammar::expandShorthand(module, diagnostics);
  if (options.checks == Checks::syntax) return;
  // Weights come first, since a type may depend on a stored constant.
  if (options.checks == Checks::weights) {
    attachWeights(module, file.parent_path(), diagnostics);
  } else {
    checkWeightPaths(module, diagnostics);
  }
  verify(module, diagnostics);
  // Shorthand has had its warning that Apple's compiler does not take it.
  if (options.warnsOfDefaults && !module.origin.isShorthand) {
    warnOfOmittedDefaults(module, diagnostics);
  }
}

Program read(grammar::Input input, const ReadOptions& options) {
  refuseOtherText(input);
  std::unique_ptr<ir::Module> module = parseModule(input);
  if (module) check(*module, module->origin.path, options, input.diagnostics);
  input.diagnostics.flush(options.onWarning);
  return Program(std::move(module));
}

Program loadPackage(const fs::path& package, const ReadOptions& options) {
  const fs::path file = formats::findModelFile(package);
  Diagnostics diagnostics;
  std::unique_ptr<ir::Module> module = grammar::readPackage(package, file, diagnostics);
  check(*module, file, options, diagnostics);
  diagnostics.flush(options.onWarning);
  return Program(std::move(module));
}

}  // namespace

Program load(const fs::path& model, const ReadOptions& options) {
  if (formats::isPackage(model)) return loadPackage(model, options);
  const fs::path path = findText(model);
  grammar::Input input{grammar::decode(path.string(), MappedFile::open(path).text())};
  return read(std::move(input), options);
}

Program parse(std::string_view text, const fs::path& path, const ReadOptions& options) {
  return read({grammar::decode(path.string(), text)}, options);
}

std::optional<Position> firstComment(const Program& program) {
  const Location& comment = program.module().origin.comment;
  return comment ? std::optional(comment.position()) : std::nullopt;
}

}  // namespace milane
