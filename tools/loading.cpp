#include "tools/loading.h"

#include "runtime/model_impl.h"

namespace milane::tools {

std::int64_t loadEveryStep(const std::filesystem::path& folder, Route route) {
  const Model model = Model::open(folder, {.device = Device::ane, .route = route});
  runtime::Plans loaded = runtime::ModelAccess::loadAll(model);
  std::int64_t gained = 0;
  for (auto&& [now, before] : llvm::zip(loaded.all, runtime::ModelAccess::plansOf(model).all)) {
    gained += std::ssize(now.steps) - std::ssize(before.steps);
  }
  loaded.sources.clear();  // It is the same model, and its old files stay mapped.
  if (gained > 0) loaded.save(folder);
  return gained;
}

}  // namespace milane::tools
