#include "model_text.h"

#include "support/diagnostics.h"

namespace milane::cli {

namespace fs = std::filesystem;

fs::path textFileOf(const std::string& model) {
  if (model == standardInput) return "/dev/stdin";
  std::error_code ignored;
  return fs::is_directory(model, ignored) ? fs::path(model) / "model.mil" : fs::path(model);
}

ModelText textOf(const std::string& model) {
  if (model == standardInput) return {"<stdin>", MappedFile::standardInput("<stdin>")};
  const std::string file = textFileOf(model);
  if (std::error_code ignored; file == model || fs::exists(file, ignored)) {
    return {file, MappedFile::open(file)};
  }
  load(model, {.checks = Checks::syntax});  // Its error tells what kind of folder this is.
  Diagnostic error =
      makeError(Location::inFile(model), Code::notMil, "expected MIL text, found an .mlpackage");
  error.fix = "`milane fmt MODEL -o FILE` writes its text";
  fail(std::move(error));
}

Program readModel(const std::string& model, const ReadOptions& options) {
  if (model != standardInput) return load(model, options);
  const ModelText text = textOf(model);
  return parse(text.contents.text(), text.file, options);
}

}  // namespace milane::cli
