// Finding Apple's libraries at run time, so that building needs none of their headers.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace milane::ane {

/// Gives the address of a symbol, or null.
using Symbols = std::function<void*(const char* name)>;

bool isMac();

/// The library that MILANE_ANE_LIBRARY names, which stands in for all of Apple's.
std::optional<std::string> standInLibrary();

/// Opens the stand-in if there is one, else the Objective-C runtime and Apple's frameworks, with
/// one private one. They are never closed, since classes cannot be unregistered. Throws
/// DeviceError.
Symbols openLibraries(std::string_view privateFramework = "AppleNeuralEngine");

/// The same with Core ML and Core Video, and no private framework.
Symbols openCoreMlLibraries();

/// Throws DeviceError if there is no such symbol.
void* requireSymbol(const Symbols& symbols, const char* name);

/// A C function of those libraries.
template <class Signature>
class Function;

template <class Result, class... Args>
class Function<Result(Args...)> {
 public:
  Function(const Symbols& symbols, const char* name)
      : address_(reinterpret_cast<Result (*)(Args...)>(requireSymbol(symbols, name))) {}

  Result operator()(Args... args) const { return address_(args...); }

 private:
  Result (*address_)(Args...);
};

}  // namespace milane::ane
