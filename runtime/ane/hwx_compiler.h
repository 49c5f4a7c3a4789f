// Apple's compiler, called directly through ANECCompile. It needs no device and takes any target.
#pragma once

#include <filesystem>

#include "milane/chip.h"
#include "runtime/ane/foundation.h"
#include "support/location.h"

namespace milane::ane {

class HwxCompiler {
 public:
  /// Throws DeviceError, which says why there is no compiler.
  HwxCompiler();

  /// Compiles `folder`/model.mil into the new folder `output`, and returns the path of the `.hwx`
  /// file there. Throws DeviceError at `location`.
  std::filesystem::path compile(const std::filesystem::path& folder, Chip target,
                                const std::filesystem::path& output,
                                const Location& location) const;

 private:
  struct Completion;

  Runtime runtime_{openLibraries("ANECompiler")};
  Foundation foundation_{runtime_};
  Function<int(Id, Id, Completion*)> compile_{runtime_.symbols, "ANECCompile"};
  void* stackBlockClass_ = requireSymbol(runtime_.symbols, "_NSConcreteStackBlock");
};

}  // namespace milane::ane
