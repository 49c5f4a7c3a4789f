#include "runtime/ane/objc.h"

#include <atomic>
#include <mutex>

#include <llvm/ADT/StringExtras.h>

#include "runtime/ane/errors.h"

namespace milane::ane {
namespace {

/// Drops the frame offsets, as in "B28@0:8@16I24".
std::string withoutOffsets(const char* encoding) {
  std::string types = encoding ? encoding : "";
  std::erase_if(types, llvm::isDigit);
  return types;
}

}  // namespace

Runtime::Runtime(Symbols found) : symbols(std::move(found)) {
  using Hook = Id (*)(Id);
  static std::atomic<Hook> next = nullptr;
  const Hook ours = [](Id exception) {
    const Hook other = next;
    return lastRaised = other ? other(exception) : exception;
  };
  static std::once_flag once;
  std::call_once(
      once, [&] { next = Function<Hook(Hook)>(symbols, "objc_setExceptionPreprocessor")(ours); });
}

std::string Runtime::describeLastRaised() const {
  Id exception = lastRaised;
  if (!send<bool>(exception, selector_("isKindOfClass:"), findClass_("NSException")))
    return "an exception";
  const auto text = [&](const char* property) {
    const char* bytes =
        send<const char*>(send<Id>(exception, selector_(property)), selector_("UTF8String"));
    return bytes ? bytes : "none given";
  };
  return fmt::format("{}: {}", text("name"), text("reason"));
}

Retained::Retained(const Runtime& runtime, Id object)
    : runtime_(runtime), object_(runtime.send<Id>(object, runtime.retain_)) {}

Retained::~Retained() {
  const AutoreleasePool pool(runtime_);  // An object may autorelease others as it goes.
  runtime_.send<void>(object_, runtime_.release_);
}

Class::Class(const Runtime& runtime, const char* name, Encodings encodings)
    : runtime_(runtime), name_(name), encodings_(encodings), id_(runtime.findClass_(name)) {
  if (!id_) failNoDevice(fmt::format("Apple's frameworks have no class {}", name));
}

Selector Class::require(Receiver receiver, const char* selector, std::string_view encoding) const {
  const AutoreleasePool pool(runtime_);  // A look-up may run the class's +initialize.
  Selector registered = runtime_.selector_(selector);
  void* method =
      (receiver == instance ? runtime_.instanceMethod_ : runtime_.classMethod_)(id_, registered);
  if (!method) {
    failNoDevice(
        fmt::format("Apple's frameworks have no method {}", methodName(receiver, selector)));
  }
  const std::string found = withoutOffsets(runtime_.encoding_(method));
  if (encodings_ == checked && found != encoding) {
    failNoDevice(fmt::format("{} has the type encoding {}, but milane expects {}",
                             methodName(receiver, selector), found, encoding));
  }
  return registered;
}

void Class::failRaised(Receiver receiver, const char* selector, std::string_view what) const {
  failDevice({}, "{} raised {}", methodName(receiver, selector), what);
}

std::string Class::methodName(Receiver receiver, const char* selector) const {
  return fmt::format("{}[{} {}]", static_cast<char>(receiver), name_, selector);
}

}  // namespace milane::ane
