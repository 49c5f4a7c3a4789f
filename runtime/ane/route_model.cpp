#include "runtime/ane/route_model.h"

#include "runtime/ane/client_route.h"
#include "runtime/ane/in_memory_route.h"

namespace milane::ane {

void requireInterface(const Frameworks& frameworks, Route route) {
  if (route == Route::inMemory) {
    [[maybe_unused]] const InMemoryApi api{frameworks.runtime};
  } else {
    [[maybe_unused]] const ClientApi api{frameworks.runtime};
  }
}

std::unique_ptr<RouteModel> makeRouteModel(const Frameworks& frameworks, Route route,
                                           const std::filesystem::path& folder,
                                           const std::string& key) {
  if (route == Route::inMemory) return std::make_unique<InMemoryModel>(frameworks, folder, key);
  return std::make_unique<ClientModel>(frameworks, folder, key);
}

}  // namespace milane::ane
