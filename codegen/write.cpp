#include "milane/write.h"

#include "codegen/folder/model_folder.h"
#include "codegen/text/printer.h"
#include "formats/coreml/package_folder.h"
#include "milane/read.h"
#include "support/diagnostics.h"
#include "support/files/atomic_output.h"

namespace milane {

std::string toMil(const Program& program) { return codegen::print(program.module()); }

void saveMil(const Program& program, const std::filesystem::path& file) {
  const std::string text = toMil(program);
  const ir::Origin& origin = program.module().origin;
  const auto isItsOwnText = [&] {
    return !formats::isPackage(origin.path) && isSameFile(file, origin.path) &&
           toMil(load(file, {.checks = Checks::syntax, .onWarning = ignoreWarning})) == text;
  };
  if (!isItsOwnText()) requireApart(file, origin.files);
  replaceFile(file, [&](OutputFile& output) { output.write(text); });
}

void save(const Program& program, const std::filesystem::path& folder) {
  const ir::Module& module = program.module();
  codegen::replaceModelFolder(
      folder, module.origin.files,
      [&](const std::filesystem::path& staged) { codegen::writeModel(module, staged); });
}

}  // namespace milane
