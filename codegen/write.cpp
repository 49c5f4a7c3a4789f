#include "milane/write.h"

#include "codegen/folder/model_folder.h"
#include "codegen/text/printer.h"
#include "support/files/atomic_output.h"

namespace milane {

std::string toMil(const Program& program) { return codegen::print(program.module()); }

void saveMil(const Program& program, const std::filesystem::path& file) {
  const std::string text = toMil(program);
  replaceFile(file, [&](OutputFile& output) { output.write(text); });
}

void save(const Program& program, const std::filesystem::path& folder) {
  const ir::Module& module = program.module();
  codegen::replaceModelFolder(folder, module.origin.path, [&](const std::filesystem::path& staged) {
    codegen::writeModel(module, staged);
  });
}

}  // namespace milane
