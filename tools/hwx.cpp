#include "tools/hwx.h"

#include "codegen/folder/model_folder.h"
#include "runtime/ane/hwx_compiler.h"
#include "runtime/model_impl.h"
#include "support/diagnostics.h"
#include "support/files/temporary_folder.h"

namespace milane::tools {

namespace fs = std::filesystem;

void saveWithHwx(const Model& model, const fs::path& folder) {
  const runtime::Plans& plans = runtime::ModelAccess::plansOf(model);
  const runtime::Plan& plan = plans.all.front();
  if (!plan.target) {
    fail(plan.location, Code::outputRefused,
         "only a compiled model has steps from which to make .hwx files");
  }
  const ane::HwxCompiler compiler;
  codegen::replaceModelFolder(folder, plans.sources, [&](const fs::path& staged) {
    plans.save(staged);
    std::vector<Step> steps;
    for (const runtime::Plan& each : plans.all) llvm::append_range(steps, each.steps);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (steps[i].device != Device::ane) continue;
      const std::string step = codegen::stepFolderName(i, true);
      // The compiler may write other files, and it records its paths, which could name the user.
      const TemporaryFolder scratch;
      fs::copy(staged / step, scratch.path() / step, fs::copy_options::recursive);
      const fs::path hwx =
          compiler.compile(scratch.path() / step, *plan.target, scratch.path() / "out",
                           Location::inFile((folder / step / codegen::modelFileName).string()));
      fs::copy_file(hwx, staged / (step + ".hwx"));
    }
  });
}

}  // namespace milane::tools
