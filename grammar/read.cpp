#include "milane/read.h"

#include "formats/coreml/compiled_description.h"
#include "formats/coreml/package_folder.h"
#include "grammar/onnx/reader.h"
#include "grammar/other_formats.h"
#include "grammar/package/reader.h"
#include "grammar/package/stages.h"
#include "grammar/text/encoding.h"
#include "grammar/text/parser_base.h"
#include "grammar/text/shorthand.h"
#include "ir/build_info.h"
#include "ir/spelling.h"
#include "ir/tensor/elements.h"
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

/// Absolute, since the working folder may change while a program lives.
fs::path homeOf(const fs::path& file) {
  std::error_code ignored;
  return fs::absolute(file, ignored).parent_path();
}

/// Notes what lies beside the text of `module`, and belongs to it.
void describeOrigin(ir::Module& module) {
  ir::Origin& origin = module.origin;
  const fs::path text = origin.path;
  const fs::path home = homeOf(text);
  origin.files = {home / text.filename()};
  if (text.filename() == "model.mil") {
    origin.files.insert(origin.files.end(),
                        {home / formats::compiledDescriptionName, home / "metadata.json",
                         home / "analytics" / formats::compiledDescriptionName});
  }
  if (module.functions.size() < 2) return;
  if (const auto named = noteOf(module, ir::defaultFunctionKey)) {
    origin.defaultFunction = *named;
  } else if (text.filename() == "model.mil") {
    origin.defaultFunction =
        formats::CompiledDescription::read(home).file.description.default_function();
  }
}

Sources filesOfPackage(const fs::path& package, const fs::path& modelFile) {
  const fs::path home = homeOf(modelFile);
  return {home / modelFile.filename(), home / "Metadata.json", home / "FeatureDescriptions.json",
          homeOf(package / formats::packageManifestName) / formats::packageManifestName};
}

/// `file` is what the module was read from, and its folder is `@model_path`.
void check(ir::Module& module, const fs::path& file, const ReadOptions& options,
           Diagnostics& diagnostics) {
  llvm::append_range(module.origin.files, weightFilesOf(module, homeOf(file)));
  if (module.origin.isShorthand) grammar::expandShorthand(module, diagnostics);
  if (options.checks == Checks::syntax) return;
  // Weights come first, since a type may depend on a stored constant.
  if (options.checks == Checks::weights) {
    attachWeights(module, file.parent_path(), diagnostics);
  } else {
    checkWeightPaths(module, diagnostics);
  }
  reportReservedNames(module, diagnostics);
  verify(module, diagnostics);
  if (module.isVerified) unspellPorts(module);
  // Shorthand has had its warning that Apple's compiler does not take it.
  if (options.warnsOfDefaults && !module.origin.isShorthand) {
    warnOfOmittedDefaults(module, diagnostics);
  }
}

Program read(grammar::Input input, const ReadOptions& options) {
  refuseOtherText(input);
  std::unique_ptr<ir::Module> module = parseModule(input);
  if (module) {
    describeOrigin(*module);
    check(*module, module->origin.path, options, input.diagnostics);
  }
  input.diagnostics.flush(options.onWarning);
  return Program(std::move(module));
}

Program loadPackage(const fs::path& package, const ReadOptions& options) {
  const fs::path file = formats::findModelFile(package);
  Diagnostics diagnostics;
  formats::ModelFile contents = formats::ModelFile::read(file);
  std::unique_ptr<ir::Module> module = grammar::readPackage(package, contents, diagnostics);
  module->origin.files = filesOfPackage(package, file);
  check(*module, file, options, diagnostics);
  if (contents.pipeline) grammar::joinStages(*module, *contents.pipeline, diagnostics);
  diagnostics.flush(options.onWarning);
  return Program(std::move(module));
}

}  // namespace

Program load(const fs::path& model, const ReadOptions& options) {
  if (formats::isPackage(model)) return loadPackage(model, options);
  if (grammar::isOnnx(model)) return Program(grammar::readOnnx(model, options.shapes));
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
