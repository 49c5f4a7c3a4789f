// _ANERequest: which surface feeds which port.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/ane/surface.h"

namespace milane::ane {

struct Binding {
  /// The port's position in the loaded model's array of input symbols, or of output symbols.
  std::int64_t symbol;
  SurfaceRef surface;
};

class RequestApi {
 public:
  RequestApi(const Runtime& runtime, const Foundation& foundation)
      : runtime_(runtime), foundation_(foundation) {}
  RequestApi(const RequestApi&) = delete;

  /// An autoreleased request, which can be evaluated any number of times. Throws DeviceError.
  Id make(std::int64_t procedure, std::span<const Binding> inputs,
          std::span<const Binding> outputs) const;

  /// The arrays that a request takes.
  Id surfacesOf(std::span<const Binding> bindings) const;
  Id symbolsOf(std::span<const Binding> bindings) const;

 private:
  const Runtime& runtime_;
  const Foundation& foundation_;

  Class surfaceObject_{runtime_, "_ANEIOSurfaceObject", Class::checked};
  ClassMethod<Id(SurfaceRef)> wrap_{surfaceObject_, "objectWithIOSurface:"};

  Class request_{runtime_, "_ANERequest", Class::checked};
  ClassMethod<Id(Id, Id, Id, Id, Id, Id, Id)> makeRequest_{
      request_,
      "requestWithInputs:inputIndices:outputs:outputIndices:weightsBuffer:perfStats:"
      "procedureIndex:"};
};

}  // namespace milane::ane
