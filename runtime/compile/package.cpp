#include "milane/package.h"

#include "codegen/package/writer.h"
#include "passes/ane/defaults.h"
#include "passes/pass_manager.h"

void milane::savePackage(const Program& program, const std::filesystem::path& folder) {
  const std::unique_ptr<ir::Module> module = passes::workingCopy(program);
  for (const auto& function : module->functions) passes::spellOutAllDefaults(*function);
  passes::finish(*module);
  codegen::writePackage(*module, folder);
}
