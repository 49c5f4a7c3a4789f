#include "runtime/ane/events.h"

#include <vector>

#include "runtime/ane/errors.h"

namespace milane::ane {

Id EventApi::shareable(const EventValue& given) const {
  const auto event = static_cast<Id>(given.event);
  // The daemon shares an event by its Mach port, and raises an exception if it has none.
  if (!runtime_.send<bool>(event, runtime_.selector("respondsToSelector:"),
                           runtime_.selector("eventPort"))) {
    Diagnostic error = makeError({}, Code::deviceFailed,
                                 "the Neural Engine cannot share this event, which has no port");
    error.fix = "give an MTLSharedEvent, and turn off Metal's API validation, which wraps events";
    throw DeviceError({std::move(error)});
  }
  return event;
}

Id EventApi::makeRequest(std::int64_t procedure, std::span<const Binding> inputs,
                         std::span<const Binding> outputs, const RunEvents& events,
                         std::function<void(bool, Id)> onDone) const {
  const auto made = [](Id object, std::string_view kind) {
    if (!object) failDevice({}, "Apple's framework made no {}", kind);
    return object;
  };
  std::vector<Id> waits, signals;
  for (const EventValue& wait : events.waits) {
    waits.push_back(
        made(makeWait_(wait.value, shareable(wait), /*eventType=*/0), "_ANESharedWaitEvent"));
  }
  for (const EventValue& signal : events.signals) {
    signals.push_back(
        made(makeSignal_(signal.value, /*symbolIndex=*/0, /*eventType=*/0, shareable(signal)),
             "_ANESharedSignalEvent"));
  }
  const Foundation& foundation = frameworks_.foundation;
  const RequestApi& lists = frameworks_.requests;
  Id shared =
      made(makeEvents_(foundation.array(signals), foundation.array(waits)), "_ANESharedEvents");
  Id request = made(makeRequest_(lists.surfacesOf(inputs), lists.symbolsOf(inputs),
                                 lists.surfacesOf(outputs), lists.symbolsOf(outputs),
                                 /*weightsBuffer=*/nullptr, /*perfStats=*/nullptr,
                                 foundation.number(procedure), shared,
                                 /*transactionHandle=*/nullptr),
                    "_ANERequest");
  setHandler_(request, Block<bool, Id>(runtime_.symbols, std::move(onDone)).get());
  return request;
}

void signalFromHost(const Runtime& runtime, Id event, std::uint64_t value) {
  if (runtime.send<std::uint64_t>(event, runtime.selector("signaledValue")) < value)
    runtime.send<void>(event, runtime.selector("setSignaledValue:"), value);
}

}  // namespace milane::ane
