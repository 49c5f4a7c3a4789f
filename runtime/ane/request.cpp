#include "runtime/ane/request.h"

#include <vector>

#include "runtime/ane/errors.h"

namespace milane::ane {

Id RequestApi::make(std::int64_t procedure, std::span<const Binding> inputs,
                    std::span<const Binding> outputs) const {
  Id request =
      makeRequest_(surfacesOf(inputs), symbolsOf(inputs), surfacesOf(outputs), symbolsOf(outputs),
                   /*weightsBuffer=*/nullptr, /*perfStats=*/nullptr, foundation_.number(procedure));
  if (!request) failDevice({}, "Apple's framework made no _ANERequest");
  return request;
}

Id RequestApi::surfacesOf(std::span<const Binding> bindings) const {
  std::vector<Id> objects;
  for (const Binding& binding : bindings) {
    objects.push_back(wrap_(binding.surface));
    if (!objects.back()) failDevice({}, "Apple's framework made no _ANEIOSurfaceObject");
  }
  return foundation_.array(objects);
}

Id RequestApi::symbolsOf(std::span<const Binding> bindings) const {
  std::vector<Id> numbers;
  for (const Binding& binding : bindings) numbers.push_back(foundation_.number(binding.symbol));
  return foundation_.array(numbers);
}

}  // namespace milane::ane
