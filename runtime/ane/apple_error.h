// What Apple's frameworks say when they fail, and what we make of it.
#pragma once

#include <string>
#include <string_view>

#include "runtime/ane/foundation.h"
#include "support/location.h"

namespace milane::ane {

class AppleError {
 public:
  enum class Kind {
    unknown,
    invalidText,
    unsupported,
    wrongFormat,
    folderCheck,
    chaining,
    noMemory,
    noResources,
    noSlot,
    badSurface,
    runFailed,
    compilerCrash,
  };

  /// `error` is what a failed call left in its `NSError**`: it may be nil, or of another class.
  AppleError(const Foundation& foundation, Id error);
  /// For a failure that comes with no NSError.
  explicit AppleError(std::string description);

  Kind kind() const { return kind_; }
  /// Unloading another program may cure it.
  bool needsRoom() const { return kind_ == Kind::noSlot || kind_ == Kind::noResources; }
  /// It says nothing about the program, and may pass.
  bool isTransient() const { return needsRoom() || kind_ == Kind::noMemory; }

  /// Throws DeviceError with Apple's words, our reading as a note, and a fix. `action` is a verb.
  /// If Apple names a layer of the MIL file at `location`, another note points at it.
  [[noreturn]] void raise(const Location& location, std::string_view action) const;

 private:
  std::string description_;
  Kind kind_ = Kind::unknown;
};

}  // namespace milane::ane
