// Requests that wait on Metal's shared events, and signal them.
#pragma once

#include <functional>
#include <span>

#include "milane/session.h"
#include "runtime/ane/block.h"
#include "runtime/ane/frameworks.h"

namespace milane::ane {

/// Looked up only when it is needed, so that other runs do not depend on it. Everything needs an
/// AutoreleasePool, and throws DeviceError.
class EventApi {
 public:
  explicit EventApi(const Frameworks& frameworks) : frameworks_(frameworks) {}
  EventApi(const EventApi&) = delete;

  /// An autoreleased request, for one evaluation. That returns early, and `onDone` gets its error,
  /// if any, on some thread.
  Id makeRequest(std::int64_t procedure, std::span<const Binding> inputs,
                 std::span<const Binding> outputs, const RunEvents& events,
                 std::function<void(bool succeeded, Id error)> onDone) const;

 private:
  Id shareable(const EventValue& given) const;

  const Frameworks& frameworks_;
  const Runtime& runtime_ = frameworks_.runtime;

  Class wait_{runtime_, "_ANESharedWaitEvent", Class::checked};
  ClassMethod<Id(std::uint64_t, Id, std::uint64_t)> makeWait_{
      wait_, "waitEventWithValue:sharedEvent:eventType:"};
  Class signal_{runtime_, "_ANESharedSignalEvent", Class::checked};
  ClassMethod<Id(std::uint64_t, std::uint32_t, std::int64_t, Id)> makeSignal_{
      signal_, "signalEventWithValue:symbolIndex:eventType:sharedEvent:"};
  Class events_{runtime_, "_ANESharedEvents", Class::checked};
  ClassMethod<Id(Id, Id)> makeEvents_{events_, "sharedEventsWithSignalEvents:waitEvents:"};

  Class request_{runtime_, "_ANERequest", Class::checked};
  ClassMethod<Id(Id, Id, Id, Id, Id, Id, Id, Id, Id)> makeRequest_{
      request_,
      "requestWithInputs:inputIndices:outputs:outputIndices:weightsBuffer:perfStats:"
      "procedureIndex:sharedEvents:transactionHandle:"};
  Method<void(BlockRef)> setHandler_{request_, "setCompletionHandler:"};
};

/// Raises an `MTLSharedEvent` to `value` from the host, unless it is there already.
void signalFromHost(const Runtime& runtime, Id event, std::uint64_t value);

}  // namespace milane::ane
