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

struct TimedModel::Shared {
  std::shared_ptr<const Frameworks> frameworks;
  std::unique_ptr<RouteModel> model{};
};

template <class Call>
auto TimedModel::ask(Work work, Call call) const {
  return withDeadline(work, location_, [shared = shared_, call = std::move(call)] {
    const AutoreleasePool pool(shared->frameworks->runtime);
    return call(*shared);
  });
}

TimedModel::TimedModel(std::shared_ptr<const Frameworks> frameworks, Route route,
                       const std::filesystem::path& folder, const std::string& key,
                       Location location)
    : shared_(std::make_shared<Shared>(Shared{std::move(frameworks)})),
      location_(std::move(location)) {
  ask(Work::lookUp, [=](Shared& it) {
    if (route == Route::inMemory) {
      it.model = std::make_unique<InMemoryModel>(*it.frameworks, folder, key);
    } else {
      it.model = std::make_unique<ClientModel>(*it.frameworks, folder, key);
    }
    return true;
  });
}

TimedModel::~TimedModel() {
  try {
    runWithDeadline(Work::unload, location_,
                    [last = std::move(shared_)]() mutable { last.reset(); });
  } catch (...) {  // NOLINT(bugprone-empty-catch): nobody could act on it.
  }
}

void TimedModel::prepare() const {
  // It copies the weights, which can take as long as a load.
  ask(Work::load, [](Shared& it) {
    it.model->prepare();
    return true;
  });
}

bool TimedModel::isCompiled() const {
  return ask(Work::lookUp, [](Shared& it) { return it.model->isCompiled(); });
}

bool TimedModel::purge() const {
  return ask(Work::unload, [](Shared& it) { return it.model->purge(); });
}

Failure TimedModel::compile() const {
  return ask(Work::compile, [](Shared& it) { return it.model->compile(); });
}

Failure TimedModel::load() const {
  return ask(Work::load, [](Shared& it) { return it.model->load(); });
}

std::vector<ReportedProcedure> TimedModel::procedures() const {
  return ask(Work::lookUp, [location = location_](Shared& it) {
    return readProcedures(it.frameworks->foundation, it.model->attributes(), location);
  });
}

std::optional<int> TimedModel::queueDepth() const {
  return ask(Work::lookUp, [](Shared& it) { return it.model->queueDepth(); });
}

Failure TimedModel::evaluate(const Retained& request) const {
  // The request goes before the frameworks that it refers to.
  struct Evaluation {
    std::shared_ptr<const Frameworks> frameworks;
    Retained request;
  };
  return ask(Work::run, [held = Evaluation{shared_->frameworks, request}](Shared& it) {
    return it.model->evaluate(held.request.get());
  });
}

}  // namespace milane::ane
